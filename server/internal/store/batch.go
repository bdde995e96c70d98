package store

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/feed"
)

// Batch runs work, and then commits all that it wrote to a workflow with its context, in one round trip. That means
// the same as a commit for each write: work reads what it wrote, and what it wrote before it failed is stored too.
//
// Work reads what the node remembers of the workflow. If that turns out to be stale, nothing is stored and work runs
// again, so it must be safe to repeat, and its results hold only once Batch returns. A read that memory cannot answer
// commits the writes before it. A node runs one batch of a workflow at a time, and one inside it is part of it.
func (s *Store) Batch(ctx context.Context, workflow int64, work func(context.Context) error) error {
	if b := batchIn(ctx); b != nil && b.workflow == workflow {
		return work(ctx)
	}
	unlock, err := s.batchLocks.lock(ctx, workflow)
	if err != nil {
		return err
	}
	defer unlock()
	giveBack := budget.From(ctx).Mark()
	for try := 1; ; try++ {
		// Slow work could lose to other nodes for ever, so its third try takes them on one write at a time.
		b := &batch{store: s, workflow: workflow, isRepeat: try > 1, oneByOne: try > 2, done: make(chan struct{})}
		if err := b.run(ctx, work); !errors.Is(b.failure, errStale) || b.oneByOne {
			return err
		}
		giveBack()
	}
}

// InBatch is Batch for work that has a result.
func InBatch[Result any](ctx context.Context, s *Store, workflow int64, work func(context.Context) (Result, error)) (result Result, err error) {
	err = s.Batch(ctx, workflow, func(ctx context.Context) (err error) {
		result, err = work(ctx)
		return err
	})
	return result, err
}

// IfUndone has a function called if what the context's batch has read or written so far turns out not to hold. It is
// for a cache that is not checked against the database.
func IfUndone(ctx context.Context, undo func()) {
	if b := batchIn(ctx); b != nil {
		b.undo = append(b.undo, undo)
	}
}

// batch is one try of a Batch. Goroutines may share it for reads of blobs and packs, between its other calls.
type batch struct {
	store              *Store
	workflow           int64
	isRepeat, oneByOne bool
	done               chan struct{}

	base      *recent // nil until it is needed
	isChecked bool    // base was the database's at some moment of this try
	staged
	undo    []func()
	failure error // of a commit, after which nothing holds
}

// staged is what a batch has yet to commit.
type staged struct {
	now recent // base, with all of this applied

	steps                  []step // but for those that follow from now
	packs, headers, blobs  []any  // the arguments of new rows
	isActivity, hasSummary bool
	changes                []feed.Change
	size                   int
}

func (b *batch) hasWrites() bool {
	return b.hasSummary || len(b.changes) > 0 || len(b.steps) > 0
}

type batchKey struct{}

// batchIn returns nil outside a batch, and once that is over.
func batchIn(ctx context.Context) *batch {
	b, _ := ctx.Value(batchKey{}).(*batch)
	if b == nil {
		return nil
	}
	select {
	case <-b.done:
		return nil
	default:
		return b
	}
}

// outsideBatch is for a read that the staged writes cannot change, so that they need not be committed first.
func outsideBatch(ctx context.Context) context.Context {
	return context.WithValue(ctx, batchKey{}, nil)
}

func (b *batch) run(ctx context.Context, work func(context.Context) error) error {
	defer close(b.done)
	err := work(context.WithValue(ctx, batchKey{}, b))
	return cmp.Or(b.settle(ctx), err)
}

// load makes sure that the batch knows its workflow.
func (b *batch) load(ctx context.Context) error {
	if b.failure != nil || b.base != nil {
		return b.failure
	}
	if known, found := b.store.recent.Peek(b.workflow); found && !b.isRepeat {
		b.base, b.now = known, *known
		return nil
	}
	fresh, err := b.store.readRecent(ctx, b.workflow)
	if err == nil {
		b.base, b.now, b.isChecked = &fresh, fresh, true
		b.store.remember(fresh)
	}
	return err
}

// check finds out whether what the batch has read from memory is true.
func (b *batch) check(ctx context.Context) error {
	if b.failure != nil || b.base == nil || b.isChecked {
		return b.failure
	}
	stored, err := b.store.readVersion(ctx, b.workflow)
	if err == nil && !stored.isAt(b.base) {
		err = errStale
	}
	b.isChecked = true
	return b.fail(err)
}

