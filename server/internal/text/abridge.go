package text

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
	known := make(map[hash]bool, 2*len(earlier.passages))
	for content := range earlier.longStrings() {
		known[content.hash] = true
	}
	var kept []string
	copied := 0
	for content := range o.longStrings() {
		if known[content.hash] {
			kept, copied = append(kept, o.text[copied:content.start]), content.end
		}
	}
	return strings.Join(append(kept, o.text[copied:]), "")
}
