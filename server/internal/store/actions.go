package store

import (
	"context"
	"database/sql"
)

// MaxDoneActions is how many of its latest actions without a run a workflow remembers. An export has none of them,
// since an action names its workflow by an id that a copy does not have.
const MaxDoneActions = 1000

// Action is the digest of a user's action, which is done only once, so that a late resend undoes nothing newer. A write
// that is no action has the empty one.
type Action string

// annotateOnce is annotate, unless the action has been done.
func (s *Store) annotateOnce(ctx context.Context, workflow int64, action Action, write func(context.Context, Tx) error) error {
	return s.annotate(ctx, workflow, func(ctx context.Context, tx *sql.Tx) error {
		t := Tx{store: s, tx: tx, workflow: workflow}
		if isNew, err := t.noteAction(ctx, action); err != nil || !isNew {
			return err
		}
		return write(ctx, t)
	})
}

// noteAction needs the workflow's lock.
func (t Tx) noteAction(ctx context.Context, action Action) (isNew bool, err error) {
	if action == "" {
		return true, nil
	}
	var last, done int64
	err = t.read(ctx, quickTimeout, into(&last, &done), `SELECT coalesce(max(number), 0), count(*) FILTER (WHERE digest = $2)
		FROM chatfold_done_actions WHERE workflow_id = $1`, t.workflow, string(action))
	if err != nil || done > 0 {
		return false, err
	}
	if last >= MaxDoneActions {
		if err := t.exec(ctx, "DELETE FROM chatfold_done_actions WHERE workflow_id = $1 AND number <= $2", last+1-MaxDoneActions); err != nil {
			return false, err
		}
	}
	return true, t.exec(ctx, "INSERT INTO chatfold_done_actions (workflow_id, number, digest) VALUES ($1, $2, $3)", last+1, string(action))
}
