package store

import (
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

// interruptChannel holds a task's question. LangGraph gives it a negative index, so that a second question
// replaces the first. GitLab's gateway gives it 0, and means the same.
const interruptChannel = "__interrupt__"

func (w PendingWrite) replaces(earlier PendingWrite) bool {
	return w.Index < 0 || w.Channel == interruptChannel && earlier.Channel == interruptChannel
}

// AddPendingWrites stores distinct writes of one checkpoint, all or nothing. A stored one with the same task and index
// stays, unless the index is negative or both are interrupts.
func (s *Store) AddPendingWrites(ctx context.Context, workflow int64, writes []PendingWrite, expected Expected, encode Encode) error {
	const longBatch = 500
	if len(writes) > longBatch {
		done, err := s.longBatches.wait(ctx)
		if err != nil {
			return err
		}
		defer done()
	}
	const perWrite = 1 << 10
	change := feed.Change{Workflow: workflow, Kind: feed.PendingWrites}
	return s.commitOne(ctx, perWrite*len(writes), change, func(ctx context.Context, tx *sql.Tx) error {
		var last, epoch int64
		err := s.query(ctx, tx, into(&last, &epoch),
			"UPDATE chatfold_workflows SET updated_at = $2, last_pending = last_pending + $3 WHERE id = $1"+
				s.engine.leased()+" RETURNING last_pending, epoch",
			workflow, time.Now().UnixMicro(), len(writes))
		if err != nil {
			return err
		} else if last == 0 {
			return ErrNotFound
		} else if expected.MostRows > 0 && last > int64(expected.MostRows) {
			return ErrTooManyRows
		}
		if err := s.checkExpected(ctx, tx, workflow, epoch, expected); err != nil {
			return err
		}
		firstID := last - int64(len(writes)) + 1
		encoded, err := encode(ctx, Tx{s, tx, workflow}, firstID)
		if err != nil {
			return err
		}
		const columns = 8
		args := make([]any, 0, columns*len(writes))
		for i, w := range writes {
			args = append(args, workflow, firstID+int64(i), w.Index, w.ThreadTS, w.Task, w.Channel, w.WriteType, encoded[i].Data)
		}
		// SQLite's driver searches all arguments for each one that it binds, so long statements are slow.
		const rowsAtOnce = 16
		for some := range slices.Chunk(args, rowsAtOnce*columns) {
			if err := s.exec(ctx, tx, `
				INSERT INTO chatfold_pending_writes AS stored (workflow_id, id, idx, thread_ts, task, channel, write_type, data)
				VALUES `+placeholders(len(some), columns)+`
				ON CONFLICT (workflow_id, thread_ts, task, idx) DO UPDATE
				SET channel = excluded.channel, write_type = excluded.write_type, data = excluded.data
				WHERE excluded.idx < 0 OR excluded.channel = '`+interruptChannel+`' AND stored.channel = excluded.channel`, some...); err != nil {
				return err
			}
		}
		return nil
	})
}

// DistinctWrites applies the rule for repeats within one batch, as a statement may touch a row only once.
func DistinctWrites(writes []PendingWrite) []PendingWrite {
	type key struct {
		task  string
		index int64
	}
	var kept []PendingWrite
	places := map[key]int{}
	for _, write := range writes {
		at, repeated := places[key{write.Task, write.Index}]
		if !repeated {
			places[key{write.Task, write.Index}] = len(kept)
			kept = append(kept, write)
		} else if write.replaces(kept[at]) {
			kept[at] = write
		}
	}
	return kept
}

var pendingLookup = lookup{
	keys: []string{"w bigint", "ts text"}, columns: "id, thread_ts, task, idx, channel, write_type, data",
	table: "chatfold_pending_writes", where: "workflow_id = r.w AND thread_ts = r.ts",
}

// PendingWrites reads the pending writes of some checkpoints, one checkpoint after another. Each comes with its row's
// data in place of its Data.
func (s *Store) PendingWrites(ctx context.Context, places []Place, each func(write PendingWrite, data []byte) error) error {
	return s.read(ctx, bulkTimeout, func(rows *sql.Rows) error {
		var w PendingWrite
		var data []byte
		if err := rows.Scan(&w.ID, &w.ThreadTS, &w.Task, &w.Index, &w.Channel, &w.WriteType, &data); err != nil {
			return unavailable(err)
		}
		return each(w, data)
	}, s.engine.forEach(pendingLookup), keys(places))
}

// PendingPlaces lists the checkpoints that have pending writes, whether they have arrived or not.
func (s *Store) PendingPlaces(ctx context.Context, workflow int64) (places []Place, err error) {
	err = s.read(ctx, bulkTimeout, func(rows *sql.Rows) error {
		places = append(places, Place{Workflow: workflow})
		return unavailable(rows.Scan(&places[len(places)-1].ThreadTS))
	}, "SELECT DISTINCT thread_ts FROM chatfold_pending_writes WHERE workflow_id = $1 ORDER BY thread_ts", workflow)
	return places, err
}
