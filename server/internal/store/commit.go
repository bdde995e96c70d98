package store

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"time"

	"github.com/chatfold/chatfold/server/internal/feed"
)

// commit is the one way in for whatever a reader could notice: it runs a write of about size bytes,
// and announces the changes that the write returns. When it returns nil, they are durable.
func (s *Store) commit(ctx context.Context, size int, write func(context.Context, *sql.Tx) ([]feed.Change, error)) error {
	var changes []feed.Change
	// A caller that leaves must not cut a commit short, or nobody would hear of a write that was made.
	err := s.transact(context.WithoutCancel(ctx), size, func(ctx context.Context, tx *sql.Tx) (err error) {
		changes, err = write(ctx, tx)
		return err
	})
	if err != nil {
		return err
	}
	for _, change := range changes {
		s.feed.Announce(change)
	}
	return nil
}

// commitOne is commit for a write that makes one change, known beforehand.
func (s *Store) commitOne(ctx context.Context, size int, change feed.Change, write func(context.Context, *sql.Tx) error) error {
	return s.commit(ctx, size, func(ctx context.Context, tx *sql.Tx) ([]feed.Change, error) {
		return []feed.Change{change}, write(ctx, tx)
	})
}

// advance gives a workflow a new head, and reserves ids for so many blobs. It comes first in a write,
// since the lock on the workflow's row is what serializes writes.
func (s *Store) advance(ctx context.Context, tx *sql.Tx, workflow int64, blobs int) (head Head, lastBlobID int64, err error) {
	head.Nonce = rand.Int64()
	err = s.query(ctx, tx, into(&head.Revision, &head.Epoch, &lastBlobID), `
		UPDATE chatfold_workflows SET revision = revision + 1, stamp = $2, updated_at = $3, last_blob_id = last_blob_id + $4
		WHERE id = $1`+s.engine.leased()+` RETURNING revision, epoch, last_blob_id`, workflow, head.Nonce, time.Now().UnixMicro(), blobs)
	if err == nil && head.Revision == 0 {
		err = ErrNotFound
	}
	return head, lastBlobID, err
}

// transact runs a write of about size bytes, and announces nothing. It is for what only a cache holds.
func (s *Store) transact(ctx context.Context, size int, write func(context.Context, *sql.Tx) error) error {
	const slowestDisk = 1 << 20 // bytes a second
	ctx, cancel := context.WithTimeout(ctx, WriteTimeout+time.Duration(size/slowestDisk)*time.Second)
	defer cancel()
	// The time that size buys is for the work, not for waiting on a database that does not answer.
	unanswered := time.AfterFunc(WriteTimeout, cancel)
	tx, err := s.writer.BeginTx(ctx, &sql.TxOptions{Isolation: s.engine.isolation()})
	if !unanswered.Stop() {
		err = context.DeadlineExceeded // and ctx's end rolls back what may have begun
	}
	if err != nil {
		return unavailable(err)
	}
	defer func() { _ = tx.Rollback() }()
	if err := write(ctx, tx); err != nil {
		return err
	}
	return unavailable(tx.Commit())
}
