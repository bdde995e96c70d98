package search

import (
	"crypto/sha256"
	"encoding/base32"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// Row is some of a chat's words, as the database holds them.
//
// Tokens go into the full-text index, which narrows a search down to a few rows. PostgreSQL never takes a key out of
// such an index, so a token must not give an erased word away: it is 15 bits of a hash, which many words share. Words
// then decides exactly. It goes with its row, like any stored text.
type Row struct {
	Prefix string // the owner's, which the index puts before each token
	Tokens string // with spaces between them
	Words  []byte // in the owner's Spelling, with a space before and after each
}

// tokenLetters is how much of a word its token stands for, so that a prefix finds it too. A token for each of two
// lengths would make the index nearly twice as large.
const tokenLetters = 5

// alphabet has nothing at which a database would cut, and no case.
const alphabet = "0123456789abcdefghijklmnopqrstuv"

// Spelling is how one owner's words are stored. Like compression, it is no secret, and only keeps a stray copy of a
// row or a logged statement from being plain text.
type Spelling struct {
	prefix string
	seed   uint32
	spell  [256]byte
	read   [256]byte // the inverse
}

// SpellingOf returns an owner's spelling. Owners may share a prefix, so a statement must still name its owner.
func SpellingOf(owner string) *Spelling {
	sum := sha256.Sum256([]byte(owner))
	s := &Spelling{prefix: base32.NewEncoding(alphabet).EncodeToString(sum[:5])[:4], seed: crc32.ChecksumIEEE(sum[:])}
	for plain := range 256 {
		spelled := byte(plain)*(sum[5]|3) + sum[6] // an odd factor loses nothing
		s.spell[plain], s.read[spelled] = spelled, byte(plain)
	}
	return s
}

func translate(text string, table *[256]byte) []byte {
	translated := make([]byte, len(text))
	for i := range translated {
		translated[i] = table[text[i]]
	}
	return translated
}

// eachToken gives an unspaced phrase a token for each pair of characters. A word of under tokenLetters has none.
func (s *Spelling) eachToken(w word, take func(token uint16)) {
	hash := func(part []byte) { take(uint16(crc32.Update(s.seed, crc32.IEEETable, part) * 0x9e3779b1 >> 17)) }
	for letters, start, end := 1, 0, 0; end < len(w.text); letters++ {
		_, size := utf8.DecodeRune(w.text[end:])
		if w.isUnspaced && letters > 1 {
			hash(w.text[start : end+size])
		} else if !w.isUnspaced && letters == tokenLetters {
			hash(w.text[:end+size])
		}
		start, end = end, end+size
	}
}

func tokenText(token uint16) string {
	return string([]byte{alphabet[token>>10], alphabet[token>>5&31], alphabet[token&31]})
}

// RowMaker gathers the words that a chat has not had before. So a row is only ever added, and holds little.
type RowMaker struct {
	spelling *Spelling
	known    map[string]struct{}
	words    strings.Builder
	tokens   map[uint16]struct{}
}

// NewRowMaker returns a maker that knows no word.
func (s *Spelling) NewRowMaker() *RowMaker {
	return &RowMaker{spelling: s, known: map[string]struct{}{}, tokens: map[uint16]struct{}{}}
}

// Skip takes the Words of an earlier row, which must stay for as long as the later ones do.
func (m *RowMaker) Skip(words []byte) {
	for known := range strings.SplitSeq(string(translate(string(words), &m.spelling.read)), " ") {
		m.known[known] = struct{}{}
	}
}

// Add adds the new words of a text.
func (m *RowMaker) Add(text string) {
	const mostKnown = 50_000 // a word that is forgotten is only stored again
	for w := range words(text) {
		if _, isKnown := m.known[string(w.text)]; isKnown {
			continue
		} else if len(m.known) >= mostKnown {
			clear(m.known)
		}
		if len(w.text) <= maxWord {
			m.known[string(w.text)] = struct{}{}
		}
		m.words.WriteByte(' ')
		m.words.Write(w.text)
		m.spelling.eachToken(w, func(token uint16) { m.tokens[token] = struct{}{} })
	}
}

// Size is the bytes of the words that have gathered.
func (m *RowMaker) Size() int { return m.words.Len() }

// Take returns those as a row, and begins the next.
func (m *RowMaker) Take() Row {
	tokens := make([]string, 0, len(m.tokens))
	for _, token := range slices.Sorted(maps.Keys(m.tokens)) {
		tokens = append(tokens, tokenText(token))
	}
	row := Row{Prefix: m.spelling.prefix, Tokens: strings.Join(tokens, " "), Words: translate(m.words.String()+" ", &m.spelling.spell)}
	m.words.Reset()
	clear(m.tokens)
	return row
}

// Term is one word of a query, as the database looks for it.
type Term struct {
	Tokens []string // with their prefix. A row that has the word has all of them. A short word has none
	Part   []byte   // a row has the word if its Words hold this
}

// Terms spells a query's words, longest first.
func (s *Spelling) Terms(q Query) []Term {
	const mostTokens = 8
	terms := make([]Term, len(q.words))
	for i, w := range q.words {
		s.eachToken(w.word, func(token uint16) {
			if len(terms[i].Tokens) < mostTokens {
				terms[i].Tokens = append(terms[i].Tokens, s.prefix+tokenText(token))
			}
		})
		part := string(w.text)
		if !w.isUnspaced {
			part = " " + part
		}
		if !w.isUnspaced && !w.isPrefix {
			part += " "
		}
		terms[i].Part = translate(part, &s.spell)
	}
	return terms
}
