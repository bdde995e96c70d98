// Package text is format 2 of the database, in which a workflow holds each text once. It has no SQL:
// Service and Loader move its bytes through package store, and the rest only computes.
//
// A text is cut into pieces at places that its content picks, so the same passage gives the same pieces
// wherever it stands. A piece is literal text with references to smaller pieces, and is named by a hash of
// what it holds. The pieces that a write is the first to need are compressed together into packs, which are
// numbered within their workflow. What remains of the text is its recipe, which goes into the row.
//
//	writing:  text → Cut → Outline → Encoder, with the workflow's Catalog → a recipe, and new packs
//	reading:  a recipe → Reader, which fetches packs → Text
//
// A piece that stands between the quotes of a string holds no unescaped quote, which redaction counts on. Nothing
// else depends on how a text was cut but how much of it is shared, so the cutting may change without a new format.
//
// There are three kinds of piece:
//
//   - A long string's content, and slices of a very long one. Words and images are so shared whatever stands around
//     them, and a document with its edited self.
//   - A passage of the JSON around those. A list that slides, or an object with one value changed, is cut as before.
//   - A group of pieces, or of groups. A recipe so stays a few hundred bytes, however long its list.
//
// A writer brings its catalog up to date under the workflow's lock, so nodes need no other coordination. A row of format 1
// is told by its first byte, and read as it was.
//
// These were turned down:
//
//   - A delta against the parent. A read would cost the whole chain, and nothing would be shared between channels.
//   - References without groups. Each snapshot would take one for each item, which is quadratic.
//   - A row for each piece. It would cost a query for each lookup, and small pieces hardly compress alone.
//   - Sharing between workflows. Deleting one would need reference counts, and could not promise that its text is gone.
//
// Each small cache of the write path was switched off in turn, on SQLite. Without ingest's last snapshot of a channel, writing
// long-chat allocates 5.5 times as much. Without recent packs, following it loads 168 MB in place of 2. For 2,000 small deltas,
// the catalogs spare four fifths of the allocation, ingest's known sizes 3 queries in 10, and the store's prepared statements a
// fifth of the CPU time.
package text

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
)

// ErrDamaged means that a recipe and its packs do not give the text that was written.
var ErrDamaged = errors.New("stored text is damaged")

// hash names a piece: the first half of the SHA-256 of its literals and of its parts' hashes and sizes.
type hash [16]byte

// address says where a piece is. A piece refers only to pieces at lower addresses.
type address struct {
	pack  int64 // from 1
	index int
}

func (a address) before(b address) bool {
	return a.pack < b.pack || a.pack == b.pack && a.index < b.index
}

// hasher hashes one piece after another.
type hasher struct{ input []byte }

func (h *hasher) literal(text string) { h.input = appendSized(h.input, text) }

func (h *hasher) part(name hash, size int) {
	h.input = binary.AppendUvarint(append(h.input, name[:]...), uint64(size))
}

func (h *hasher) sum() hash {
	sum := sha256.Sum256(h.input)
	h.input = h.input[:0]
	return hash(sum[:])
}

func appendSized(data []byte, text string) []byte {
	return append(binary.AppendUvarint(data, uint64(len(text))), text...)
}

// A recipe is its format, its spelling, a seal, and then, through Shorten, a zero and a piece.
const (
	format     = 2
	sealSize   = 8
	recipeHead = 2 + sealSize
)

// IsRecipe tells a row of format 2 from one of format 1, which starts as a zlib stream or a JSON string does.
func IsRecipe(data []byte) bool { return len(data) > 0 && data[0] == format }

// seal ties a recipe to its text and to its row. A reader hashes the pieces that it finds and
// compares, so no mix-up of rows, packs or workflows can pass for the text.
func seal(row string, spelled Quoting, root hash) [sealSize]byte {
	sum := sha256.Sum256(append(append(root[:], byte(spelled)), row...))
	return [sealSize]byte(sum[:])
}
