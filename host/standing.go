package host

import (
	"iter"
	"maps"
	"slices"

	"github.com/chatfold/chatfold/fold/history"
)

// standing is the steps of a session since the last one that cleared, with indexes that are built once
// a snapshot needs them.
type standing struct {
	before []history.Step // those that the session started from; never written to
	folded []history.Step // those that it added

	texts    map[string]struct{} // of the newest entries, and of the items that wait in the batch
	keys     map[string]struct{} // of all entries
	searched bool

	pushed   int             // how many entries the module holds for matching by fields
	unpushed []history.Entry // the others, if it holds any
}

func (s *standing) add(step history.Step) {
	if step.Clears {
		*s = standing{}
	}
	s.folded = append(s.folded, step)
	for _, entry := range step.Entries {
		s.noteText(entry.Text)
		if s.keys != nil {
			s.keys[entry.Key] = struct{}{}
		}
	}
	if s.pushed > 0 {
		s.unpushed = append(s.unpushed, step.Entries...)
	}
}

// takeUnpushed returns a copy of the entries that the module lacks, which count as pushed from then on.
func (s *standing) takeUnpushed() []history.Entry {
	unpushed := s.unpushed
	if s.pushed == 0 {
		unpushed = slices.Collect(s.entries())
	}
	s.pushed, s.unpushed = s.pushed+len(unpushed), nil
	return unpushed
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

// keysAmong returns an entry without text for each named key that a standing entry has, under the key that it maps to.
func (s *standing) keysAmong(named map[string]string) (held []history.Entry) {
	if !s.searched { // most sessions have one snapshot, and one search costs less than an index
		s.searched = true
		left := maps.Clone(named)
		for entry := range s.entries() {
			if key, found := left[entry.Key]; found {
				held = append(held, history.Entry{Key: key})
				delete(left, entry.Key)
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
	for whole, key := range named {
		if _, found := s.keys[whole]; found {
			held = append(held, history.Entry{Key: key})
		}
	}
	return held
}

func (s *standing) noteText(text string) {
	if s.texts != nil {
		s.texts[text] = struct{}{}
	}
}

// noteNewestTexts notes the texts of the newest entries, about so many bytes of them.
func (s *standing) noteNewestTexts(bytes int) {
	s.texts = map[string]struct{}{}
	for _, steps := range [...][]history.Step{s.folded, s.before} {
		for _, step := range slices.Backward(steps) {
			for _, entry := range step.Entries {
				s.noteText(entry.Text)
				bytes -= max(len(entry.Text), len(entry.Key))
			}
			if step.Clears || bytes < 0 {
				return
			}
		}
	}
}
