package store

import (
	"context"
	"crypto/sha256"
	"database/sql"

	"github.com/chatfold/chatfold/server/internal/shared"
)

// textRow is the row of a blob or of a pending write, as compaction and redaction see it.
type textRow struct {
	blobID  int64 // 0 for a pending write
	channel string
	sha256  [sha256.Size]byte
	write   PendingWrite // its place alone

	stored, size int // the sizes of the row, and of its text if that is known
	data         []byte
}

func (r textRow) sizes() (stored, text int) { return r.stored, r.size }

func (r textRow) isRecipe() bool { return shared.IsRecipe(r.data) }

func (r textRow) owner(workflow int64) string {
	if r.blobID != 0 {
		return blobOwner(workflow, r.blobID)
	}
	return r.write.owner(workflow)
}

func (r textRow) cut(text string) *shared.Outline {
	if r.blobID != 0 {
		return shared.Cut(text)
	}
	return shared.CutQuoted(text)
}

// progress is how far a workflow had been written at some moment.
type progress struct{ revision, lastPending, epoch int64 }

func (s *Store) progressOf(ctx context.Context, tx *sql.Tx, workflow int64) (progress, error) {
	now := progress{revision: -1}
	err := s.readIn(ctx, tx, quickTimeout, into(&now.revision, &now.lastPending, &now.epoch),
		"SELECT revision, last_pending, epoch FROM chatfold_workflows WHERE id = $1", workflow)
	if err == nil && now.revision < 0 {
		err = ErrNotFound
	}
	return now, err
}

// listRows lists, without their data, the rows that may have been written between two moments.
func (s *Store) listRows(ctx context.Context, tx *sql.Tx, workflow int64, since, until progress) (listed []textRow, err error) {
	err = s.readIn(ctx, tx, bulkTimeout, func(rows *sql.Rows) error {
		var row textRow
		var sum sql.RawBytes
		err := rows.Scan(&row.blobID, &row.channel, &row.stored, &row.size, &sum)
		copy(row.sha256[:], sum)
		listed = append(listed, row)
		return unavailable(err)
	}, `SELECT id, channel, stored_size, inflated_size, sha256 FROM chatfold_blobs
		WHERE workflow_id + 0 = $1 AND revision > $2 AND revision <= $3 ORDER BY revision`, workflow, since.revision, until.revision)
	if err != nil || since.lastPending == until.lastPending {
		return listed, err
	}
	// A write that replaces another keeps that one's id.
	err = s.readIn(ctx, tx, bulkTimeout, func(rows *sql.Rows) error {
		var row textRow
		err := rows.Scan(&row.write.ThreadTS, &row.write.Task, &row.write.Index, &row.stored)
		listed = append(listed, row)
		return unavailable(err)
	}, `SELECT thread_ts, task, idx, length(data) FROM chatfold_pending_writes
		WHERE workflow_id = $1 AND (id > $2 OR idx < 0 OR channel = $3)`, workflow, since.lastPending, interruptChannel)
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

// eachBatch gives listed rows their data, and passes them on in batches that fit in memory as text too.
func (s *Store) eachBatch(ctx context.Context, tx *sql.Tx, workflow int64, listed []textRow, each func([]textRow) error) error {
	for len(listed) > 0 {
		loaded, err := s.withData(ctx, tx, workflow, listed[:BatchLength(listed, textRow.sizes)])
		if err != nil {
			return err
		}
		listed = listed[len(loaded):]
		for len(loaded) > 0 {
			length := BatchLength(loaded, textRow.sizes)
			if err := each(loaded[:length]); err != nil {
				return err
			}
			loaded = loaded[length:]
		}
	}
	return nil
}

// withData returns copies of the leading rows that are of one table, with their data.
func (s *Store) withData(ctx context.Context, tx *sql.Tx, workflow int64, listed []textRow) (loaded []textRow, err error) {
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
		if row.blobID != 0 {
			wanted, lookup = append(wanted, key{Workflow: workflow, Channel: row.channel, Number: row.blobID}), blobDataLookup
		} else if listed[0].blobID == 0 {
			wanted = append(wanted, key{Workflow: workflow, ThreadTS: row.write.ThreadTS, Task: row.write.Task, Number: row.write.Index})
		}
	}
	err = s.readIn(ctx, tx, bulkTimeout, func(rows *sql.Rows) error {
		row := listed[len(loaded)]
		err := rows.Scan(&row.data)
		if row.blobID == 0 && row.isRecipe() {
			row.size = shared.SizeOf(row.data)
		}
		loaded = append(loaded, row)
		return unavailable(err)
	}, s.engine.forEach(lookup), keys(wanted))
	if err == nil && len(loaded) < len(wanted) {
		err = ErrNotFound // only a delete takes rows away
	}
	return loaded, err
}

// storeTexts stores the pieces of some texts outside any write, and then runs finish in the transaction that
// gives them their recipes.
func (w *packWriter) storeTexts(ctx context.Context, epoch int64, texts []newText, finish func(context.Context, *sql.Tx) error) error {
	expected := Expected{Epoch: &epoch}
	if err := w.storeAhead(ctx, expected, texts); err != nil {
		return err
	}
	return w.store.transact(ctx, batchStored, func(ctx context.Context, tx *sql.Tx) error {
		if err := w.store.lockExpected(ctx, tx, w.workflow, expected); err != nil {
			return err
		}
		if err := w.encode(ctx, tx, texts); err != nil {
			return err
		}
		return finish(ctx, tx)
	})
}
