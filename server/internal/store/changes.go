package store

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"

	"github.com/chatfold/chatfold/fold"
)

// Changes is the metadata that a workflow gained since some head.
type Changes struct {
	// Continues is false if the database does not show that head in its past: it was restored, or the
	// checkpoint that made the head has been sent again twice. The rest is then of no use.
	Continues   bool
	Head        Head
	Checkpoints []fold.Checkpoint // in the order of their first writing
	Blobs       []fold.Blob

	// The revision that first wrote each of them.
	CheckpointRevisions, BlobRevisions []int64
}

// Both lookups are answered by covering indexes, which the + 0 picks, and have columns of the same types.
// The upper bound excludes nothing. Without it, PostgreSQL expects a third of a workflow's rows, and may
// scan the table.
var (
	checkpointChanges = lookup{
		keys:  []string{"w bigint", "since bigint", "until bigint"},
		table: "checkpoints", where: "workflow_id + 0 = r.w AND revision >= r.since AND revision <= r.until",
		columns: "workflow_id, revision, id, thread_ts, parent_ts, nested, current_thread, stamp, prior_stamp, CAST(NULL AS bytea)",
	}
	blobChanges = lookup{
		keys: checkpointChanges.keys, table: "blobs", where: "workflow_id + 0 = r.w AND revision > r.since AND revision <= r.until",
		columns: "workflow_id, revision, id, channel, version, snapshot, checkpoint_id, stored_size, inflated_size, sha256",
	}
)

func (s *Store) changesQuery() string {
	return s.engine.forEach(checkpointChanges) + " UNION ALL " + s.engine.forEach(blobChanges)
}

// changeRow is a row of either lookup.
type changeRow struct {
	revision, id int64
	names        [2]string
	flag         bool
	numbers      [3]int64
	sha256       [32]byte
}

// Changes reads what came after each workflow's given head, as of one moment. The zero head gives all.
func (s *Store) Changes(ctx context.Context, since map[int64]Head) (map[int64]Changes, error) {
	type key struct {
		Workflow int64 `json:"w"`
		Since    int64 `json:"since"`
		Until    int64 `json:"until"`
	}
	var wanted []key
	for workflow, head := range since {
		wanted = append(wanted, key{workflow, head.Revision, math.MaxInt64})
	}
	checkpoints, blobs := map[int64][]changeRow{}, map[int64][]changeRow{}
	var workflow int64
	var row changeRow
	var sum sql.RawBytes
	scan := into(&workflow, &row.revision, &row.id, &row.names[0], &row.names[1], &row.flag,
		&row.numbers[0], &row.numbers[1], &row.numbers[2], &sum)
	err := s.read(ctx, bulkTimeout, func(rows *sql.Rows) error {
		err := scan(rows)
		if copy(row.sha256[:], sum) == 0 {
			checkpoints[workflow] = append(checkpoints[workflow], row)
		} else {
			blobs[workflow] = append(blobs[workflow], row)
		}
		return err
	}, s.changesQuery(), keys(wanted))
	if err != nil {
		return nil, err
	}
	changes := make(map[int64]Changes, len(since))
	for workflow, head := range since {
		changes[workflow] = assemble(head, checkpoints[workflow], blobs[workflow])
	}
	return changes, nil
}

func assemble(since Head, checkpoints, blobs []changeRow) Changes {
	c := Changes{Continues: since == Head{}, Blobs: make([]fold.Blob, 0, len(blobs))}
	byID := func(a, b changeRow) int { return cmp.Compare(a.id, b.id) }
	slices.SortFunc(checkpoints, byID)
	slices.SortFunc(blobs, byID)
	threads := make(map[int64]string, len(checkpoints))
	for _, row := range checkpoints {
		head := Head{Revision: row.revision, Stamp: row.numbers[1]}
		c.Continues = c.Continues || head == since || row.numbers[2] == since.Stamp
		if head.Revision > c.Head.Revision {
			c.Head = head
		}
		threads[row.id] = row.names[0]
		c.CheckpointRevisions = append(c.CheckpointRevisions, row.id)
		c.Checkpoints = append(c.Checkpoints, fold.Checkpoint{
			ThreadTS: row.names[0], ParentTS: row.names[1], Nested: row.flag, Group: row.numbers[0],
		})
	}
	for _, row := range blobs {
		// A write that adds a blob also renews its checkpoint's row, so that is among the changes.
		blob := fold.Blob{
			ID: row.id, ThreadTS: threads[row.numbers[0]], Channel: row.names[0], Version: row.names[1], Action: fold.Delta,
			SHA256: row.sha256, StoredSize: int(row.numbers[1]), InflatedSize: int(row.numbers[2]),
		}
		if row.flag {
			blob.Action = fold.Snapshot
		}
		c.Blobs, c.BlobRevisions = append(c.Blobs, blob), append(c.BlobRevisions, row.revision)
	}
	return c
}
