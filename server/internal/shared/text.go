package shared

import "strings"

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
