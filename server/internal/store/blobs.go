package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"fmt"

	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/server/internal/shared"
)

// Span is all of a workflow's blobs in one channel with ids from First to Last.
type Span struct {
	Workflow int64  `json:"w"`
	Channel  string `json:"c,omitempty"`
	First    int64  `json:"low"`
	Last     int64  `json:"high"`
}

// Blob is a loaded blob, in either format.
type Blob struct {
	ID     int64
	SHA256 [sha256.Size]byte // to compare with the metadata
	Zlib   []byte            // of format 1: the stream that its writer sent
	Shared shared.Text       // otherwise

	workflow int64
	data     []byte // the row's
}

// Text returns the blob's text, byte for byte as it was written, which has so many bytes.
func (b *Blob) Text(size int) (string, error) {
	if b.Zlib == nil {
		return b.Shared.String(), nil
	}
	text, err := inflate.Exact(b.Zlib, size)
	if err != nil {
		return "", fmt.Errorf("blob %d %w", b.ID, err)
	}
	return text, nil
}

// blobOwner names a blob's row in the seal of its recipe.
func blobOwner(workflow, id int64) string {
	return string(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte("blob"), uint64(workflow)), uint64(id)))
}

var blobsLookup = lookup{
	keys: []string{"w bigint", "c text", "low bigint", "high bigint"}, columns: "workflow_id, id, sha256, data",
	table: "chatfold_blobs", where: "workflow_id = r.w AND channel = r.c AND id BETWEEN r.low AND r.high", order: "id",
}

// Blobs loads the blobs of some spans, span by span and by rising id. BatchLength says how many to ask for. It
// takes one query for the rows, and one for each level of their text that leads to packs which it lacks.
func (l *Loader) Blobs(ctx context.Context, spans []Span) ([]Blob, error) {
	return twiceIfDamaged(func() ([]Blob, error) {
		blobs, err := l.store.blobRows(ctx, spans)
		if err != nil {
			return nil, err
		}
		texts, err := l.texts(ctx, nil, recipesOf(blobs))
		giveTexts(blobs, texts)
		return blobs, err
	})
}

func recipesOf(blobs []Blob) (recipes []shared.Recipe) {
	for _, blob := range blobs {
		if blob.Zlib == nil {
			recipes = append(recipes, shared.Recipe{Data: blob.data, Owner: blobOwner(blob.workflow, blob.ID)})
		}
	}
	return recipes
}

// giveTexts takes the texts of recipesOf, or none.
func giveTexts(blobs []Blob, texts []shared.Text) {
	for i := 0; len(texts) > 0; i++ {
		if blobs[i].Zlib == nil {
			blobs[i].Shared, texts = texts[0], texts[1:]
		}
	}
}

func (s *Store) blobRows(ctx context.Context, spans []Span) (blobs []Blob, err error) {
	var blob Blob
	var sum sql.RawBytes
	scan := into(&blob.workflow, &blob.ID, &sum, &blob.data)
	err = s.read(ctx, bulkTimeout, func(rows *sql.Rows) error {
		if err := scan(rows); err != nil {
			return err
		}
		blob.Zlib, blob.SHA256 = nil, [sha256.Size]byte{}
		if inflate.HasPlainHeader(blob.data) {
			blob.Zlib, blob.SHA256 = blob.data, sha256.Sum256(blob.data) // it has no seal, but was listed by this sum
		} else if len(sum) == sha256.Size {
			blob.SHA256 = [sha256.Size]byte(sum)
		}
		s.metrics.BlobsLoaded.Inc()
		s.metrics.BlobBytesLoaded.Add(float64(len(blob.data)))
		blobs = append(blobs, blob)
		return nil
	}, s.engine.forEach(blobsLookup), keys(spans))
	return blobs, err
}
