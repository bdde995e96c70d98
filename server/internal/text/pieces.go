package text

import (
	"bytes"
	"iter"
	"strings"
)

// Whoever goes through all texts of a workflow goes by their pieces, and remembers each by its name. The work then
// grows as the stored size does, and not as the texts do.

// Name is equal for two pieces only if their texts are.
type Name hash

// Name returns the name of a text, or of one of its pieces.
func (t Text) Name() Name { return Name(t.root.hash) }

// IsQuoted reports whether the text is a JSON string of which Parts, Range and Size give the content, unescaped.
func (t Text) IsQuoted() bool { return t.spelled&quoted != 0 }

// Quoting says how String gets from those bytes to the text.
func (t Text) Quoting() Quoting { return t.spelled }

// Uncut returns a text that is not stored as pieces, and so has no name.
func Uncut(text string) Text {
	return Text{root: &piece{parts: []part{{literal: text}}, size: len(text)}}
}

// Part is a literal and the piece after it, which is the zero Text in a text's last part.
type Part struct {
	Literal string
	Piece   Text
}

// Parts yields what a text is made of, and the offset of each literal.
func (t Text) Parts() iter.Seq2[int, Part] {
	return func(yield func(int, Part) bool) {
		offset := 0
		for _, part := range t.root.parts {
			if !yield(offset, Part{part.literal, Text{root: part.piece}}) {
				return
			}
			offset += len(part.literal) + part.size
		}
	}
}

// Range returns the bytes from start up to end, as far as the text has them. It joins no others.
func (t Text) Range(start, end int) string {
	var text strings.Builder
	text.Grow(max(0, min(end, t.Size())-start))
	t.root.write(&text, start, end)
	return text.String()
}

// CopyTo fills a buffer with the bytes from start on, as far as the text has them.
func (t Text) CopyTo(buffer []byte, start int) {
	t.root.write(bytes.NewBuffer(buffer[:0]), start, start+len(buffer))
}

// apart is what a span needs that stands in no joined text: its literals, or else where it is stored.
type apart struct {
	literals []string // one more than the span has parts
	stored   address
}

// Rewritten returns the outline of a text with another literal in each part, and another piece wherever pieces has
// one. It refers to the other pieces where they are, so it holds only for the workflow that the text was read from,
// and until that is swept.
func (t Text) Rewritten(literals []string, pieces []*Outline) *Outline {
	var h hasher
	root := &span{apart: &apart{literals: make([]string, len(literals))}}
	for i, part := range t.root.parts {
		root.apart.literals[i] = strings.Clone(literals[i]) // or it would keep a whole pack in memory
		h.literal(literals[i])
		root.end += len(literals[i])
		if part.piece == nil {
			break
		}
		piece := &span{hash: part.piece.hash, end: part.size, apart: &apart{stored: part.at}}
		if pieces[i] != nil {
			piece = pieces[i].root
		}
		h.part(piece.hash, piece.size())
		root.parts, root.end = append(root.parts, piece), root.end+piece.size()
	}
	root.hash = h.sum()
	return &Outline{root: root, spelled: t.spelled}
}

// CutContent cuts the content of a long string, as a piece for Rewritten.
func CutContent(content string) *Outline {
	c := cutter{text: content}
	root := c.cutString(0, len(content))
	root.setApart(content)
	return &Outline{root: root}
}

func (s *span) setApart(text string) {
	literals := make([]string, len(s.parts)+1)
	for i := range literals {
		literals[i] = s.literal(text, i)
	}
	s.apart = &apart{literals: literals}
	for _, part := range s.parts {
		part.setApart(text)
	}
}

func (s *span) size() int { return s.end - s.start }

// literal returns what stands before a span's part, or after the last. The text is the one that it stands in.
func (s *span) literal(text string, part int) string {
	if s.apart != nil {
		return s.apart.literals[part]
	}
	start, end := s.start, s.end
	if part > 0 {
		start = s.parts[part-1].end
	}
	if part < len(s.parts) {
		end = s.parts[part].start
	}
	return text[start:end]
}

// storedAt returns the address of a piece that Rewritten left as it was.
func (s *span) storedAt() (at address, known bool) {
	if s.apart == nil || s.apart.literals != nil {
		return address{}, false
	}
	return s.apart.stored, true
}
