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
	// Stamp is random, so that a restored database that reaches the same revision again is not taken for the old one.
	Stamp int64
	// Epoch rises when stored text is rewritten. Nothing that was read in an earlier one holds any longer.
	Epoch int64
}

// Workflow is one chat's record.
type Workflow struct {
	ID                   int64
	Key                  string // empty for none
	Goal                 string // JSON text
	CreatedAt, UpdatedAt time.Time
	Head                 Head
}

// Page is a part of a list.
type Page struct{ Offset, Limit int }

const (
	workflowColumns = "id, coalesce(key, ''), goal, created_at, updated_at, revision, stamp, epoch"
	workflowByID    = "SELECT " + workflowColumns + " FROM chatfold_workflows WHERE id = $1"
	workflowByKey   = "SELECT " + workflowColumns + " FROM chatfold_workflows WHERE key = $1"
	workflowPage    = "SELECT " + workflowColumns + " FROM chatfold_workflows ORDER BY updated_at DESC, id DESC LIMIT $1 OFFSET $2"
)

func collectWorkflows(workflows *[]Workflow) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		var w Workflow
		var created, updated int64
		err := rows.Scan(&w.ID, &w.Key, &w.Goal, &created, &updated, &w.Head.Revision, &w.Head.Stamp, &w.Head.Epoch)
		w.CreatedAt, w.UpdatedAt = time.UnixMicro(created).UTC(), time.UnixMicro(updated).UTC()
		*workflows = append(*workflows, w)
		return unavailable(err)
	}
}

// Create makes a workflow, or returns the one that already has the key.
func (s *Store) Create(ctx context.Context, key, goal string) (workflow Workflow, created bool, err error) {
	var found []Workflow
	// Looking first spares the usual case a write. Looking again covers a race for the key.
	for err == nil && len(found) == 0 {
		if key != "" {
			if found, err = s.WorkflowByKey(ctx, key); err != nil || len(found) > 0 {
				break
			}
		}
		err = s.commit(ctx, len(goal), func(ctx context.Context, tx *sql.Tx) ([]feed.Change, error) {
			err := s.query(ctx, tx, collectWorkflows(&found), `
				INSERT INTO chatfold_workflows (key, goal, created_at, updated_at) VALUES (nullif($1, ''), $2, $3, $3)
				ON CONFLICT (key) DO NOTHING RETURNING `+workflowColumns, key, []byte(goal), time.Now().UnixMicro())
			if len(found) == 0 {
				return nil, err
			}
			return []feed.Change{{Workflow: found[0].ID, Kind: feed.Created}}, err
		})
		created = len(found) > 0
	}
	if err != nil {
		return Workflow{}, false, err
	}
	return found[0], created, nil
}

// Workflow reads one workflow.
func (s *Store) Workflow(ctx context.Context, id int64) (Workflow, error) {
	var found []Workflow
	if err := s.read(ctx, quickTimeout, collectWorkflows(&found), workflowByID, id); err != nil {
		return Workflow{}, err
	}
	if len(found) == 0 {
		return Workflow{}, ErrNotFound
	}
	return found[0], nil
}

// WorkflowByKey returns the workflow with a key, or none.
func (s *Store) WorkflowByKey(ctx context.Context, key string) (found []Workflow, err error) {
	err = s.read(ctx, quickTimeout, collectWorkflows(&found), workflowByKey, key)
	return found, err
}

// Workflows lists workflows, newest activity first, and counts them all.
func (s *Store) Workflows(ctx context.Context, page Page) (found []Workflow, total int, err error) {
	if err = s.read(ctx, quickTimeout, into(&total), "SELECT count(*) FROM chatfold_workflows"); err == nil {
		err = s.read(ctx, quickTimeout, collectWorkflows(&found), workflowPage, page.Limit, page.Offset)
	}
	return found, total, err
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

var headsLookup = lookup{keys: []string{"w bigint"}, columns: "id, revision, stamp, epoch", table: "chatfold_workflows", where: "id = r.w"}

// Heads returns the heads of those workflows that exist.
func (s *Store) Heads(ctx context.Context, ids []int64) (map[int64]Head, error) {
	heads := make(map[int64]Head, len(ids))
	return heads, s.read(ctx, quickTimeout, func(rows *sql.Rows) error {
		var id int64
		var head Head
		err := rows.Scan(&id, &head.Revision, &head.Stamp, &head.Epoch)
		heads[id] = head
		return unavailable(err)
	}, s.engine.forEach(headsLookup), workflowKeys(ids))
}

// Delete removes a workflow and all of its rows.
func (s *Store) Delete(ctx context.Context, id int64) error {
	deleted, err := s.deleteWhere(ctx, "id = $1", id)
	if err == nil && len(deleted) == 0 {
		return ErrNotFound
	}
	return err
}

// DeleteIdle removes some of the workflows last written before a time, and returns their ids. It skips
// those that are being written, or deleted by another node.
func (s *Store) DeleteIdle(ctx context.Context, before time.Time, limit int) ([]int64, error) {
	return s.deleteWhere(ctx, `updated_at < $1 AND id IN (
		SELECT id FROM chatfold_workflows WHERE updated_at < $1 ORDER BY updated_at LIMIT $2`+s.engine.skipLocked()+")",
		before.UnixMicro(), limit)
}

func (s *Store) deleteWhere(ctx context.Context, condition string, args ...any) (ids []int64, err error) {
	const likeWriting = 256 << 20 // a long chat takes a while to delete
	err = s.commit(ctx, likeWriting, func(ctx context.Context, tx *sql.Tx) (changes []feed.Change, err error) {
		err = s.query(ctx, tx, func(rows *sql.Rows) error {
			ids = append(ids, 0)
			return unavailable(rows.Scan(&ids[len(ids)-1]))
		}, "DELETE FROM chatfold_workflows WHERE "+condition+s.engine.leased()+" RETURNING id", args...)
		for _, id := range ids {
			changes = append(changes, feed.Change{Workflow: id, Kind: feed.Deleted})
		}
		return changes, err
	})
	if err != nil {
		return nil, err
	}
	return ids, nil
}
