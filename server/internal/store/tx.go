package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/chatfold/chatfold/server/internal/feed"
)

// Tx reaches the rows of one workflow, in a transaction that holds its lock. One from Unlocked only reads, and each
// of its statements stands alone. The one that a write gives to Encode only reads, and adds packs.
type Tx struct {
	store    *Store
	tx       *sql.Tx // nil if unlocked
	batch    *batch  // of a write
	workflow int64
}

// Unlocked reads a workflow's rows outside any transaction.
func (s *Store) Unlocked(workflow int64) Tx { return Tx{store: s, workflow: workflow} }

// HoldsLock reports whether it is a transaction.
func (t Tx) HoldsLock() bool { return t.tx != nil }

// Lock runs a write of about size bytes that no reader can notice, under the workflow's lock. It announces nothing.
func (s *Store) Lock(ctx context.Context, workflow int64, size int, expected Expected, write func(context.Context, Tx) error) error {
	return s.transact(ctx, size, func(ctx context.Context, tx *sql.Tx) error {
		if err := s.lockExpected(ctx, tx, workflow, expected); err != nil {
			return err
		}
		return write(ctx, Tx{store: s, tx: tx, workflow: workflow})
	})
}

// Rewrite is Lock for a write that takes text out of a workflow for good, in the epoch in which that was read.
func (s *Store) Rewrite(ctx context.Context, workflow, epoch int64, size int, write func(context.Context, Tx) error) error {
	err := s.commit(ctx, size, func(ctx context.Context, tx *sql.Tx) ([]feed.Change, error) {
		if err := s.lockExpected(ctx, tx, workflow, Expected{Epoch: &epoch}); err != nil {
			return nil, err
		}
		changes := []feed.Change{{Workflow: workflow, Kind: feed.Redacted, SummaryBehind: true}, {Workflow: workflow, Kind: feed.Run}}
		return changes, write(ctx, Tx{store: s, tx: tx, workflow: workflow})
	})
	if err == nil {
		s.engine.scrub()
	}
	return err
}

// BeginEpoch makes void all that was read of the workflow so far, and ends a run that is open. That is no activity,
// so retention ignores it.
func (t Tx) BeginEpoch(ctx context.Context) error {
	if _, err := t.store.newHead(ctx, t.tx, t.workflow); err != nil {
		return err
	}
	if err := t.exec(ctx, "UPDATE chatfold_workflows SET epoch = epoch + 1 WHERE id = $1"); err != nil {
		return err
	}
	if err := t.store.run(ctx, t.tx, dropWords(t.workflow, 0)); err != nil {
		return err
	}
	return t.store.abortRun(ctx, t.tx, t.workflow)
}

// recent returns what is remembered of a workflow, which a transaction never goes by.
func (t Tx) recent(ctx context.Context, workflow int64) *recent {
	if t.tx != nil {
		return nil
	}
	return t.store.loadedFor(ctx, workflow)
}

// read has a time limit only outside a transaction, which has its own.
func (t Tx) read(ctx context.Context, limit time.Duration, row func(scanner) error, query string, args ...any) error {
	if t.tx == nil {
		return t.store.read(ctx, limit, row, query, args...)
	}
	return t.store.query(ctx, t.tx, row, query, args...)
}

// exec runs a statement whose $1 is the workflow.
func (t Tx) exec(ctx context.Context, query string, args ...any) error {
	return t.store.exec(ctx, t.tx, query, append([]any{t.workflow}, args...)...)
}
