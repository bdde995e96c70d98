package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
)

// Span is all of a workflow's blobs in one channel, or all of its packs, with ids from First to Last.
type Span struct {
	Workflow int64  `json:"w"`
	Channel  string `json:"c,omitempty"`
	First    int64  `json:"low"`
	Last     int64  `json:"high"`
}

// BlobRow is a blob as it is stored.
type BlobRow struct {
	Workflow, ID int64
	SHA256       [sha256.Size]byte
	Data         []byte // a recipe, or in format 1 a zlib stream
}

var blobsLookup = lookup{
	keys: []string{"w bigint", "c text", "low bigint", "high bigint"}, columns: "workflow_id, id, sha256, data",
	table: "chatfold_blobs", where: "workflow_id = r.w AND channel = r.c AND id BETWEEN r.low AND r.high", order: "id",
}

// Blobs reads the blobs of some spans, span by span and by rising id. Those that the context remembers come first.
func (s *Store) Blobs(ctx context.Context, spans []Span) (blobs []BlobRow, err error) {
	if len(spans) == 0 {
		return nil, nil
	}
	if known := s.loadedFor(ctx, spans[0].Workflow); known != nil {
		for _, span := range spans {
			blobs = append(blobs, known.blobs(span)...)
		}
		s.metrics.BlobsLoaded.Add(float64(len(blobs)))
		ctx, spans = outsideBatch(ctx), spansOutside(spans, Span{Workflow: known.ID, First: known.firstBlobID, Last: known.lastBlobID})
		if len(spans) == 0 {
			return blobs, nil
		}
	}
	err = s.lookUp(ctx, bulkTimeout, func(rows scanner) error {
		var blob BlobRow
		var sum sql.RawBytes
		err := rows.Scan(&blob.Workflow, &blob.ID, &sum, &blob.Data)
		if len(sum) == sha256.Size {
			blob.SHA256 = [sha256.Size]byte(sum)
		}
		s.metrics.BlobsLoaded.Inc()
		s.metrics.BlobBytesLoaded.Add(float64(len(blob.Data)))
		blobs = append(blobs, blob)
		return unavailable(err)
	}, keys(spans), blobsLookup)
	return blobs, err
}
