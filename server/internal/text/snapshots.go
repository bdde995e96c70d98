package text

import (
	"sort"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// Snapshots reads the snapshots of one channel in turn, and passes over what each repeats of the one before
// without joining its pieces. The zero value is ready. It has one user at a time.
type Snapshots struct {
	previous Text
	items    []int        // where the previous snapshot's items start, if it is a list
	stacks   [2]remainder // kept for their memory
}

// Next returns a snapshot's value. Of a list it may leave out leading items that are, byte for byte, among those
// of the previous snapshot.
func (s *Snapshots) Next(text Text) string {
	s.items = s.itemsRepeatedIn(text)
	s.previous = text
	known := len(s.items)
	var rest string
	var restAt int
	if known > 0 {
		// The last item that starts in the common text may end differently.
		known--
		rest, restAt = text.from("[", s.items[known]), s.items[known]-1
	} else {
		rest = strings.TrimLeft(text.String(), " \t\r\n")
		restAt = text.Size() - len(rest)
	}
	s.items = s.items[:known]
	for offset := range rawjson.Items(rest) {
		s.items = append(s.items, restAt+offset)
	}
	return rawjson.Trim(rest)
}

// itemsRepeatedIn returns where a text starts with items of the previous snapshot: its first ones, or later ones if
// the writer keeps a window. It uses up s.items.
func (s *Snapshots) itemsRepeatedIn(text Text) []int {
	const mostDropped = 64
	if len(s.items) == 0 || s.commonPrefix(0, text, 0, s.items[0]) < s.items[0] {
		return nil
	}
	first := s.items[0]
	for dropped, start := range s.items[:min(len(s.items), mostDropped)] {
		common := s.commonPrefix(start, text, first, text.Size())
		items := s.items[dropped:sort.SearchInts(s.items, start+common)]
		if len(items) > 1 {
			for i := range items {
				items[i] -= start - first
			}
			return items
		}
	}
	return nil
}

// Forget makes Next return the following snapshot whole.
func (s *Snapshots) Forget() { *s = Snapshots{} }

// remainder is the rest of a text as a stack, whose top comes first. Each entry is a literal or a piece.
type remainder []stretch

type stretch struct {
	literal string
	piece   *piece
}

// after returns the text from an offset on, in the memory of a stack.
func (t Text) after(offset int, stack remainder) remainder {
	r := append(stack[:0], stretch{piece: t.root})
	for offset > 0 && len(r) > 0 {
		switch top := r.top(); {
		case top.piece == nil:
			skipped := min(offset, len(top.literal))
			r, offset = r.past(skipped), offset-skipped
		case top.piece.size <= offset:
			r, offset = r[:len(r)-1], offset-top.piece.size
		default:
			r = r.opened()
		}
	}
	return r
}

func (r remainder) top() *stretch { return &r[len(r)-1] }

// opened replaces the piece on top with its parts.
func (r remainder) opened() remainder {
	parts := r.top().piece.parts
	r = r[:len(r)-1]
	for i := len(parts) - 1; i >= 0; i-- {
		if parts[i].piece != nil {
			r = append(r, stretch{piece: parts[i].piece})
		}
		if parts[i].literal != "" {
			r = append(r, stretch{literal: parts[i].literal})
		}
	}
	return r
}

// past drops the first bytes of the literal on top.
func (r remainder) past(bytes int) remainder {
	r.top().literal = r.top().literal[bytes:]
	if r.top().literal == "" {
		return r[:len(r)-1]
	}
	return r
}

// commonPrefix counts the bytes that the previous snapshot and a text have in common, each from an offset on, until it
// has found enough. It opens no piece that both have there.
func (s *Snapshots) commonPrefix(previousAt int, text Text, textAt, enough int) (common int) {
	a, b := s.previous.after(previousAt, s.stacks[0]), text.after(textAt, s.stacks[1])
	defer func() { s.stacks = [2]remainder{a, b} }()
	for len(a) > 0 && len(b) > 0 && common < enough {
		x, y := a.top(), b.top()
		switch {
		case x.piece != nil && y.piece != nil && x.piece.hash == y.piece.hash:
			common += x.piece.size
			a, b = a[:len(a)-1], b[:len(b)-1]
		case x.piece != nil && (y.piece == nil || x.piece.size >= y.piece.size):
			a = a.opened()
		case y.piece != nil:
			b = b.opened()
		default:
			size := min(len(x.literal), len(y.literal))
			for i := range size {
				if x.literal[i] != y.literal[i] {
					return common + i
				}
			}
			common += size
			a, b = a.past(size), b.past(size)
		}
	}
	return common
}
