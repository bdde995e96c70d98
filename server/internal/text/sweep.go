package text

import "github.com/chatfold/chatfold/server/internal/store"

// Sweep finds the pieces of one workflow that no text uses, and erases them. Tell it every text that stays,
// and only then ask about packs. The pieces that stay keep their addresses, so no recipe has to change.
type Sweep struct {
	workflow int64
	used     map[address]bool
}

// NewSweep returns a sweep that would keep nothing.
func NewSweep(workflow int64) *Sweep { return &Sweep{workflow: workflow, used: map[address]bool{}} }

// Keep spares a text's pieces.
func (s *Sweep) Keep(text Text) { s.keepParts(text.root) }

func (s *Sweep) keepParts(p *piece) {
	for _, part := range p.parts {
		if part.piece != nil && !s.used[part.at] {
			s.used[part.at] = true
			s.keepParts(part.piece)
		}
	}
}

// Touches reports, from a pack's index, whether it may hold a piece to erase.
func (s *Sweep) Touches(pack store.Pack) bool {
	hashes, intact := hashesOf(s.workflow, pack)
	for i, name := range hashes {
		if name != (hash{}) && !s.used[address{pack.ID, i}] {
			return true
		}
	}
	return !intact
}

// Erase returns a pack without its unused pieces, and how many it still has. With none, delete it.
func (s *Sweep) Erase(pack store.Pack) (swept store.Pack, kept int, err error) {
	pieces, err := piecesOf(pack.Data)
	if err != nil {
		return store.Pack{}, 0, err
	}
	known, _ := hashesOf(s.workflow, pack)
	hashes := make([]hash, len(pieces))
	copy(hashes, known)
	var plain []byte
	for i, piece := range pieces {
		if s.used[address{pack.ID, i}] {
			kept++
		} else {
			piece, hashes[i] = "", hash{}
		}
		plain = appendSized(plain, piece)
	}
	return store.Pack{ID: pack.ID, Index: newIndex(s.workflow, pack.ID, hashes), Data: compressor().EncodeAll(plain, nil)}, kept, nil
}

// Mark returns the pack to store after the workflow's last one, in the transaction that erases. It tells every
// node's catalog to start anew.
func (s *Sweep) Mark(last int64) store.Pack {
	return store.Pack{ID: last + 1, Index: newIndex(s.workflow, last+1, nil), Data: []byte{}}
}
