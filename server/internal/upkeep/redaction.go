package upkeep

import (
	"context"
	"errors"
	"fmt"

	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/text/redact"
)

// Redactions takes texts out of workflows. Goroutines may share it.
type Redactions struct {
	store   *store.Store
	texts   *text.Service
	running chan struct{} // admits two, since what a search holds is known only once it is done
}

// NewRedactions returns the service.
func NewRedactions(database *store.Store, texts *text.Service) *Redactions {
	return &Redactions{store: database, texts: texts, running: make(chan struct{}, 2)}
}

// Redact takes a text out of everything that a workflow holds, all or nothing, and counts the replacements. If
// there were any, it raises the epoch and ends a run that is open.
func (s *Redactions) Redact(ctx context.Context, workflow int64, redactor *redact.Redactor) (replaced int, err error) {
	select {
	case s.running <- struct{}{}:
		defer func() { <-s.running }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	const attempts = 5
	for range attempts {
		if err := (Compactor{s.store, s.texts}).Compact(ctx, workflow, func(Converted) {}); err != nil {
			return 0, err
		}
		replaced, err = s.newRedaction(ctx, workflow, redactor).run(ctx)
		// To a redaction, another that commits first can look like any of these.
		if !errors.Is(err, store.ErrRedacted) && !errors.Is(err, text.ErrPacksChanged) && !errors.Is(err, text.ErrDamaged) {
			return replaced, err
		}
	}
	if errors.Is(err, text.ErrDamaged) {
		return 0, err
	}
	return 0, fmt.Errorf("%w: other redactions of the workflow kept coming first", store.ErrUnavailable)
}

// redaction is one attempt. It does the long work without the workflow's lock: it reads every row, stores the
// redacted texts' new pieces, and notes the edits that will switch the rows over. One transaction then does
// the same for what was written meanwhile, applies those edits, and erases the pieces that no row uses any
// longer. Only such pieces can hold the text, or a part of it that a cut has split off.
type redaction struct {
	store    *store.Store
	workflow int64
	redactor *redact.Redactor
	pieces   *redact.Pieces
	loader   *text.Loader
	packs    *text.PackWriter
	sweep    *packSweep

	read       store.Progress  // up to where the rows have been read
	edits      map[string]edit // by the row that each changes
	editMemory *budget.Hold
}

type edit struct {
	apply    func(context.Context, store.Tx) error
	replaced int
}

func (s *Redactions) newRedaction(ctx context.Context, workflow int64, redactor *redact.Redactor) *redaction {
	return &redaction{
		store: s.store, workflow: workflow, redactor: redactor, pieces: redactor.Pieces(),
		edits: map[string]edit{}, editMemory: budget.NewHold(ctx),
		loader: s.texts.UncachedLoader(ctx, workflow), packs: s.texts.RewriteWriter(workflow), sweep: &packSweep{Sweep: text.NewSweep(workflow)},
	}
}

var errNothingToRedact = errors.New("nothing to redact")

func (r *redaction) run(ctx context.Context) (replaced int, err error) {
	defer r.loader.Close()
	defer r.editMemory.Release()
	unlocked := r.store.Unlocked(r.workflow)
	start, err := unlocked.Progress(ctx)
	if err != nil {
		return 0, err
	}
	r.read.Epoch = start.Epoch
	if _, err := r.packs.CatchUp(ctx, unlocked); err != nil {
		return 0, err
	}
	// The second round reads what was written during the first, which leaves the transaction little.
	for range 2 {
		if err := r.readOn(ctx, unlocked); err != nil {
			return 0, err
		}
	}
	const perEdit, forLateWrites = 4 << 10, 64 << 20
	size := perEdit*len(r.edits) + r.sweep.size() + forLateWrites
	err = r.store.Rewrite(ctx, r.workflow, start.Epoch, size, func(ctx context.Context, tx store.Tx) error {
		replaced, err = r.switchOver(ctx, tx)
		return err
	})
	if errors.Is(err, errNothingToRedact) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return replaced, nil
}

func (r *redaction) switchOver(ctx context.Context, tx store.Tx) (replaced int, err error) {
	if err := r.readOn(ctx, tx); err != nil {
		return 0, err
	}
	for _, edit := range r.edits {
		if err := edit.apply(ctx, tx); err != nil {
			return 0, err
		}
		replaced += edit.replaced
	}
	inDescription, err := r.redactDescription(ctx, tx)
	if err != nil {
		return 0, err
	}
	inRun, err := r.redactRun(ctx, tx)
	if err != nil {
		return 0, err
	}
	inComments, err := r.redactComments(ctx, tx)
	if err != nil {
		return 0, err
	}
	replaced += inDescription + inRun + inComments
	lastPack, err := r.packs.CatchUp(ctx, tx)
	if err != nil {
		return 0, err
	}
	// Even if no row holds the text, the pieces of a write that was replaced or refused may.
	erased, err := r.sweep.erase(ctx, tx, lastPack)
	if err != nil {
		return 0, err
	} else if replaced == 0 && !erased {
		return 0, errNothingToRedact
	}
	if replaced == 0 {
		return 0, nil
	}
	return replaced, tx.BeginEpoch(ctx)
}

// readOn reads the rows that were written since it last did.
func (r *redaction) readOn(ctx context.Context, tx store.Tx) error {
	now, err := tx.Progress(ctx)
	if err != nil {
		return err
	} else if now.Epoch != r.read.Epoch {
		return store.ErrRedacted
	}
	if err := tx.HeaderTexts(ctx, r.read, now, r.readHeader); err != nil {
		return err
	}
	all := func(store.TextRow) bool { return true }
	err = text.EachBatch(ctx, tx, r.read, now, all, func(batch []store.TextRow) error { return r.readTexts(ctx, tx, batch) })
	if err != nil {
		return err
	}
	r.read = now
	return r.sweep.look(ctx, tx)
}

// note keeps the edit of a row, of about so many bytes. A row that is read again has been written again, and its
// earlier edit no longer holds.
func (r *redaction) note(row string, size int, change edit) error {
	const perEdit = 512
	delete(r.edits, row)
	if change.replaced == 0 {
		return nil
	}
	r.edits[row] = change
	return r.editMemory.Pile(perEdit + size)
}
