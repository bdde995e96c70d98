package store

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"

	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/redact"
	"github.com/chatfold/chatfold/server/internal/shared"
)

// Redact takes a text out of everything that a workflow holds, all or nothing, and counts the replacements. If
// there were any, it raises the epoch and ends a run that is open.
func (s *Store) Redact(ctx context.Context, workflow int64, redactor *redact.Redactor) (replaced int, err error) {
	select {
	case s.redacting <- struct{}{}:
		defer func() { <-s.redacting }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	const attempts = 5
	for range attempts {
		if err := s.Compact(ctx, workflow, func(Compaction) {}); err != nil {
			return 0, err
		}
		replaced, err = s.newRedaction(ctx, workflow, redactor).run(ctx)
		// To a redaction, another that commits first can look like any of these.
		if !errors.Is(err, ErrRedacted) && !errors.Is(err, errPacksChanged) && !errors.Is(err, shared.ErrDamaged) {
			return replaced, err
		}
	}
	if errors.Is(err, shared.ErrDamaged) {
		return 0, err
	}
	return 0, unavailable(errors.New("other redactions of the workflow kept coming first"))
}

// redaction is one attempt. It does the long work without the workflow's lock: it reads every row, stores the
// redacted texts' new pieces, and notes the statements that will switch the rows over. One transaction then does
// the same for what was written meanwhile, runs those statements, and erases the pieces that no row uses any
// longer. Only such pieces can hold the text, or a part of it that a cut has split off.
type redaction struct {
	store    *Store
	workflow int64
	redactor *redact.Redactor
	pieces   *redact.Pieces
	loader   *Loader
	packs    *packWriter
	sweep    *packSweep

	read  progress        // up to where the rows have been read
	edits map[string]edit // by the row that each changes
	taken int             // from the budget, for the edits
}

type edit struct {
	statement string
	args      []any
	replaced  int
}

func (s *Store) newRedaction(ctx context.Context, workflow int64, redactor *redact.Redactor) *redaction {
	r := &redaction{
		store: s, workflow: workflow, redactor: redactor, pieces: redactor.Pieces(), edits: map[string]edit{},
		loader: s.Loader(ctx, workflow), packs: s.newPackWriter(workflow), sweep: s.newPackSweep(workflow),
	}
	r.packs.keepsRecipes = true
	r.loader.recent = nil // it must find damage, and leave no old text in memory
	return r
}

var errNothingToRedact = errors.New("nothing to redact")

func (r *redaction) run(ctx context.Context) (replaced int, err error) {
	defer r.loader.Close()
	defer func() { budget.From(ctx).Give(r.taken) }()
	start, err := r.store.progressOf(ctx, nil, r.workflow)
	if err != nil {
		return 0, err
	}
	r.read.epoch = start.epoch
	if err := r.packs.catchUp(ctx, nil); err != nil {
		return 0, err
	}
	// The second round reads what was written during the first, which leaves the transaction little.
	for range 2 {
		if err := r.readOn(ctx, nil); err != nil {
			return 0, err
		}
	}
	const perEdit, forLateWrites = 4 << 10, 64 << 20
	size := perEdit*len(r.edits) + r.sweep.size() + forLateWrites
	err = r.store.commit(ctx, size, func(ctx context.Context, tx *sql.Tx) ([]feed.Change, error) {
		replaced, err = r.switchOver(ctx, tx)
		return []feed.Change{
			{Workflow: r.workflow, Kind: feed.Redacted, SummaryBehind: true}, {Workflow: r.workflow, Kind: feed.Run},
		}, err
	})
	if errors.Is(err, errNothingToRedact) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	r.store.engine.scrub()
	return replaced, nil
}

func (r *redaction) switchOver(ctx context.Context, tx *sql.Tx) (replaced int, err error) {
	s := r.store
	if err := s.lockExpected(ctx, tx, r.workflow, Expected{Epoch: &r.read.epoch}); err != nil {
		return 0, err
	}
	if err := r.readOn(ctx, tx); err != nil {
		return 0, err
	}
	for _, edit := range r.edits {
		if err := s.exec(ctx, tx, edit.statement, edit.args...); err != nil {
			return 0, err
		}
		replaced += edit.replaced
	}
	inDescription, err := s.redactDescription(ctx, tx, r.workflow, r.redactor.JSON)
	if err != nil {
		return 0, err
	}
	inRun, err := s.redactRun(ctx, tx, r.workflow, r.redactor.Text(), r.redactor.JSON)
	if err != nil {
		return 0, err
	}
	replaced += inDescription + inRun
	if err := r.packs.catchUp(ctx, tx); err != nil {
		return 0, err
	}
	// Even if no row holds the text, the pieces of a write that was replaced or refused may.
	erased, err := r.sweep.erase(ctx, tx, r.packs.catalog.Last())
	if err != nil {
		return 0, err
	} else if replaced == 0 && !erased {
		return 0, errNothingToRedact
	}
	// The sweep did not spare the saved history's pieces.
	if err := s.exec(ctx, tx, "DELETE FROM chatfold_saved_histories WHERE workflow_id = $1", r.workflow); err != nil || replaced == 0 {
		return 0, err
	}
	return replaced, s.beginEpoch(ctx, tx, r.workflow)
}

// beginEpoch makes void all that was read of a workflow so far. That is no activity, so retention ignores it.
func (s *Store) beginEpoch(ctx context.Context, tx *sql.Tx, workflow int64) error {
	err := s.exec(ctx, tx, "UPDATE chatfold_workflows SET revision = revision + 1, stamp = $2, epoch = epoch + 1 WHERE id = $1",
		workflow, rand.Int64())
	if err != nil {
		return err
	}
	return s.abortRun(ctx, tx, workflow)
}

// readOn reads the rows that were written since it last did, in a transaction or outside any.
func (r *redaction) readOn(ctx context.Context, tx *sql.Tx) error {
	now, err := r.store.progressOf(ctx, tx, r.workflow)
	if err != nil {
		return err
	} else if now.epoch != r.read.epoch {
		return ErrRedacted
	}
	if err := r.readHeaders(ctx, tx, now); err != nil {
		return err
	}
	listed, err := r.store.listRows(ctx, tx, r.workflow, r.read, now)
	if err != nil {
		return err
	}
	err = r.store.eachBatch(ctx, tx, r.workflow, listed, func(batch []textRow) error { return r.readTexts(ctx, tx, batch) })
	if err != nil {
		return err
	}
	r.read = now
	return r.sweep.look(ctx, tx)
}

func (r *redaction) readHeaders(ctx context.Context, tx *sql.Tx, until progress) error {
	return r.store.readIn(ctx, tx, bulkTimeout, func(rows *sql.Rows) error {
		var threadTS, metadata string
		var stored sql.RawBytes
		if err := rows.Scan(&threadTS, &metadata, &stored); err != nil {
			return unavailable(err)
		}
		checkpoint, err := shared.Lengthen(stored)
		if err != nil {
			return err
		}
		metadata, inMetadata := r.redactor.JSON(metadata)
		checkpoint, inCheckpoint := r.redactor.JSON(checkpoint)
		return r.note(ctx, "header\x00"+threadTS, len(metadata)+len(checkpoint), edit{
			"UPDATE chatfold_checkpoints SET metadata = $3, checkpoint = $4 WHERE workflow_id = $1 AND thread_ts = $2",
			[]any{r.workflow, threadTS, []byte(metadata), []byte(checkpoint)}, inMetadata + inCheckpoint,
		})
	}, "SELECT thread_ts, metadata, checkpoint FROM chatfold_checkpoints WHERE workflow_id + 0 = $1 AND revision > $2 AND revision <= $3",
		r.workflow, r.read.revision, until.revision)
}

// note keeps the edit of a row, of about so many bytes. A row that is read again has been written again, and its
// earlier edit no longer holds.
func (r *redaction) note(ctx context.Context, row string, size int, change edit) error {
	const perEdit = 512
	delete(r.edits, row)
	if change.replaced == 0 {
		return nil
	}
	if err := budget.From(ctx).Pile(perEdit+size, r.taken); err != nil {
		return err
	}
	r.edits[row], r.taken = change, r.taken+perEdit+size
	return nil
}
