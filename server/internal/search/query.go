package search

import (
	"bytes"
	"encoding/binary"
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
	text = strings.Map(func(r rune) rune {
		if isUnseen(r) { // whoever types one does see it
			return ' '
		}
		return r
	}, text)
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
	case s.isUnspaced != w.isUnspaced:
	case s.isUnspaced:
		return bytes.Index(w.text, s.text)
	case bytes.HasPrefix(w.text, s.text) && (s.isPrefix || len(w.text) == len(s.text)):
		return 0
	}
	return -1
}

// Found is some of a query's words, which are numbered from the longest.
type Found uint32

// Has reports whether a word is among them.
func (f Found) Has(word int) bool { return f>>word&1 == 1 }

// Count counts them.
func (f Found) Count() int { return bits.OnesCount32(uint32(f)) }

// Find returns the query's words that a text has, and about where the longest of them first is.
func (q Query) Find(text string) (found Found, at int) {
	if q.isAbsentFrom(text) {
		return 0, 0
	}
	for w := range words(text) {
		for i, sought := range q.words {
			if within := sought.index(w); within >= 0 {
				if i < bits.TrailingZeros32(uint32(found)) {
					at = min(w.at+within, len(text)-1)
				}
				found |= 1 << i
			}
		}
		if found.Count() == len(q.words) {
			break
		}
	}
	return found, at
}

// isAbsentFrom is a quick way to see that a text in plain letters has none of the words. Of any other it says false.
func (q Query) isAbsentFrom(text string) bool {
	const eachByte = 0x0101010101010101
	small := append(make([]byte, 0, 1024), text[:min(len(text), MaxText)]...)
	for rest := small; len(rest) > 0; {
		if len(rest) >= 8 && binary.LittleEndian.Uint64(rest)&(utf8.RuneSelf*eachByte) == 0 {
			binary.LittleEndian.PutUint64(rest, binary.LittleEndian.Uint64(rest)|smallLetter*eachByte)
			rest = rest[8:]
			continue
		}
		r, size := utf8.DecodeRune(rest)
		if size > 1 && !separates(r) {
			return false
		}
		rest[0] |= smallLetter
		rest = rest[size:]
	}
	return !slices.ContainsFunc(q.words, func(sought soughtWord) bool { return bytes.Contains(small, sought.text) })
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
		if found, inPlain := q.Find(plain); found != 0 {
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
