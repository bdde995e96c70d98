package text

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text/phrases"
)

// Encoder turns outlines into recipes, and the pieces that the catalog lacks into packs. Its results hold only
// if its packs are the next ones that the workflow stores, so use it under the workflow's lock.
type Encoder struct {
	catalog *Catalog
	fresh   map[hash]address // the pieces that it has added
	added   int              // their bytes
	packs   []store.Pack

	// The pack that is being filled.
	pieces []byte
	hashes []hash
}

// NewEncoder returns an encoder whose packs follow the catalog's last.
func NewEncoder(catalog *Catalog) *Encoder {
	return &Encoder{catalog: catalog, fresh: map[hash]address{}}
}

// Recipe encodes a text for the row of some name. The same name must be given to read it.
func (e *Encoder) Recipe(outline *Outline, row string) []byte {
	e.Prepare(outline, math.MaxInt)
	sealed := seal(row, outline.spelled, outline.root.hash)
	return slices.Concat([]byte{format, byte(outline.spelled)}, sealed[:], phrases.Shorten(e.appendPiece([]byte{0}, outline.text, outline.root)))
}

// Prepare adds a text's pieces until the encoder has added about limit bytes, and reports whether it got to the
// end. A large text can so be stored in several short transactions, ahead of its recipe.
func (e *Encoder) Prepare(outline *Outline, limit int) (done bool) {
	const worthAPack = 8 << 10
	if len(e.pieces) >= worthAPack {
		e.closePack() // so that whoever reads one channel loads little of another
	}
	return e.addParts(outline.text, outline.root, limit)
}

// Added counts the bytes of the pieces that it has added so far.
func (e *Encoder) Added() int { return e.added }

// Packs returns the packs to store. The encoder is then used up.
func (e *Encoder) Packs() []store.Pack {
	e.closePack()
	return e.packs
}

func (e *Encoder) find(piece *span) (at address, found bool) {
	at, found = e.catalog.find(piece)
	if !found {
		at, found = e.fresh[piece.hash]
	}
	return at, found
}

func (e *Encoder) addParts(text string, whole *span, limit int) (done bool) {
	for _, piece := range whole.parts {
		if _, found := e.find(piece); found {
			continue
		}
		if !e.addParts(text, piece, limit) || e.added >= limit {
			return false
		}
		e.add(piece.hash, e.appendPiece(nil, text, piece))
	}
	return true
}

func (e *Encoder) add(name hash, piece []byte) {
	e.fresh[name] = address{e.openPack(), len(e.hashes)}
	e.hashes = append(e.hashes, name)
	e.pieces = append(binary.AppendUvarint(e.pieces, uint64(len(piece))), piece...)
	e.added += len(piece)
	if len(e.pieces) >= fullPack {
		e.closePack()
	}
}

func (e *Encoder) appendPiece(data []byte, text string, piece *span) []byte {
	pack := int64(0)
	for i, part := range piece.parts {
		place, _ := e.find(part)
		data = appendSized(data, piece.literal(text, i))
		data = binary.AppendVarint(data, place.pack-pack)
		data = binary.AppendUvarint(data, uint64(place.index))
		data = binary.AppendUvarint(data, uint64(part.size()))
		pack = place.pack
	}
	return appendSized(data, piece.literal(text, len(piece.parts)))
}

func (e *Encoder) openPack() int64 { return e.catalog.Last() + int64(len(e.packs)) + 1 }

func (e *Encoder) closePack() {
	if len(e.hashes) == 0 {
		return
	}
	id := e.openPack()
	e.packs = append(e.packs, store.Pack{
		ID: id, Index: newIndex(e.catalog.workflow, id, e.hashes), Data: compressor().EncodeAll(e.pieces, nil),
	})
	e.pieces, e.hashes = e.pieces[:0], e.hashes[:0]
}
