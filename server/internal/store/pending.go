package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/chatfold/chatfold/server/internal/feed"
)

// PendingWrite is what a task wrote between two checkpoints.
type PendingWrite struct {
	ID                 int64 // rising in the order of first arrival
	ThreadTS, Task     string
	Index              int64
	Channel, WriteType string
	Data               string // a JSON string, as it was written
}

// AddPendingWrites stores the writes of one checkpoint, all or nothing. Of two with one task and index
// the first stays, unless the index is negative.
func (s *Store) AddPendingWrites(ctx context.Context, workflow int64, writes []PendingWrite) error {
	writes = distinct(writes)
	size := 0
	for _, write := range writes {
		size += len(write.Data) + 256
	}
	return s.commitOne(ctx, size, feed.Change{Workflow: workflow, Kind: feed.PendingWrites}, func(ctx context.Context, tx *sql.Tx) error {
		var last int64
		err := s.query(ctx, tx, into(&last),
			"UPDATE chatfold_workflows SET updated_at = $2, last_pending = last_pending + $3 WHERE id = $1"+
				s.engine.leased()+" RETURNING last_pending",
			workflow, time.Now().UnixMicro(), len(writes))
		if err != nil {
			return err
		} else if last == 0 {
			return ErrNotFound
		}
		id := last - int64(len(writes))
		for chunk := range slices.Chunk(writes, 100) {
			const columns = 8
			var args []any
			for _, w := range chunk {
				id++
				args = append(args, workflow, id, w.Index, w.ThreadTS, w.Task, w.Channel, w.WriteType, []byte(w.Data))
			}
			if err := s.exec(ctx, tx, `
				INSERT INTO chatfold_pending_writes (workflow_id, id, idx, thread_ts, task, channel, write_type, data)
				VALUES `+placeholders(len(args), columns)+`
				ON CONFLICT (workflow_id, thread_ts, task, idx) DO UPDATE
				SET channel = excluded.channel, write_type = excluded.write_type, data = excluded.data
				WHERE excluded.idx < 0`, args...); err != nil {
				return err
			}
		}
		return nil
	})
}

// distinct applies the rule for repeats within one batch, as a statement may touch a row only once.
func distinct(writes []PendingWrite) []PendingWrite {
	type key struct {
		task  string
		index int64
	}
	var kept []PendingWrite
	places := map[key]int{}
	for _, write := range writes {
		if at, repeated := places[key{write.Task, write.Index}]; !repeated {
			places[key{write.Task, write.Index}], kept = len(kept), append(kept, write)
		} else if write.Index < 0 {
			kept[at] = write
		}
	}
	return kept
}

var pendingLookup = lookup{
	keys: []string{"w bigint", "ts text"}, columns: "id, thread_ts, task, idx, channel, write_type, data",
	table: "chatfold_pending_writes", where: "workflow_id = r.w AND thread_ts = r.ts",
}

// PendingWrites returns the pending writes of some checkpoints of one workflow, by thread_ts, each in
// the order of first arrival.
func (s *Store) PendingWrites(ctx context.Context, places []Place) (map[string][]PendingWrite, error) {
	found := map[string][]PendingWrite{}
	err := s.read(ctx, bulkTimeout, func(rows *sql.Rows) error {
		var w PendingWrite
		err := rows.Scan(&w.ID, &w.ThreadTS, &w.Task, &w.Index, &w.Channel, &w.WriteType, &w.Data)
		found[w.ThreadTS] = append(found[w.ThreadTS], w)
		return unavailable(err)
	}, s.engine.forEach(pendingLookup), keys(places))
	for _, writes := range found {
		slices.SortFunc(writes, func(a, b PendingWrite) int { return cmp.Compare(a.ID, b.ID) })
	}
	return found, err
}

// PendingPlaces lists the checkpoints that have pending writes, whether they have arrived or not.
func (s *Store) PendingPlaces(ctx context.Context, workflow int64) (places []Place, err error) {
	err = s.read(ctx, bulkTimeout, func(rows *sql.Rows) error {
		places = append(places, Place{Workflow: workflow})
		return unavailable(rows.Scan(&places[len(places)-1].ThreadTS))
	}, "SELECT DISTINCT thread_ts FROM chatfold_pending_writes WHERE workflow_id = $1 ORDER BY thread_ts", workflow)
	return places, err
}
