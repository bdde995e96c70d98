package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
)

// TextRow is the row of a blob or of a pending write, as a rewrite of all of a workflow's text sees it.
type TextRow struct {
	BlobID  int64 // 0 for a pending write
	Channel string
	SHA256  [sha256.Size]byte
	Write   PendingWrite // its place alone

	StoredSize, Size int // of the row, and of a blob's text
	Data             []byte
}

// Progress is how far a workflow had been written at some moment.
type Progress struct{ Revision, LastPending, Epoch int64 }

// Progress reads how far the workflow has been written.
func (t Tx) Progress(ctx context.Context) (Progress, error) {
	now := Progress{Revision: -1}
	err := t.read(ctx, quickTimeout, into(&now.Revision, &now.LastPending, &now.Epoch),
		"SELECT revision, last_pending, epoch FROM chatfold_workflows WHERE id = $1", t.workflow)
	if err == nil && now.Revision < 0 {
		err = ErrNotFound
	}
	return now, err
}

// TextRows lists, without their data, the rows that may have been written between two moments. Blobs come first.
func (t Tx) TextRows(ctx context.Context, since, until Progress) (listed []TextRow, err error) {
	err = t.read(ctx, bulkTimeout, func(rows scanner) error {
		var row TextRow
		var sum sql.RawBytes
		err := rows.Scan(&row.BlobID, &row.Channel, &row.StoredSize, &row.Size, &sum)
		copy(row.SHA256[:], sum)
		listed = append(listed, row)
		return unavailable(err)
	}, `SELECT id, channel, stored_size, inflated_size, sha256 FROM chatfold_blobs
		WHERE workflow_id = $1 AND revision > $2 AND revision <= $3`+t.store.through("metadata", lengthAt(until.Revision))+" ORDER BY revision, id",
		t.workflow, since.Revision, until.Revision)
	if err != nil || since.LastPending == until.LastPending {
		return listed, err
	}
	// A write that replaces another keeps that one's id.
	err = t.read(ctx, bulkTimeout, func(rows scanner) error {
		var row TextRow
		err := rows.Scan(&row.Write.ThreadTS, &row.Write.Task, &row.Write.Index, &row.StoredSize)
		listed = append(listed, row)
		return unavailable(err)
	}, `SELECT thread_ts, task, idx, length(data) FROM chatfold_pending_writes
		WHERE workflow_id = $1 AND (id > $2 OR idx < 0 OR channel = $3)`, t.workflow, since.LastPending, interruptChannel)
	return listed, err
}

var (
	blobDataLookup = lookup{
		keys: []string{"w bigint", "c text", "i bigint"}, columns: "data",
		table: "chatfold_blobs", where: "workflow_id = r.w AND channel = r.c AND id = r.i",
	}
	pendingDataLookup = lookup{
		keys: []string{"w bigint", "ts text", "t text", "i bigint"}, columns: "data",
		table: "chatfold_pending_writes", where: "workflow_id = r.w AND thread_ts = r.ts AND task = r.t AND idx = r.i",
	}
)

// WithData returns copies of the leading rows that are of one table, with their data.
func (t Tx) WithData(ctx context.Context, listed []TextRow) (loaded []TextRow, err error) {
	type key struct {
		Workflow int64  `json:"w"`
		Channel  string `json:"c"`
		ThreadTS string `json:"ts"`
		Task     string `json:"t"`
		Number   int64  `json:"i"`
	}
	var wanted []key
	lookup := pendingDataLookup
	for _, row := range listed {
		if row.BlobID != 0 {
			wanted, lookup = append(wanted, key{Workflow: t.workflow, Channel: row.Channel, Number: row.BlobID}), blobDataLookup
		} else if listed[0].BlobID == 0 {
			wanted = append(wanted, key{Workflow: t.workflow, ThreadTS: row.Write.ThreadTS, Task: row.Write.Task, Number: row.Write.Index})
		}
	}
	err = t.lookUp(ctx, bulkTimeout, func(rows scanner) error {
		row := listed[len(loaded)]
		err := rows.Scan(&row.Data)
		loaded = append(loaded, row)
		return unavailable(err)
	}, keys(wanted), lookup)
	if err == nil && len(loaded) < len(wanted) {
		err = ErrNotFound // only a delete takes rows away
	}
	return loaded, err
}

