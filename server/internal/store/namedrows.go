package store

import (
	"context"

	"github.com/chatfold/chatfold/fold"
)

// TextName is what a writer knows a row by: a pending write if it has a task, and otherwise a blob.
type TextName struct {
	ThreadTS string

	Channel, Version string
	Action           fold.Action

	Task  string
	Index int64
}

func (s *Store) namedBlobLookup(of length) lookup {
	return lookup{
		keys: []string{"n bigint", "w bigint", "ts text", "c text", "v text", "s boolean"}, table: "chatfold_blobs",
		readsAll: of == short,
		columns:  "r.n, id, stored_size, inflated_size, sha256",
		where: `workflow_id = r.w AND channel = r.c AND version = r.v AND snapshot = r.s
			AND checkpoint_id = (SELECT id FROM chatfold_checkpoints WHERE workflow_id = r.w AND thread_ts = r.ts)` + s.through("by_checkpoint", of),
	}
}

var namedWriteLookup = lookup{
	keys: []string{"n bigint", "w bigint", "ts text", "t text", "i bigint"}, table: "chatfold_pending_writes",
	columns: "r.n, 0, length(data), 0, NULL", where: "workflow_id = r.w AND thread_ts = r.ts AND task = r.t AND idx = r.i",
}

// NamedRows lists, without their data, those of some rows that exist, and the index of each one's name. Blobs come first.
func (t Tx) NamedRows(ctx context.Context, names []TextName) (listed []TextRow, indexes []int, err error) {
	type key struct {
		Index    int    `json:"n"`
		Workflow int64  `json:"w"`
		ThreadTS string `json:"ts"`
		Channel  string `json:"c"`
		Version  string `json:"v"`
		Snapshot bool   `json:"s"`
		Task     string `json:"t"`
		Number   int64  `json:"i"`
	}
	var blobs, writes []key
	for i, name := range names {
		k := key{i, t.workflow, name.ThreadTS, name.Channel, name.Version, name.Action == fold.Snapshot, name.Task, name.Index}
		if name.Task == "" {
			blobs = append(blobs, k)
		} else {
			writes = append(writes, k)
		}
	}
	collect := func(rows scanner) error {
		var row TextRow
		var index int
		var sum []byte
		if err := rows.Scan(&index, &row.BlobID, &row.StoredSize, &row.Size, &sum); err != nil {
			return unavailable(err)
		}
		name := names[index]
		copy(row.SHA256[:], sum)
		row.Channel, row.Write = name.Channel, PendingWrite{ThreadTS: name.ThreadTS, Task: name.Task, Index: name.Index}
		listed, indexes = append(listed, row), append(indexes, index)
		return nil
	}
	if len(blobs) > 0 {
		var of length
		if of, err = t.store.lengthOf(ctx, t.workflow); err == nil {
			err = t.lookUp(ctx, bulkTimeout, collect, keys(blobs), t.store.namedBlobLookup(of))
		}
	}
	if len(writes) > 0 && err == nil {
		err = t.lookUp(ctx, bulkTimeout, collect, keys(writes), namedWriteLookup)
	}
	return listed, indexes, err
}
