package store

import (
	"context"
	"database/sql"
)

// The / 1 picks an index, as the schema explains.
const hasBackwardLink = `SELECT EXISTS (SELECT 1 FROM chatfold_checkpoints
	WHERE workflow_id / 1 = $1 AND parent_ts > thread_ts AND parent_ts >= $2)`

const isOwnAncestor = `
	WITH RECURSIVE ancestors (thread_ts) AS (
		SELECT parent_ts FROM chatfold_checkpoints WHERE workflow_id = $1 AND thread_ts = $2
		UNION
		SELECT (SELECT c.parent_ts FROM chatfold_checkpoints c WHERE c.workflow_id = $1 AND c.thread_ts = ancestors.thread_ts)
		FROM ancestors)
	SELECT EXISTS (SELECT 1 FROM ancestors WHERE thread_ts = $2)`

// refuseCycle returns ErrCycle if a checkpoint that was just stored is its own ancestor. Names usually
// rise from parent to child, and a cycle needs a link that falls from its greatest name. Without such a
// link, the ancestors need no walk.
func (s *Store) refuseCycle(ctx context.Context, tx *sql.Tx, workflow int64, threadTS string) error {
	for _, question := range []string{hasBackwardLink, isOwnAncestor} {
		var yes bool
		if err := s.query(ctx, tx, into(&yes), question, workflow, threadTS); err != nil || !yes {
			return err
		}
	}
	return ErrCycle
}
