package engine

import (
	"iter"
	"slices"

	"github.com/chatfold/chatfold/internal/history"
)

// standing is the steps of a session since the last one that cleared, with indexes that are built once
// a snapshot needs them.
type standing struct {
	before []history.Step // those that the session started from; never written to
	folded []history.Step // those that it added

	texts    map[string]struct{} // of the newest entries
	keys     map[string]struct{} // of all entries
	searched bool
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
	}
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

// without removes, from the items of a snapshot of some size, those that are the very text of a recent entry.
func (s *standing) without(items []string, size int) []string {
	if s.texts == nil {
		s.recall(2 * size) // as much as such a snapshot is likely to repeat
	}
	return slices.DeleteFunc(items, func(item string) bool {
		_, seen := s.texts[item]
		return seen
	})
}

func (s *standing) recall(bytes int) {
	s.texts = map[string]struct{}{}
	for _, steps := range [...][]history.Step{s.folded, s.before} {
		for _, step := range slices.Backward(steps) {
			for _, entry := range step.Entries {
				s.texts[entry.Text] = struct{}{}
				bytes -= len(entry.Text)
			}
			if step.Clears || bytes < 0 {
				return
			}
		}
	}
}
