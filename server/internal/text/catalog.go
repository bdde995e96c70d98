package text

import (
	"bytes"

	"github.com/chatfold/chatfold/server/internal/store"
)

// Catalog is what a writer knows of one workflow's pieces: where the piece with each hash is. It learns only
// from stored packs, in the order of their ids. It need not know the oldest ones; a piece that it lacks is
// merely stored again. It has one user at a time.
type Catalog struct {
	workflow  int64
	addresses map[hash]address
	last      store.Pack // without its data
}

// NewCatalog returns a catalog that knows no pack.
func NewCatalog(workflow int64) *Catalog {
	return &Catalog{workflow: workflow, addresses: map[hash]address{}}
}

// Last is the id of the newest pack that the catalog knows, or 0.
func (c *Catalog) Last() int64 { return c.last.ID }

// Pieces counts the pieces that it knows.
func (c *Catalog) Pieces() int { return len(c.addresses) }

// Add learns a pack from its index. One that is damaged adds no piece, so nothing new will refer to it.
func (c *Catalog) Add(pack store.Pack) {
	hashes, _ := hashesOf(c.workflow, pack)
	for i, name := range hashes {
		if name != (hash{}) {
			c.addresses[name] = address{pack.ID, i}
		}
	}
	c.last = store.Pack{ID: pack.ID, Index: pack.Index}
}

// Continue adds the packs that the database holds from the id Last on. It reports false if what the catalog
// knows can no longer be believed: the database was restored, or pieces were erased. Start a new one then.
func (c *Catalog) Continue(packs []store.Pack) bool {
	if c.last.ID > 0 {
		if len(packs) == 0 || packs[0].ID != c.last.ID || !bytes.Equal(packs[0].Index, c.last.Index) {
			return false
		}
		packs = packs[1:]
	}
	for _, pack := range packs {
		if countPieces(pack) == 0 {
			return false
		}
		c.Add(pack)
	}
	return true
}

func (c *Catalog) find(piece *span) (at address, known bool) {
	if at, known = piece.storedAt(); !known {
		at, known = c.addresses[piece.hash]
	}
	return at, known
}

// Lacks reports whether storing these texts would add more than about so many bytes of pieces.
func (c *Catalog) Lacks(outlines []*Outline, bytes int) bool {
	var count func(piece *span)
	count = func(piece *span) {
		if _, known := c.find(piece); known || bytes < 0 {
			return
		}
		bytes -= piece.end - piece.start
		for _, part := range piece.parts {
			bytes += part.end - part.start - len(hash{})
		}
		for _, part := range piece.parts {
			count(part)
		}
	}
	for _, outline := range outlines {
		for _, part := range outline.root.parts {
			count(part)
		}
	}
	return bytes < 0
}
