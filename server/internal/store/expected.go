package store

import (
	"context"
	"database/sql"

	"github.com/chatfold/chatfold/server/internal/refusal"
)

// ErrRedacted means that a write was built on text that has been redacted since.
var ErrRedacted = refusal.Conflict("redacted", "the workflow was redacted since this epoch; read its state anew")

// Expected is what a writer takes to be true of a workflow. The zero value expects nothing.
type Expected struct {
	Epoch *int64
	Run   string // the id of the latest run, which nobody has ended
	// MostRows, unless it is 0, bounds the checkpoint writes and the blobs that it has had with this write. It
	// bounds the pending writes apart from those.
	MostRows int
}

// checkExpected runs in the write's transaction, once that holds the workflow's lock and knows its epoch.
func (s *Store) checkExpected(ctx context.Context, tx *sql.Tx, workflow, epoch int64, expected Expected) error {
	if expected.Epoch != nil && *expected.Epoch != epoch {
		return ErrRedacted
	}
	return s.checkRun(ctx, tx, workflow, expected.Run)
}

// lockExpected takes a workflow's lock for work that is no activity of the chat, and leaves its row as it is.
func (s *Store) lockExpected(ctx context.Context, tx *sql.Tx, workflow int64, expected Expected) error {
	epoch := int64(-1)
	err := s.query(ctx, tx, into(&epoch),
		"UPDATE chatfold_workflows SET epoch = epoch WHERE id = $1"+s.engine.leased()+" RETURNING epoch", workflow)
	if err != nil {
		return err
	} else if epoch < 0 {
		return ErrNotFound
	}
	return s.checkExpected(ctx, tx, workflow, epoch, expected)
}
