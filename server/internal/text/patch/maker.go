package patch

import (
	"encoding/json"
	"hash/crc32"
	"strings"

	"github.com/chatfold/chatfold/server/internal/text"
)

// Maker makes patches of a workflow's texts, each from those before it. It opens only the pieces that it has not met,
// so its work grows as the stored size does. The zero value is ready. It has one user at a time.
type Maker struct {
	met map[text.Name]location
}

// location is where a piece last stood, as far as the maker has looked. Copies from recent texts join into long ones.
type location struct {
	source *Source
	offset int
	crc    uint32
}

// Weight is about how many bytes the maker holds.
func (m *Maker) Weight() int { return 96 * len(m.met) }

// Next returns a text as a patch, and how many of its bytes that copies. Later patches copy from the source, so the
// text must reach their reader first, be it as this patch or whole.
func (m *Maker) Next(source Source, value text.Text) (patch string, copied int) {
	const mostPieces = 1 << 20 // past that, what comes again is written once more
	if m.met == nil || len(m.met) > mostPieces {
		m.met = map[text.Name]location{}
	}
	source.Content = value.IsQuoted()
	d := draft{met: m.met, source: &source, sources: map[*Source]int{}, Header: Header{Sources: []Source{}, Copies: [][4]int{}}}
	d.CRC32, d.Quoting = d.open(value, 0), value.Quoting()
	for _, piece := range d.found {
		m.met[piece.name] = piece.location
	}
	header, _ := json.Marshal(d.Header) // which has nothing that could fail
	return string(header) + "\n" + d.newBytes.String(), value.Size() - d.newBytes.Len()
}

// draft is a patch in the making.
type draft struct {
	Header
	newBytes strings.Builder
	placed   int // the new bytes before the last copy
	sources  map[*Source]int

	source *Source
	met    map[text.Name]location
	found  []foundPiece // kept from met until the end, as a text cannot copy from itself
}

type foundPiece struct {
	name text.Name
	location
}

// open adds the parts of a piece that stands at an offset, and returns its CRC.
func (d *draft) open(piece text.Text, offset int) (crc uint32) {
	for at, part := range piece.Parts() {
		d.newBytes.WriteString(part.Literal)
		crc = crc32.Update(crc, crc32.IEEETable, []byte(part.Literal))
		size, start := part.Piece.Size(), offset+at+len(part.Literal)
		if size == 0 {
			continue
		}
		earlier, isMet := d.met[part.Piece.Name()]
		if isMet {
			d.copy(earlier, size)
		} else {
			earlier.crc = d.open(part.Piece, start)
		}
		d.found = append(d.found, foundPiece{part.Piece.Name(), location{d.source, start, earlier.crc}})
		crc = joinCRC(crc, earlier.crc, size)
	}
	return crc
}

func (d *draft) copy(from location, length int) {
	source, listed := d.sources[from.source]
	if !listed {
		source = len(d.Sources)
		d.sources[from.source], d.Sources = source, append(d.Sources, *from.source)
	}
	before := d.newBytes.Len() - d.placed
	d.placed = d.newBytes.Len()
	if before == 0 && len(d.Copies) > 0 {
		if last := &d.Copies[len(d.Copies)-1]; last[1] == source && last[2]+last[3] == from.offset {
			last[3] += length
			return
		}
	}
	d.Copies = append(d.Copies, [4]int{before, source, from.offset, length})
}

// joinCRC returns the CRC-32 of two texts in a row, given the size of the second. Appending a byte multiplies the
// CRC so far by x⁸, as a polynomial whose highest bit is x⁰.
func joinCRC(first, second uint32, size int) uint32 {
	for shift := uint32(1) << (31 - 8); size > 0; size, shift = size/2, multiply(shift, shift) {
		if size%2 == 1 {
			first = multiply(first, shift)
		}
	}
	return first ^ second
}

func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a, b = a<<1, b>>1^b&1*crc32.IEEE {
		product ^= (a >> 31) * b
	}
	return product
}
