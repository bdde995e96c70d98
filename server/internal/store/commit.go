package store

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"time"

	"github.com/chatfold/chatfold/server/internal/feed"
)

// commit is for the rare writes that must read under a lock, which a batch cannot: it runs one of about size bytes,
// and announces the changes that it returns. When commit returns nil, they are durable.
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

// newHead gives a locked workflow a head that is no write's.
func (s *Store) newHead(ctx context.Context, tx *sql.Tx, workflow int64) (revision int64, err error) {
	err = s.query(ctx, tx, into(&revision), "UPDATE chatfold_workflows SET revision = revision + 1, stamp = $2 WHERE id = $1 RETURNING revision",
		workflow, rand.Int64())
	if err != nil {
		return 0, err
	}
	return revision, s.run(ctx, tx, markLong(workflow, revision-1, revision)...)
}

func timeToWrite(size int) time.Duration {
	const slowestDisk = 1 << 20 // bytes a second
	return WriteTimeout + time.Duration(size/slowestDisk)*time.Second
}

// transact is commit for a write that no reader can notice.
func (s *Store) transact(ctx context.Context, size int, write func(context.Context, *sql.Tx) error) error {
	if err := beforeTransaction(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(outsideBatch(ctx), timeToWrite(size))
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
	if err := (serialPipeline{s.writer, tx}).send(ctx, s.engine.leased()...); err != nil {
		return err
	}
	if err := write(ctx, tx); err != nil {
		return err
	}
	return unavailable(tx.Commit())
}
