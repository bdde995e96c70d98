package text

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/server/internal/store"
)

// Blob is a loaded blob, in either format.
type Blob struct {
	ID     int64
	SHA256 [sha256.Size]byte // to compare with the metadata
	Zlib   []byte            // of format 1: the stream that its writer sent
	Pieces Text              // otherwise

	workflow int64
	data     []byte // the row's
}

// Text returns the blob's text, byte for byte as it was written, which has so many bytes.
func (b *Blob) Text(size int) (string, error) {
	if b.Zlib == nil {
		return b.Pieces.String(), nil
	}
	text, err := inflate.Exact(b.Zlib, size)
	if err != nil {
		return "", fmt.Errorf("blob %d %w", b.ID, err)
	}
	return text, nil
}

// blobRowName names a blob's row in the seal of its recipe.
func blobRowName(workflow, id int64) string {
	return string(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte("blob"), uint64(workflow)), uint64(id)))
}

// pendingRowName names a pending write's row in the seal of its recipe.
func pendingRowName(workflow int64, w store.PendingWrite) string {
	return fmt.Sprintf("write\x00%d\x00%s\x00%s\x00%d", workflow, w.ThreadTS, w.Task, w.Index)
}

// Blobs loads the blobs of some spans, span by span and by rising id. BatchLength says how many to ask for. It
// takes one query for the rows, and one for each level of their text that leads to packs which it lacks.
func (l *Loader) Blobs(ctx context.Context, spans []store.Span) ([]Blob, error) {
	return twiceIfDamaged(func() ([]Blob, error) {
		blobs, err := readBlobs(ctx, l.store, spans)
		if err != nil {
			return nil, err
		}
		texts, err := l.Texts(ctx, l.store.Unlocked(l.workflow), recipesOf(blobs))
		giveTexts(blobs, texts)
		return blobs, err
	})
}

func recipesOf(blobs []Blob) (recipes []Recipe) {
	for _, blob := range blobs {
		if blob.Zlib == nil {
			recipes = append(recipes, Recipe{Data: blob.data, Row: blobRowName(blob.workflow, blob.ID)})
		}
	}
	return recipes
}

// giveTexts takes the texts of recipesOf, or none.
func giveTexts(blobs []Blob, texts []Text) {
	for i := 0; len(texts) > 0; i++ {
		if blobs[i].Zlib == nil {
			blobs[i].Pieces, texts = texts[0], texts[1:]
		}
	}
}

// readBlobs returns blobs whose Pieces have yet to be loaded.
func readBlobs(ctx context.Context, database *store.Store, spans []store.Span) ([]Blob, error) {
	rows, err := database.Blobs(ctx, spans)
	blobs := make([]Blob, len(rows))
	for i, row := range rows {
		blobs[i] = Blob{ID: row.ID, SHA256: row.SHA256, workflow: row.Workflow, data: row.Data}
		if inflate.HasPlainHeader(row.Data) {
			blobs[i].Zlib, blobs[i].SHA256 = row.Data, sha256.Sum256(row.Data) // it has no seal, but was listed by this sum
		}
	}
	return blobs, err
}
