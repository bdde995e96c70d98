package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/chatfold/chatfold/server/internal/feed"
)

// Head names one state of a workflow. It stands on the workflow's row, and nowhere else.
type Head struct {
	Revision int64
	// Nonce is random, so that a restored database that reaches the same revision again is not taken for the old one.
	Nonce int64
	// Epoch rises when stored text is rewritten. Nothing that was read in an earlier one holds any longer.
	Epoch int64
}

// Workflow is one chat's record, without what only lists show.
type Workflow struct {
	ID    int64
	Owner string // empty for none
	// MadeAt is when the row was inserted, in microseconds since 1970; or 0 if an earlier version did that. Unlike
	// the workflow's created_at, no caller can set it.
	MadeAt int64
	Head   Head
	// FeedbackStamp is random, and new with each change of its feedback. It is 0 if there has never been any.
	FeedbackStamp int64
}

// Page is a part of a list.
type Page struct{ Offset, Limit int }

const (
	workflowColumns = "w.id, coalesce(w.owner, ''), w.made_at, w.revision, w.stamp, w.epoch, w.feedback_stamp"
	workflowByID    = "SELECT " + workflowColumns + " FROM chatfold_workflows w WHERE id = $1"
)

// places returns where to scan workflowColumns into.
func (w *Workflow) places() []any {
	return []any{&w.ID, &w.Owner, &w.MadeAt, &w.Head.Revision, &w.Head.Nonce, &w.Head.Epoch, &w.FeedbackStamp}
}

// Workflow reads one workflow.
func (s *Store) Workflow(ctx context.Context, id int64) (w Workflow, err error) {
	if known, err := s.recentFor(ctx, id); err != nil {
		return w, err
	} else if known != nil {
		return known.Workflow, nil
	}
	if err := s.read(ctx, quickTimeout, into(w.places()...), workflowByID, id); err != nil {
		return Workflow{}, err
	} else if w.ID == 0 {
		return Workflow{}, ErrNotFound
	}
	return w, nil
}

type workflowKey struct {
	Workflow int64 `json:"w"`
}

func workflowKeys(ids []int64) string {
	objects := make([]workflowKey, len(ids))
	for i, id := range ids {
		objects[i].Workflow = id
	}
	return keys(objects)
}

// ofWorkflows selects from some workflows. Unlike a lookup, it is one statement for all shards.
func (s *Store) ofWorkflows(columns string, ids []int64) step {
	return newStep("SELECT "+columns+" FROM chatfold_workflows WHERE id "+s.engine.isAmong("$1"), keys(append([]int64{}, ids...)))
}

// Heads returns the heads of those workflows that exist.
func (s *Store) Heads(ctx context.Context, ids []int64) (map[int64]Head, error) {
	heads := make(map[int64]Head, len(ids))
	query := s.ofWorkflows("id, revision, stamp, epoch", ids)
	return heads, s.read(ctx, quickTimeout, func(rows scanner) error {
		var id int64
		var head Head
		err := rows.Scan(&id, &head.Revision, &head.Nonce, &head.Epoch)
		heads[id] = head
		return unavailable(err)
	}, query.text, query.args...)
}

// WorkflowsAfter returns some ids above one, rising.
func (s *Store) WorkflowsAfter(ctx context.Context, id int64, limit int) ([]int64, error) {
	return s.readIDs(ctx, "SELECT id FROM chatfold_workflows WHERE id > $1 ORDER BY id LIMIT $2", id, limit)
}

func (s *Store) readIDs(ctx context.Context, query string, args ...any) (ids []int64, err error) {
	err = s.read(ctx, quickTimeout, func(rows scanner) error {
		ids = append(ids, 0)
		return unavailable(rows.Scan(&ids[len(ids)-1]))
	}, query, args...)
	return ids, err
}

// CountWorkflows counts all workflows.
func (s *Store) CountWorkflows(ctx context.Context) (count int, err error) {
	err = s.read(ctx, bulkTimeout, into(&count), "SELECT count(*) FROM chatfold_workflows")
	return count, err
}

// Delete removes a workflow and all of its rows.
func (s *Store) Delete(ctx context.Context, id int64) error {
	deleted, err := s.deleteWhere(ctx, []int64{id}, 1, "true")
	if err == nil && len(deleted) == 0 {
		return ErrNotFound
	}
	return err
}

// DeleteIdle removes some of the workflows last written before a time, and returns their ids. It skips
// those that are being written, or deleted by another node.
func (s *Store) DeleteIdle(ctx context.Context, before time.Time, limit int) ([]int64, error) {
	const toSpare = 4 // for those that are skipped
	idle, err := s.readIDs(ctx, "SELECT id FROM chatfold_workflows WHERE updated_at < $1 ORDER BY updated_at LIMIT $2", before.UnixMicro(), toSpare*limit)
	if err != nil || len(idle) == 0 {
		return nil, err
	}
	return s.deleteWhere(ctx, idle, limit,
		"id IN (SELECT id FROM chatfold_workflows WHERE id = $1 AND updated_at < $2"+s.engine.skipLocked()+")", before.UnixMicro())
}

// deleteWhere deletes up to limit of some workflows, if they meet a condition whose $1 is the id.
func (s *Store) deleteWhere(ctx context.Context, candidates []int64, limit int, condition string, args ...any) (ids []int64, err error) {
	const likeWriting = 256 << 20 // a long chat takes a while to delete
	err = s.commit(ctx, likeWriting, func(ctx context.Context, tx *sql.Tx) (changes []feed.Change, err error) {
		for i := 0; i < len(candidates) && len(ids) < limit && err == nil; i++ {
			var id int64
			var key sql.NullString
			err = s.query(ctx, tx, into(&id, &key), "DELETE FROM chatfold_workflows WHERE id = $1 AND "+condition+" RETURNING id, key",
				append([]any{candidates[i]}, args...)...)
			if id != 0 && err == nil {
				ids, changes = append(ids, id), append(changes, feed.Change{Workflow: id, Kind: feed.Deleted})
				err = s.run(ctx, tx, append(retireKey(key), dropDrafts(id))...)
			}
		}
		return changes, err
	})
	if err != nil {
		return nil, err
	}
	return ids, s.FinishDeletes(context.WithoutCancel(ctx))
}
