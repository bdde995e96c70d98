package shared

import (
	"sort"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// Text is a text that was loaded and checked, still in its pieces. The zero value is empty. Goroutines may share it.
type Text struct {
	root    *piece
	spelled spelling
}

// Size is the length of the text. Of a string that CutQuoted took, it is about that.
func (t Text) Size() int {
	if t.root == nil {
		return 0
	}
	return t.root.size
}

// String joins the pieces.
func (t Text) String() string {
	if t.root == nil {
		return ""
	}
	return t.spelled.spell(t.from("", 0))
}

// from returns a prefix and then the text from an offset on.
func (t Text) from(prefix string, offset int) string {
	var text strings.Builder
	text.Grow(len(prefix) + t.root.size - offset)
	text.WriteString(prefix)
	t.root.write(&text, offset)
	return text.String()
}

func (p *piece) write(out *strings.Builder, skip int) {
	for i := range p.parts {
		part := &p.parts[i]
		out.WriteString(part.literal[min(skip, len(part.literal)):])
		skip = max(0, skip-len(part.literal))
		if skip < part.size {
			part.piece.write(out, skip)
		}
		skip = max(0, skip-part.size)
	}
}

// Snapshots reads the snapshots of one channel in turn, and passes over what each repeats of the one before
// without joining its pieces. The zero value is ready. It has one user at a time.
type Snapshots struct {
	previous Text
	items    []int // where the previous snapshot's items start, if it is a list
}

// Next returns a snapshot's value. Of a list it may leave out leading items that are, byte for byte, those of
// the previous snapshot.
func (s *Snapshots) Next(text Text) string {
	known := 0
	if len(s.items) > 0 {
		known = sort.SearchInts(s.items, commonPrefix(s.previous.root, text.root))
	}
	s.previous = text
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

// Forget makes Next return the following snapshot whole.
func (s *Snapshots) Forget() { *s = Snapshots{} }

// remainder is the rest of a text as a stack, whose top comes first. Each entry is a literal or a piece.
type remainder []stretch

type stretch struct {
	literal string
	piece   *piece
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

// commonPrefix counts the leading bytes that two pieces have in common, and opens none that both have there.
func commonPrefix(first, second *piece) (common int) {
	a, b := remainder{{piece: first}}, remainder{{piece: second}}
	for len(a) > 0 && len(b) > 0 {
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
