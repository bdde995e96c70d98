// Package search cuts texts into words, hashes those for the index, and finds them again in a text. It does no I/O.
//
// Both databases get only what this package makes, so they find the same chats. After a change to how words are cut
// or hashed, a migration must empty the index and set indexed_revision back.
package search

import (
	"iter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	// MaxText is how many bytes of a message are searched.
	MaxText = 1 << 20
	// maxWord is how many bytes of a word count, unless it is unspaced.
	maxWord = 64
)

// word is a run of letters and digits, without case and accents.
type word struct {
	text []byte // valid until the next word
	at   int    // where it starts in the text that was cut
	// isUnspaced says that no space marks the words in its script. It is then a whole phrase, and is found by any part.
	isUnspaced bool
}

// unspaced has Hangul too, since Korean joins particles to its words.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Bopomofo,
	unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan, unicode.Yi,
	{R16: []unicode.Range16{{Lo: '〆', Hi: '〆', Stride: 1}, {Lo: 'ー', Hi: 'ー', Stride: 1}}}}

const zeroWidthSpace, tatweel = '\u200b', '\u0640'

// isOptional reports whether writers may leave a character out. The marks of Thai, kana or Devanagari are not: they spell.
func isOptional(r rune) bool {
	isAccent := unicode.Is(unicode.Mn, r) && (r < 0x0700 || r >= 0x1ab0 && r < 0x2100 || r >= 0xfe00 && r < 0xfe30 || r >= 0xe0100)
	return isAccent || r == tatweel || r != zeroWidthSpace && unicode.Is(unicode.Cf, r)
}

// smallLetter is the bit that makes a letter of ASCII small. Its digits have it.
const smallLetter = 0x20

// separates reports whether a character ends a word, and is no part of the next.
func separates(r rune) bool {
	if r < utf8.RuneSelf {
		return !inWords[r]
	}
	return separatesBeyondASCII(r)
}

var inWords = func() (is [utf8.RuneSelf]bool) {
	for r := range is {
		is[r] = unicode.In(rune(r), unicode.L, unicode.N)
	}
	return is
}()

func separatesBeyondASCII(r rune) bool {
	isApostrophe := r == 'ʻ' || r == 'ʼ' // letters to Unicode, which keyboards type as '
	return isApostrophe || !unicode.In(r, unicode.L, unicode.N, unicode.M) && !isOptional(r)
}

// isUnseen reports whether a reader sees no gap for a character: Markdown's marks of emphasis and code, and a space
// of no width. An unspaced phrase goes on across it.
func isUnseen(r rune) bool { return r == '*' || r == '`' || r == zeroWidthSpace }

// isLoneJamo reports whether a letter of Hangul stands by itself, as in ㅋㅋㅠㅠ. Taken apart, two would join to a syllable.
func isLoneJamo(r rune) bool { return r >= 'ㄱ' && r <= 'ㆎ' }

// plainLetters are those that Unicode does not take apart.
var plainLetters = map[rune]string{'ß': "ss", 'æ': "ae", 'œ': "oe", 'ø': "o", 'đ': "d", 'ð': "d", 'ħ': "h", 'ł': "l", 'þ': "th"}

// cutter holds the word that is being read.
type cutter struct {
	word
	yield      func(word) bool
	hasEnded   bool // the caller wants no more
	mayCompose bool // the text so far is not all ASCII
}

// words yields the words of a text's first MaxText bytes.
func words(text string) iter.Seq[word] {
	text = text[:min(len(text), MaxText)]
	return func(yield func(word) bool) {
		c := cutter{yield: yield}
		for at, r := range text {
			switch {
			case c.hasEnded:
				return
			case c.isUnspaced && isUnseen(r) && norm.NFKC.FirstBoundaryInString(text[at+utf8.RuneLen(r):]) == 0: // no mark follows
			case separates(r):
				c.end()
			case r < utf8.RuneSelf && len(c.text) > 0 && len(c.text) < maxWord && !c.isUnspaced: // add, for most letters
				c.text = append(c.text, byte(r)|smallLetter)
			case r < utf8.RuneSelf:
				c.add(r|smallLetter, at, false)
			case isOptional(r):
			case isLoneJamo(r):
				c.add(r, at, true)
			default:
				c.mayCompose = true
				parts := norm.NFKD.PropertiesString(text[at:]).Decomposition()
				if parts == nil {
					c.fold(r, at)
				}
				for _, part := range string(parts) {
					c.fold(part, at)
				}
			}
		}
		c.end()
	}
}

// fold takes a character that has no parts.
func (c *cutter) fold(r rune, at int) {
	switch {
	case isOptional(r):
	case unicode.IsMark(r):
		if len(c.text) > 0 && !unicode.Is(unicode.Me, r) {
			c.add(r, at, c.isUnspaced)
		}
	case !unicode.In(r, unicode.L, unicode.N):
		c.end()
	default:
		r = unicode.ToLower(unicode.ToUpper(r)) // which joins Greek's two sigmas, and Turkish's two letters i
		plain, isReplaced := plainLetters[r]
		if !isReplaced {
			c.add(r, at, r >= '\u0e00' && unicode.In(r, unspaced...))
		}
		for _, letter := range plain {
			c.add(letter, at, false)
		}
	}
}

func (c *cutter) add(r rune, at int, isUnspaced bool) {
	if isUnspaced != c.isUnspaced {
		c.end()
	}
	if len(c.text) == 0 {
		c.at, c.isUnspaced = at, isUnspaced
	}
	if isUnspaced || len(c.text) < maxWord {
		c.text = utf8.AppendRune(c.text, r)
	}
}

func (c *cutter) end() {
	if len(c.text) > 0 && !c.hasEnded {
		whole := c.word
		if c.mayCompose {
			whole.text = norm.NFC.Bytes(c.text)
		}
		c.hasEnded = !c.yield(whole)
	}
	c.text = c.text[:0]
}
