package store

import (
	"context"
	"database/sql"
)

// Span is all of a workflow's blobs in one channel with ids from First to Last.
type Span struct {
	Workflow int64  `json:"w"`
	Channel  string `json:"c"`
	First    int64  `json:"low"`
	Last     int64  `json:"high"`
}

// BlobData is a loaded blob. Its bytes are valid only during the call that gets it.
type BlobData struct {
	Workflow, ID int64
	SHA256, Data sql.RawBytes
}

var blobsLookup = lookup{
	keys: []string{"w bigint", "c text", "low bigint", "high bigint"}, columns: "workflow_id, id, sha256, data",
	table: "chatfold_blobs", where: "workflow_id = r.w AND channel = r.c AND id BETWEEN r.low AND r.high", order: "id",
}

// Blobs streams the blobs of some spans in one query, span by span and by rising id. The callback must
// not use the store.
func (s *Store) Blobs(ctx context.Context, spans []Span, each func(*BlobData) error) error {
	var blob BlobData
	scan := into(&blob.Workflow, &blob.ID, &blob.SHA256, &blob.Data)
	return s.read(ctx, bulkTimeout, func(rows *sql.Rows) error {
		if err := scan(rows); err != nil {
			return err
		}
		s.metrics.BlobsLoaded.Inc()
		s.metrics.BlobBytesLoaded.Add(float64(len(blob.Data)))
		return each(&blob)
	}, s.engine.forEach(blobsLookup), keys(spans))
}
