package text

import "strings"

// repeats lets a cutter copy the passages of an earlier text, where a list that slid or changed in the middle goes on
// as it did there. Comparing bytes is many times quicker than cutting and hashing them. The zero value knows none.
type repeats struct {
	text     string
	passages []*span
	after    map[cutState]int // the index of the passage that followed
}

// cutState is all that the next cut depends on, besides the text to come.
type cutState struct {
	passage hash
	recent  uint64
}

func newRepeats(text string, passages []*span) repeats {
	r := repeats{text: text, passages: passages, after: make(map[cutState]int, len(passages))}
	for i, passage := range passages {
		r.after[cutState{passage.hash, passage.recent}] = i + 1
	}
	return r
}

// extend appends to a text's passages those that followed the last of them before, for as long as the text agrees.
func (r repeats) extend(passages []*span, text string) []*span {
	last := passages[len(passages)-1]
	next, found := r.after[cutState{last.hash, last.recent}]
	if !found {
		return passages
	}
	at := last.end
	for _, passage := range r.passages[next:] {
		endedByItself := passage.end < len(r.text)
		if !endedByItself || !strings.HasPrefix(text[at:], r.text[passage.start:passage.end]) {
			break
		}
		passages = append(passages, passage.moved(at-passage.start))
		at += passage.end - passage.start
	}
	return passages
}

func (s *span) moved(by int) *span {
	moved := *s
	moved.start, moved.end, moved.parts = s.start+by, s.end+by, make([]*span, len(s.parts))
	for i, part := range s.parts {
		moved.parts[i] = part.moved(by)
	}
	return &moved
}
