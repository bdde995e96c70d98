package shared

import (
	"iter"
	"strings"
)

// longStrings yields the content of each long string, in order.
func (o *Outline) longStrings() iter.Seq[*span] {
	return func(yield func(*span) bool) {
		for _, passage := range append(o.passages[:len(o.passages):len(o.passages)], &span{parts: o.open}) {
			for _, content := range passage.parts {
				if !yield(content) {
					return
				}
			}
		}
	}
}

// Abridged returns the text with those long strings emptied that an earlier text has too. If that one was valid
// JSON, the result is valid exactly when the text is, and is much quicker to check.
func (o *Outline) Abridged(earlier *Outline) string {
	known := map[hash]bool{}
	for content := range earlier.longStrings() {
		known[content.hash] = true
	}
	var text strings.Builder
	copied := 0
	for content := range o.longStrings() {
		if known[content.hash] {
			text.WriteString(o.text[copied:content.start])
			copied = content.end
		}
	}
	if copied == 0 {
		return o.text
	}
	text.WriteString(o.text[copied:])
	return text.String()
}
