package host

import (
	"iter"
	"slices"

	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/rawjson"
)

// standing is the steps of a session since the last one that cleared, with indexes that are built once
// a snapshot needs them.
type standing struct {
	before []history.Step // those that the session started from; never written to
	folded []history.Step // those that it added

	texts    map[string]struct{} // of the newest entries
	keys     map[string]struct{} // of all entries
	searched bool

	measured     bool
	bytes, blank int // the size of all entries' texts, and how many entries lack theirs

	native *history.History // the same steps, once a blob was too large for the module
}

func (s *standing) add(step history.Step) {
	if step.Clears {
		*s = standing{}
	}
	s.folded = append(s.folded, step)
	for _, entry := range step.Entries {
		if s.texts != nil {
			s.texts[entry.Text] = struct{}{}
		}
		if s.keys != nil {
			s.keys[entry.Key] = struct{}{}
		}
		s.bytes += len(entry.Text)
	}
	if s.native != nil {
		s.native.Push(step)
	}
}

func (s *standing) size() int {
	s.measure()
	return s.bytes
}

func (s *standing) hasAllTexts() bool {
	s.measure()
	return s.blank == 0
}

func (s *standing) measure() {
	if s.measured {
		return
	}
	s.measured, s.bytes = true, 0
	for entry := range s.entries() {
		s.bytes += len(entry.Text)
		if entry.Text == "" {
			s.blank++
		}
	}
}

// foldNatively returns a blob's step as the module's own source makes it, but outside of wazero.
func (s *standing) foldNatively(blob *history.Blob, value string) history.Step {
	if blob.Action != history.Snapshot {
		return new(history.History).StepOf(blob, value) // a delta needs no history
	}
	if s.native == nil {
		s.native = new(history.History)
		s.native.Push(history.Step{Entries: slices.Collect(s.entries())})
	}
	return s.native.StepOf(blob, value)
}

// entries yields the oldest first.
func (s *standing) entries() iter.Seq[history.Entry] {
	return func(yield func(history.Entry) bool) {
		for _, steps := range [...][]history.Step{s.before[history.Standing(s.before):], s.folded} {
			for i := range steps {
				for _, entry := range steps[i].Entries {
					if !yield(entry) {
						return
					}
				}
			}
		}
	}
}

// keysAmong returns an entry without text for each of these keys that a standing entry has.
func (s *standing) keysAmong(named map[string]bool) (held []history.Entry) {
	if !s.searched { // most sessions have one snapshot, and one search costs less than an index
		s.searched = true
		for entry := range s.entries() {
			if named[entry.Key] {
				held = append(held, history.Entry{Key: entry.Key})
			}
		}
		return held
	}
	if s.keys == nil {
		s.keys = make(map[string]struct{}, len(s.before)+len(s.folded))
		for entry := range s.entries() {
			s.keys[entry.Key] = struct{}{}
		}
	}
	for key := range named {
		if _, ok := s.keys[key]; ok {
			held = append(held, history.Entry{Key: key})
		}
	}
	return held
}

// without returns the objects of a snapshot, except those that are the very text of a recent entry. The
// size is that of the whole snapshot.
func (s *standing) without(snapshot string, size int) (unseen []string) {
	if s.texts == nil {
		s.recall(2 * size) // as much as such a snapshot is likely to repeat
	}
	for _, item := range rawjson.Items(snapshot) {
		if _, seen := s.texts[item]; !seen && rawjson.IsObject(item) {
			unseen = append(unseen, item)
		}
	}
	return unseen
}

// recall notes the texts of the newest entries, about so many bytes of them.
func (s *standing) recall(bytes int) {
	s.texts = map[string]struct{}{}
	for _, steps := range [...][]history.Step{s.folded, s.before} {
		for _, step := range slices.Backward(steps) {
			for _, entry := range step.Entries {
				s.texts[entry.Text] = struct{}{}
				bytes -= max(len(entry.Text), len(entry.Key))
			}
			if step.Clears || bytes < 0 {
				return
			}
		}
	}
}
