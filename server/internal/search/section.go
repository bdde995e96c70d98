package search

import (
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// A section's rows may take a share of what the database spends on its messages. That is their compressed text, and
// about so many bytes for each of their records and for the chat.
const share, recordBytes, chatBytes = 0.23, 140, 800

const (
	// A filter has between so many bits for each that is set. Half of them are then 1, or a fifth.
	leastRoom, mostRoom = 1.44, 4.5
	// rowBytes is the most that a filter should take. With larger rows, much of a page of SQLite's would stay empty.
	rowBytes = 960
	// What a row and a token cost besides, with their index entries.
	rowCost, tokenCost = 60, 4
	// A row with more stems would have too many of all their tokens. Its filter keeps roomBesideStems.
	mostStems, roomBesideStems = 512, 2
)

var compressor = sync.OnceValue(func() *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(64<<10),
		zstd.WithEncoderConcurrency(2), zstd.WithAllLitEntropyCompression(true)) // fails only for bad options
	return encoder
})

// Section gathers the words of some messages in a row. It has one user at a time.
type Section struct {
	keys   Keys
	text   []byte
	known  map[uint64]struct{}
	groups [groups]struct {
		probes []uint32
		stems  []uint64 // up to one more than mostStems in all
	}
	bits, stems int
	buffer      []start
}

// Begin empties the section for an owner's words.
func (s *Section) Begin(keys Keys) {
	if clear(s.known); s.known == nil {
		s.known = map[uint64]struct{}{}
	}
	s.keys, s.text, s.bits, s.stems = keys, s.text[:0], 0, 0
	for i := range s.groups {
		s.groups[i].probes, s.groups[i].stems = s.groups[i].probes[:0], s.groups[i].stems[:0]
	}
}

// Add adds the words of a text.
func (s *Section) Add(text string) {
	s.text = append(s.text, text[:min(len(text), MaxText)]...)
	for w := range words(text) {
		for group, starts := range s.keys.starts(w, &s.buffer) {
			s.addStarts(group, starts)
		}
	}
}

func (s *Section) addStarts(group int, starts []start) {
	const mostKnown = 100_000 // a start that is forgotten is only counted again
	if len(s.known) > mostKnown {
		clear(s.known)
	}
	g := &s.groups[group]
	for _, start := range slices.Backward(starts) {
		if _, isKnown := s.known[start.hash]; isKnown {
			return // and so are the shorter ones
		}
		s.known[start.hash] = struct{}{}
		for bit := range start.bits {
			g.probes = append(g.probes, start.probe(bit))
		}
		if s.bits += int(start.bits); start.isStem && s.stems <= mostStems {
			g.stems, s.stems = append(g.stems, start.hash), s.stems+1
		}
	}
}

// Size is the bytes of text that have gathered.
func (s *Section) Size() int { return len(s.text) }

// Rows returns at least one row, by rising Groups, for messages that are stored in so many records.
//
// The tokens of stems spare a search from reading a row of each of the owner's chats. Each owner has keys of their own
// for them, which would outweigh a few chats. So rows get them if there is room, and the owner has many chats.
func (s *Section) Rows(records int, hasManyChats func() bool) (rows []Row) {
	allowed := share * float64(len(compressor().EncodeAll(s.text, nil))+recordBytes*records+chatBytes)
	allowed = (allowed - rowCost) * rowBytes / (rowBytes + rowCost)
	roomIn := func(bytes float64) float64 { return min(8*bytes/float64(max(s.bits, 1)), mostRoom) }
	room, besideStems := max(roomIn(allowed), leastRoom), roomIn(allowed-float64(tokenCost*s.stems))
	withStems := s.stems <= mostStems && besideStems >= roomBesideStems && hasManyChats()
	if withStems {
		room = besideStems
	}
	bytesFor := func(bits int) int { return max(1, int(math.Ceil(room*float64(bits)/8))) }
	for first := 0; first < groups; {
		end, bits := first, 0
		for ; end < groups; end++ {
			more := len(s.groups[end].probes)
			if bits > 0 && more > 0 && bytesFor(bits+more) > rowBytes {
				break
			}
			bits += more
		}
		rows, first = append(rows, s.row(first, end, bytesFor(bits), withStems)), end
	}
	return rows
}

// row makes that of the groups from first up to end.
func (s *Section) row(first, end, size int, withStems bool) Row {
	row := Row{Groups: 1<<end - 1<<first, Prefix: s.keys.Prefix, Bits: make([]byte, size)}
	var tokens []string
	for group := first; group < end; group++ {
		for _, probe := range s.groups[group].probes {
			bit := probe % uint32(8*size)
			row.Bits[bit/8] |= 1 << (bit % 8)
		}
		if !withStems {
			tokens = append(tokens, groupToken(group))
			continue
		}
		for _, stem := range s.groups[group].stems {
			tokens = append(tokens, stemToken(stem))
		}
	}
	if withStems {
		tokens = append(tokens, noStem)
	} else if end-first == groups {
		tokens = []string{everyGroup}
	}
	slices.Sort(tokens)
	row.Tokens = strings.Join(slices.Compact(tokens), " ")
	return row
}