const (
	blobByID       = "workflow_id = $1 AND channel = $2 AND id = $3"
	pendingByPlace = "workflow_id = $1 AND thread_ts = $2 AND task = $3 AND idx = $4"
)

// Reencode stores a row's text in another form, unless the row no longer has the text that was read.
func (t Tx) Reencode(ctx context.Context, row TextRow, encoded Encoded) error {
	if row.BlobID != 0 {
		return t.exec(ctx, "UPDATE chatfold_blobs SET data = $4, stored_size = $5 WHERE "+blobByID+" AND sha256 = $6",
			row.Channel, row.BlobID, encoded.Data, encoded.StoredSize, row.SHA256[:])
	}
	return t.exec(ctx, "UPDATE chatfold_pending_writes SET data = $5 WHERE "+pendingByPlace+" AND data = $6",
		row.Write.ThreadTS, row.Write.Task, row.Write.Index, encoded.Data, row.Data)
}

// ReplaceText stores a row's Data, and of a blob also its Size and SHA256.
func (t Tx) ReplaceText(ctx context.Context, row TextRow) error {
	if row.BlobID != 0 {
		return t.exec(ctx, "UPDATE chatfold_blobs SET data = $4, inflated_size = $5, sha256 = $6 WHERE "+blobByID,
			row.Channel, row.BlobID, row.Data, row.Size, row.SHA256[:])
	}
	return t.exec(ctx, "UPDATE chatfold_pending_writes SET data = $5 WHERE "+pendingByPlace,
		row.Write.ThreadTS, row.Write.Task, row.Write.Index, row.Data)
}

// HeaderTexts reads the thread_ts and the texts of the headers that were written between two moments.
func (t Tx) HeaderTexts(ctx context.Context, since, until Progress, each func(Header) error) error {
	return t.read(ctx, bulkTimeout, func(rows scanner) error {
		var h Header
		var metadata, checkpoint sql.RawBytes
		if err := rows.Scan(&h.ThreadTS, &metadata, &checkpoint); err != nil {
			return unavailable(err)
		}
		if err := h.setTexts(metadata, checkpoint); err != nil {
			return err
		}
		return each(h)
	}, "SELECT thread_ts, metadata, checkpoint FROM chatfold_checkpoints WHERE workflow_id = $1 AND revision > $2 AND revision <= $3"+
		t.store.through("metadata", lengthAt(until.Revision)), t.workflow, since.Revision, until.Revision)
}

// ReplaceHeaderTexts stores a header's Metadata and Checkpoint.
func (t Tx) ReplaceHeaderTexts(ctx context.Context, h Header) error {
	return t.exec(ctx, "UPDATE chatfold_checkpoints SET metadata = $3, checkpoint = $4 WHERE workflow_id = $1 AND thread_ts = $2",
		h.ThreadTS, h.shorten(h.Metadata), h.shorten(h.Checkpoint))
}

// Description reads the workflow's goal, title and metadata. Those that it lacks are nil.
func (t Tx) Description(ctx context.Context) (d Description, err error) {
	err = t.read(ctx, quickTimeout, into(&d.Goal, &d.Title, &d.Metadata), "SELECT goal, title, metadata FROM chatfold_workflows WHERE id = $1", t.workflow)
	return d, err
}

// ReplaceDescription stores the fields that are not nil, and drops the workflow's summary.
func (t Tx) ReplaceDescription(ctx context.Context, d Description) error {
	if err := t.store.setColumns(ctx, t.tx, t.workflow, d); err != nil {
		return err
	}
	return t.exec(ctx, "DELETE FROM chatfold_summaries WHERE workflow_id = $1")
}
