package store

import (
	"cmp"
	"context"
	"database/sql"
	"math/rand/v2"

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

func (e Expected) check(epoch int64, latest Run) error {
	switch {
	case e.Epoch != nil && *e.Epoch != epoch:
		return ErrRedacted
	case e.Run != "" && (e.Run != latest.ID || !latest.State.Open()):
		return errRunEnded
	}
	return nil
}

// lockExpected takes a workflow's lock for work that is no activity of the chat. With the new version, no node goes
// on from what it remembers.
func (s *Store) lockExpected(ctx context.Context, tx *sql.Tx, workflow int64, expected Expected) (err error) {
	defer s.recent.Remove(workflow)
	epoch := int64(-1)
	err = s.query(ctx, tx, into(&epoch), "UPDATE chatfold_workflows SET version = $2 WHERE id = $1 RETURNING epoch", workflow, rand.Int64())
	if err != nil {
		return err
	} else if epoch < 0 {
		return ErrNotFound
	}
	var latest Run
	if expected.Run != "" {
		latest, err = s.latestRun(ctx, tx, workflow)
	}
	return cmp.Or(err, expected.check(epoch, latest))
}
