package store

import (
	"context"
	"strings"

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
	return s.stage(ctx, workflow, func(ctx context.Context, b *batch) error {
		now := &b.now
		if expected.MostRows > 0 && now.lastPending+int64(len(writes)) > int64(expected.MostRows) {
			return ErrTooManyRows
		} else if err := expected.check(now.Head.Epoch, now.run); err != nil {
			return err
		}
		encoded, err := encode(ctx, Tx{store: s, batch: b, workflow: workflow}, now.lastPending+1)
		if err != nil {
			return err
		}
		const columns, perWrite = 8, 1 << 10
		args := make([]any, 0, columns*len(writes))
		for i, w := range writes {
			now.lastPending++
			if w.ThreadTS > now.greatestPending {
				now.greatestPending = strings.Clone(w.ThreadTS)
			}
			args = append(args, workflow, now.lastPending, w.Index, w.ThreadTS, w.Task, w.Channel, w.WriteType, encoded[i].Data)
		}
		b.steps = append(b.steps, insertSteps(insertPending, replacePending, columns, args)...)
		b.changes = append(b.changes, feed.Change{Workflow: workflow, Kind: feed.PendingWrites})
		b.size, b.isActivity = b.size+perWrite*len(writes), true
		if len(writes) > longBatch {
			return b.settle(ctx) // while it is this one's turn
		}
		return nil
	})
}

const (
	insertPending  = "INSERT INTO chatfold_pending_writes AS stored (workflow_id, id, idx, thread_ts, task, channel, write_type, data)"
	replacePending = `
		ON CONFLICT (workflow_id, thread_ts, task, idx) DO UPDATE
		SET channel = excluded.channel, write_type = excluded.write_type, data = excluded.data
		WHERE excluded.idx < 0 OR excluded.channel = '` + interruptChannel + `' AND stored.channel = excluded.channel`
)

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
	if len(places) == 1 {
		if known := s.loadedFor(ctx, places[0].Workflow); known != nil && places[0].ThreadTS > known.greatestPending {
			return nil
		}
	}
	// They name no checkpoint or blob that a snapshot could lack. But a second read means that packs did not fit.
	if seen, _ := ctx.Value(batchKey{}).(*snapshot); seen != nil && !seen.hasReadPending.Swap(true) {
		ctx = outsideBatch(ctx)
	}
	return s.lookUp(ctx, bulkTimeout, func(rows scanner) error {
		var w PendingWrite
		var data []byte
		if err := rows.Scan(&w.ID, &w.ThreadTS, &w.Task, &w.Index, &w.Channel, &w.WriteType, &data); err != nil {
			return unavailable(err)
		}
		return each(w, data)
	}, keys(places), pendingLookup)
}

// PendingPlaces lists the checkpoints that have pending writes, whether they have arrived or not.
func (s *Store) PendingPlaces(ctx context.Context, workflow int64) (places []Place, err error) {
	err = s.read(ctx, bulkTimeout, func(rows scanner) error {
		places = append(places, Place{Workflow: workflow})
		return unavailable(rows.Scan(&places[len(places)-1].ThreadTS))
	}, "SELECT DISTINCT thread_ts FROM chatfold_pending_writes WHERE workflow_id = $1 ORDER BY thread_ts", workflow)
	return places, err
}
