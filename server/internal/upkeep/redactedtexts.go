package upkeep

import (
	"context"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
)

// readHeader redacts a header, and notes its edit.
func (r *redaction) readHeader(h store.Header) error {
	var inMetadata, inCheckpoint int
	h.Metadata, inMetadata = r.redactor.JSON(h.Metadata)
	h.Checkpoint, inCheckpoint = r.redactor.JSON(h.Checkpoint)
	apply := func(ctx context.Context, tx store.Tx) error { return tx.ReplaceHeaderTexts(ctx, h) }
	return r.note("header\x00"+h.ThreadTS, len(h.Metadata)+len(h.Checkpoint), edit{apply, inMetadata + inCheckpoint})
}

// readTexts redacts the texts of some blobs or pending writes, and notes their edits.
func (r *redaction) readTexts(ctx context.Context, tx store.Tx, batch []store.TextRow) error {
	recipes := make([]text.Recipe, len(batch))
	for i, row := range batch {
		recipes[i] = text.Recipe{Data: row.Data, Row: text.RowName(r.workflow, row)}
	}
	texts, err := r.loader.Texts(ctx, tx, recipes)
	if err != nil {
		return err
	}
	var changed []store.TextRow
	var redacted []text.NewText
	var counts []int
	for i, row := range batch {
		replace := r.pieces.Data
		if row.BlobID != 0 {
			replace = r.pieces.JSON
		}
		outline, count := replace(texts[i])
		if count == 0 {
			delete(r.edits, recipes[i].Row)
			r.sweep.Keep(texts[i])
			continue
		}
		changed, counts = append(changed, row), append(counts, count)
		redacted = append(redacted, text.NewText{Outline: outline, Row: recipes[i].Row})
	}
	if len(changed) == 0 {
		return ctx.Err()
	}
	if err := r.storeTexts(ctx, tx, redacted); err != nil {
		return err
	}
	for i, row := range changed {
		// The old SHA-256 goes too, as guesses at the text could be tried against it.
		row.Data, row.Size, row.SHA256 = redacted[i].Recipe, redacted[i].Outline.Size(), redacted[i].Outline.Digest()
		apply := func(ctx context.Context, tx store.Tx) error { return tx.ReplaceText(ctx, row) }
		if err := r.note(redacted[i].Row, len(row.Data), edit{apply, counts[i]}); err != nil {
			return err
		}
	}
	return nil
}

// storeTexts gives texts their recipes, and has the sweep spare their pieces. To learn those it reads the texts
// back, which also proves that it can before the old ones go.
func (r *redaction) storeTexts(ctx context.Context, tx store.Tx, texts []text.NewText) (err error) {
	if tx.HoldsLock() {
		err = r.packs.Encode(ctx, tx, texts)
	} else {
		err = r.packs.Store(ctx, r.read.Epoch, texts, func(context.Context, store.Tx) error { return nil })
	}
	if err != nil {
		return err
	}
	recipes := make([]text.Recipe, len(texts))
	for i, encoded := range texts {
		recipes[i] = text.Recipe{Data: encoded.Recipe, Row: encoded.Row}
	}
	stored, err := r.loader.Texts(ctx, tx, recipes)
	for _, kept := range stored {
		r.sweep.Keep(kept)
	}
	return err
}

// redactDescription rewrites the workflow's goal, title and metadata.
func (r *redaction) redactDescription(ctx context.Context, tx store.Tx) (replaced int, err error) {
	d, err := tx.Description(ctx)
	if err != nil {
		return 0, err
	}
	rewritten := func(json *string) *string {
		if json == nil || *json == "" {
			return nil
		}
		redacted, count := r.redactor.JSON(*json)
		if count == 0 {
			return nil
		}
		replaced += count
		return &redacted
	}
	if d.Title != nil {
		d.Title = rewritten(new(rawjson.Quote(*d.Title)))
	}
	if d.Title != nil {
		*d.Title = rawjson.Unquote(*d.Title)
	}
	d.Goal, d.Metadata = rewritten(d.Goal), rewritten(d.Metadata)
	return replaced, tx.ReplaceDescription(ctx, d)
}

// redactRun rewrites the latest run's error and interrupts. Drafts that hold the text count once, and go when the
// new epoch ends their run.
func (r *redaction) redactRun(ctx context.Context, tx store.Tx) (replaced int, err error) {
	run, err := tx.LatestRun(ctx)
	if err != nil || run.ID == "" {
		return 0, err
	}
	var inError, inInterrupts int
	run.Error, inError = r.redactor.JSON(run.Error)
	run.Interrupts, inInterrupts = r.redactor.JSON(run.Interrupts)
	if inError+inInterrupts > 0 {
		return inError + inInterrupts, tx.ReplaceRun(ctx, run)
	}
	drafts, err := tx.Drafts(ctx, run.ID)
	if err != nil || !drafts.Contains(r.redactor.Text()) {
		return 0, err
	}
	return 1, nil
}

// redactComments rewrites the comments of the workflow's feedback.
func (r *redaction) redactComments(ctx context.Context, tx store.Tx) (replaced int, err error) {
	all, err := tx.Feedback(ctx)
	for i := 0; i < len(all) && err == nil; i++ {
		var count int
		if all[i].Comment, count = r.redactor.JSON(all[i].Comment); count > 0 {
			replaced, err = replaced+count, tx.ReplaceComment(ctx, all[i])
		}
	}
	return replaced, err
}
