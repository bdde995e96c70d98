package host

import (
	"hash/maphash"
	"iter"

	"github.com/chatfold/chatfold/fold/history"
)

// KeyFilter tells at once that a key is new to a long history, which otherwise takes a search of all its
// entries for each snapshot. It may know more keys than the history has, but never fewer. So give it to
// every session that appends to the history, one at a time, and start a new one after a rewind. The zero value is ready.
type KeyFilter struct {
	seed   maphash.Seed
	hashes map[uint32]struct{} // nil until a snapshot asks
}

// UseFilter gives a session that has folded nothing yet its history's filter.
func (s *Session) UseFilter(filter *KeyFilter) { s.filter = filter }

func (f *KeyFilter) hash(key string) uint32 { return uint32(maphash.String(f.seed, key)) }

func (f *KeyFilter) add(entries []history.Entry) {
	if f == nil || f.hashes == nil {
		return
	}
	for _, entry := range entries {
		f.hashes[f.hash(entry.Key)] = struct{}{}
	}
}

// mayHaveAny is false only if no entry of the history has one of these keys.
func (f *KeyFilter) mayHaveAny(keys map[string]string, all iter.Seq[history.Entry]) bool {
	if f == nil {
		return true
	}
	if f.hashes == nil {
		f.seed, f.hashes = maphash.MakeSeed(), map[uint32]struct{}{}
		for entry := range all {
			f.hashes[f.hash(entry.Key)] = struct{}{}
		}
	}
	for key := range keys {
		if _, known := f.hashes[f.hash(key)]; known {
			return true
		}
	}
	return false
}
