package text

import (
	"io"
	"strings"
)

// Text is a text that was loaded and checked, still in its pieces. The zero value is empty. Goroutines may share it.
type Text struct {
	root    *piece
	spelled Quoting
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
	return t.spelled.Quote(t.from("", 0))
}

// from returns a prefix and then the text from an offset on.
func (t Text) from(prefix string, offset int) string {
	var text strings.Builder
	text.Grow(len(prefix) + t.root.size - offset)
	text.WriteString(prefix)
	t.root.write(&text, offset, t.root.size)
	return text.String()
}

// write writes the bytes from start up to end. Either may lie outside the piece.
func (p *piece) write(out io.StringWriter, start, end int) {
	for i := 0; i < len(p.parts) && end > 0; i++ {
		part := &p.parts[i]
		if start < len(part.literal) {
			_, _ = out.WriteString(part.literal[max(0, start):min(end, len(part.literal))])
		}
		start, end = start-len(part.literal), end-len(part.literal)
		if part.piece != nil && start < part.size {
			part.piece.write(out, start, end)
		}
		start, end = start-part.size, end-part.size
	}
}
