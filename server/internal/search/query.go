package search

import (
	"bytes"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/chatfold/chatfold/server/internal/summary"
)

// mostWords is how many of a query's words count: the longest.
const mostWords = 32

// Query is the words that a chat must have. Nothing in its text is an operator.
type Query struct{ words []soughtWord }

type soughtWord struct {
	word
	isPrefix bool
}

// Parse cuts what a user typed. The last word may be unfinished.
func Parse(text string) (q Query) {
	for w := range words(text) {
		w.text = bytes.Clone(w.text)
		q.words = append(q.words, soughtWord{word: w})
	}
	if len(q.words) > 0 {
		q.words[len(q.words)-1].isPrefix = true
	}
	slices.SortStableFunc(q.words, func(a, b soughtWord) int { return len(b.text) - len(a.text) })
	q.words = q.words[:min(len(q.words), mostWords)]
	return q
}

// Len counts its words.
func (q Query) Len() int { return len(q.words) }

// index returns where in a word the sought one is, or -1.
func (s soughtWord) index(w word) int {
	switch {
	case s.isUnspaced:
		return bytes.Index(w.text, s.text)
	case bytes.HasPrefix(w.text, s.text) && (s.isPrefix || len(w.text) == len(s.text)):
		return 0
	}
	return -1
}

// Find counts the query's words that a text has, and says about where the longest of them first is.
func (q Query) Find(text string) (count, at int) {
	var found uint32
	for w := range words(text) {
		for i, sought := range q.words {
			if within := sought.index(w); within >= 0 {
				if i < bits.TrailingZeros32(found) {
					at = min(w.at+within, len(text)-1)
				}
				found |= 1 << i
			}
		}
		if count = bits.OnesCount32(found); count == len(q.words) {
			break
		}
	}
	return count, at
}

// Snippet returns one line of a text, from just before the longest of the query's words in it. Markdown is taken
// out of a text that has some, unless the word would go with it, as one in a link's address does.
func (q Query) Snippet(text string, hasMarkup bool) string {
	const around, lead = 500, 24 // bytes; a sidebar shows little
	_, at := q.Find(text)
	start := startBefore(text, at, around)
	text, at = text[start:min(len(text), at+around)], at-start
	if hasMarkup {
		plain := summary.WithoutMarkup(text)
		if count, inPlain := q.Find(plain); count > 0 {
			text, at = plain, inPlain
		}
	}
	if cut := startBefore(text, at, lead); start+cut > 0 {
		text = "…" + strings.TrimSpace(text[cut:])
	}
	return summary.Excerpt(text)
}

// startBefore goes back by up to so many bytes, to the start of a word if one is near.
func startBefore(text string, at, most int) int {
	start := at - most
	if start <= 0 {
		return 0
	} else if space := strings.IndexAny(text[start:at], " \n"); space >= 0 {
		return start + space + 1
	}
	for start < at && !utf8.RuneStart(text[start]) {
		start++
	}
	return start
}