func (b *batch) fail(err error) error {
	if b.failure = err; err != nil {
		b.store.recent.Remove(b.workflow)
		for _, undo := range slices.Backward(b.undo) {
			undo()
		}
		b.undo = nil
	}
	return err
}

// settle leaves nothing staged, and nothing unchecked.
func (b *batch) settle(ctx context.Context) error {
	if b.failure != nil || !b.hasWrites() {
		return b.check(ctx)
	}
	b.now.version = rand.Int64()
	if err := b.store.commitSteps(ctx, b.size, b.allSteps()); err != nil {
		return b.fail(err)
	}
	committed, changes := b.now, b.changes
	b.store.remember(committed)
	b.base, b.staged, b.isChecked, b.undo = &committed, staged{now: committed}, true, nil
	for _, change := range changes {
		b.store.feed.Announce(change)
	}
	return nil
}

// advanceWorkflow comes first in a commit, since the lock on the workflow's row is what serializes writes. If the row
// is gone, so are those that the later steps would change, and foreign keys refuse new ones.
var advanceWorkflow = `
	UPDATE chatfold_workflows SET version = $5, revision = $6, stamp = $7, last_blob_id = $8, last_pending = $9,
		updated_at = CASE WHEN $10 THEN $11 ELSE updated_at END
	WHERE id = $1 AND ` + orAbort("version = $2 AND stamp = $3 AND last_blob_id = $4") + " RETURNING true"

func (b *batch) allSteps() []step {
	base, now := b.base, &b.now
	steps := slices.Concat(
		[]step{newGuard(advanceWorkflow, now.ID, base.version, base.Head.Nonce, base.lastBlobID,
			now.version, now.Head.Revision, now.Head.Nonce, now.lastBlobID, now.lastPending, b.isActivity, time.Now().UnixMicro())},
		insertSteps(insertPacks, "", packColumns, b.packs),
		insertSteps(insertHeaders, "", headerRowColumns, b.headers),
		insertSteps(insertBlobs, "", blobRowColumns, b.blobs),
		b.steps, markLong(now.ID, base.Head.Revision, now.Head.Revision))
	if b.hasSummary {
		steps = append(steps, now.summary.put("$12", now.ID))
	}
	if now.run != base.run {
		steps = append(steps, putRun(now.ID, now.run))
	}
	return steps
}

// stage runs one write in the context's batch, or in one of its own. A write that fails stages nothing.
func (s *Store) stage(ctx context.Context, workflow int64, write func(context.Context, *batch) error) error {
	return s.Batch(ctx, workflow, func(ctx context.Context) error {
		b := batchIn(ctx)
		for deadline := time.Now().Add(WriteTimeout); ; time.Sleep(rand.N(2 * time.Millisecond)) {
			err := b.try(ctx, write)
			if !b.oneByOne {
				return err
			}
			err = cmp.Or(b.settle(ctx), err)
			if b.base = nil; !errors.Is(b.failure, errStale) || time.Now().After(deadline) {
				return err
			}
			b.failure, b.staged = nil, staged{}
		}
	})
}

func (b *batch) try(ctx context.Context, write func(context.Context, *batch) error) error {
	if err := b.load(ctx); err != nil {
		return err
	}
	base, before := b.base, b.staged
	err := write(ctx, b)
	if err != nil && b.base == base {
		b.staged = before
	} else if err != nil {
		b.staged = staged{now: *b.base} // it has committed the writes before it
	}
	return err
}

// beforeRead commits what the context's batch has staged, so that the database can answer for it.
func beforeRead(ctx context.Context) error {
	if seen, _ := ctx.Value(batchKey{}).(*snapshot); seen != nil {
		seen.isOver.Store(true)
	}
	if b := batchIn(ctx); b != nil && b.hasWrites() {
		return b.settle(ctx)
	}
	return nil
}

// beforeTransaction ends the part of a batch that comes before a transaction of the other kind.
func beforeTransaction(ctx context.Context) error {
	b := batchIn(ctx)
	if b == nil {
		return nil
	}
	err := b.settle(ctx)
	b.base = nil
	return err
}
