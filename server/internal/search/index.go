package search

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"iter"
	"unicode/utf8"
)

// Row stands for some of the words in a section of a chat. It spells none of them, and says only which it may have:
// the chat itself then decides. A list of the words would take a third of the room of their compressed text.
//
// Tokens lead the full-text index to the row. PostgreSQL never takes a key out of such an index, so a token must not
// give an erased word away. It is 4 bits of a hash of the first letter, or 10 of the first five.
//
// Bits is a Bloom filter of every start of every word. So an unfinished word is found, and each letter by which a
// query leaves the words that were said makes a false hit several times rarer.
type Row struct {
	Groups int64  // a bit for each group of first letters whose words it has
	Prefix string // the owner's, which the index puts before each token
	Tokens string // with spaces between them
	Bits   []byte
}

const (
	groups = 16
	// stemLetters is how much of a word a stem's token stands for. It takes two characters of an unspaced phrase.
	stemLetters = 5

	// alphabet has nothing at which a database would cut, and no case. One of its letters is the token of a group, and
	// two are that of a stem.
	alphabet = "0123456789abcdefghijklmnopqrstuv"
	// A row has everyGroup in place of all groups' tokens. One with the tokens of stems has noStem in their place.
	everyGroup, noStem = "w", "x"
)

func groupToken(group int) string { return alphabet[group : group+1] }

func stemToken(hash uint64) string { return string([]byte{alphabet[hash&31], alphabet[hash>>5&31]}) }

// Keys makes one owner's rows and terms. Owners may share their keys, so a statement must still name its owner.
type Keys struct {
	Prefix string
	seed   uint64
}

// KeysOf returns an owner's keys, of which the prefix tells all.
func KeysOf(owner string) Keys {
	sum := sha256.Sum256([]byte(owner))
	return Keys{Prefix: base32.NewEncoding(alphabet).EncodeToString(sum[:5])[:4], seed: binary.BigEndian.Uint64(sum[:]) >> 44}
}

// start is a word's first few letters.
type start struct {
	hash   uint64
	bits   uint8 // how many it sets in a filter
	isStem bool
}

func mix(x uint64) uint64 {
	x = (x ^ x>>32) * 0x9e3779b97f4a7c15
	return (x ^ x>>29) * 0xbf58476d1ce4e5b9
}

// probe is where a start sets one of its bits, once it is divided by the filter's size.
func (s start) probe(bit uint8) uint32 { return uint32(mix(s.hash+uint64(bit)) >> 33) }

// bitsAt spends the most on the letters at which words usually part. Every chat has most first letters.
func bitsAt(letters int, isUnspaced bool) uint8 {
	switch {
	case letters > 16, letters == 1 && !isUnspaced:
		return 1
	case letters > 8, letters == 1, letters == 2 && !isUnspaced:
		return 2
	}
	return 3
}

// starts yields a word's group and its starts, shortest first, which are valid until the next. An unspaced phrase
// counts as a word for each pair of characters in it, and one for its last character.
func (k Keys) starts(w word, buffer *[]start) iter.Seq2[int, []start] {
	return func(yield func(int, []start) bool) {
		seed, stem, most := k.seed<<40, stemLetters, len(w.text)
		if w.isUnspaced {
			seed, stem, most = ^seed, 2, 2
		}
		for rest := w.text; len(rest) > 0; {
			starts, hash := (*buffer)[:0], seed
			for at := 0; at < len(rest) && len(starts) < most; {
				r, size := utf8.DecodeRune(rest[at:])
				hash, at = mix(hash+uint64(r)), at+size
				starts = append(starts, start{hash ^ hash>>32, bitsAt(len(starts)+1, w.isUnspaced), len(starts)+1 == stem})
			}
			*buffer = starts
			if !yield(int(starts[0].hash>>32%groups), starts) || !w.isUnspaced {
				return
			}
			_, size := utf8.DecodeRune(rest)
			rest = rest[size:]
		}
	}
}

// Probes is how many bits of a filter a term asks for.
const Probes = 16

// Term is a word of a query, or a part of a phrase, as the database looks for it.
type Term struct {
	Group  int64    // a row that has the word has this bit in its Groups,
	Tokens []string // one of these tokens, which have their prefix,
	Probes []byte   // and these bits, each a uint32 that counts round the filter from its first byte's lowest
}

// HasBits reports whether a filter has all of a term's Probes.
func HasBits(filter, probes []byte) bool {
	for ; len(probes) >= 4 && len(filter) > 0; probes = probes[4:] {
		if bit := int(binary.BigEndian.Uint32(probes)) % (8 * len(filter)); filter[bit/8]>>(bit%8)&1 == 0 {
			return false
		}
	}
	return true
}

// Terms returns one for each of a query's words, in their order, and then more for its unspaced phrases.
func (k Keys) Terms(q Query) (terms []Term) {
	var more []Term
	for i, w := range q.words {
		for group, starts := range k.starts(w.word, new([]start)) {
			if len(terms) == i {
				terms = append(terms, k.term(group, starts))
			} else if len(starts) > 1 {
				more = append(more, k.term(group, starts))
			}
		}
	}
	return append(terms, more...)
}

// term asks for the longest starts first, which the fewest chats have.
func (k Keys) term(group int, starts []start) Term {
	t := Term{Group: 1 << group, Tokens: []string{k.Prefix + noStem, k.Prefix + everyGroup, k.Prefix + groupToken(group)}}
	for i := len(starts) - 1; i >= 0; i-- {
		if starts[i].isStem {
			t.Tokens[0] = k.Prefix + stemToken(starts[i].hash)
		}
		for bit := range starts[i].bits {
			t.Probes = binary.BigEndian.AppendUint32(t.Probes, starts[i].probe(bit))
		}
	}
	for len(t.Probes) < 4*Probes {
		t.Probes = append(t.Probes, t.Probes...)
	}
	t.Probes = t.Probes[:4*Probes]
	return t
}
