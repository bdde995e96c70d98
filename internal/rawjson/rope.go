package rawjson

import "strings"

// rope is text whose parts can be reordered or dropped after they were written, without moving a byte.
// A rewrite that copied each object's members would copy the innermost value once for each level around it.
//
// All text is appended to one buffer. Pieces divide that buffer in the order of writing, and are linked
// in the order of reading. The zero value is empty.
type rope struct {
	text   strings.Builder
	pieces []piece
}

// piece reaches from its start to the start of the piece that was begun after it.
type piece struct{ start, next int32 }

// strand is a run of linked pieces.
type strand struct{ first, last int }

func (r *rope) add(texts ...string) {
	for _, text := range texts {
		r.text.WriteString(text)
	}
}

// open returns the piece that is being written, for a later close.
func (r *rope) open() int {
	if r.pieces == nil {
		r.pieces = append(r.pieces, piece{})
	}
	return len(r.pieces) - 1
}

// begin starts a new piece, which follows the one that was being written.
func (r *rope) begin() int {
	r.pieces[r.open()].next = int32(len(r.pieces))
	r.pieces = append(r.pieces, piece{start: int32(r.text.Len())})
	return len(r.pieces) - 1
}

// strandFrom returns all that was written from a piece on. Only begin or close may follow it.
func (r *rope) strandFrom(first int) strand { return strand{first, r.open()} }

// close replaces all that was begun since a piece was opened with these strands.
func (r *rope) close(opened int, strands []strand) {
	if opened == r.open() {
		return
	}
	following := r.begin()
	for _, strand := range strands {
		r.pieces[opened].next, opened = int32(strand.first), strand.last
	}
	r.pieces[opened].next = int32(following)
}

func (r *rope) String() string {
	written := r.text.String()
	if len(r.pieces) <= 1 {
		return written
	}
	var text strings.Builder
	text.Grow(len(written))
	at := 0
	for ; at < len(r.pieces)-1; at = int(r.pieces[at].next) {
		text.WriteString(written[r.pieces[at].start:r.pieces[at+1].start])
	}
	text.WriteString(written[r.pieces[at].start:])
	return text.String()
}
