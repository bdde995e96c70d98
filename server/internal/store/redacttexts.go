package store

import (
	"context"
	"database/sql"

	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/shared"
)

// readTexts redacts the texts of some blobs or pending writes, and notes their edits.
func (r *redaction) readTexts(ctx context.Context, tx *sql.Tx, batch []textRow) error {
	recipes, size := make([]shared.Recipe, len(batch)), 0
	for i, row := range batch {
		recipes[i], size = shared.Recipe{Data: row.data, Owner: row.owner(r.workflow)}, size+2*row.size
	}
	if err := budget.From(ctx).Take(size); err != nil {
		return err
	}
	defer budget.From(ctx).Give(size)
	texts, err := r.loader.texts(ctx, tx, recipes)
	if err != nil {
		return err
	}
	var changed []textRow
	var redacted []newText
	var counts []int
	for i, row := range batch {
		replace := r.pieces.Data
		if row.blobID != 0 {
			replace = r.pieces.JSON
		}
		outline, count := replace(texts[i])
		if count == 0 {
			delete(r.edits, recipes[i].Owner)
			r.sweep.Keep(texts[i])
			continue
		}
		changed, counts = append(changed, row), append(counts, count)
		redacted = append(redacted, newText{outline: outline, owner: recipes[i].Owner})
	}
	if len(changed) == 0 {
		return ctx.Err()
	}
	if err := r.storeTexts(ctx, tx, redacted); err != nil {
		return err
	}
	for i, row := range changed {
		if err := r.note(ctx, redacted[i].owner, len(redacted[i].recipe), r.editOf(row, redacted[i], counts[i])); err != nil {
			return err
		}
	}
	return nil
}

// storeTexts gives texts their recipes, and has the sweep spare their pieces. To learn those it reads the texts
// back, which also proves that it can before the old ones go.
func (r *redaction) storeTexts(ctx context.Context, tx *sql.Tx, texts []newText) (err error) {
	if tx == nil {
		err = r.packs.storeTexts(ctx, r.read.epoch, texts, func(context.Context, *sql.Tx) error { return nil })
	} else {
		err = r.packs.encode(ctx, tx, texts)
	}
	if err != nil {
		return err
	}
	recipes := make([]shared.Recipe, len(texts))
	for i, text := range texts {
		recipes[i] = shared.Recipe{Data: text.recipe, Owner: text.owner}
	}
	stored, err := r.loader.texts(ctx, tx, recipes)
	for _, text := range stored {
		r.sweep.Keep(text)
	}
	return err
}

func (r *redaction) editOf(row textRow, text newText, replaced int) edit {
	if row.blobID == 0 {
		return edit{
			"UPDATE chatfold_pending_writes SET data = $5 WHERE " + pendingByPlace,
			[]any{r.workflow, row.write.ThreadTS, row.write.Task, row.write.Index, text.recipe}, replaced,
		}
	}
	// The old SHA-256 goes too, as guesses at the text could be tried against it.
	sum := text.outline.Digest()
	return edit{
		"UPDATE chatfold_blobs SET data = $4, inflated_size = $5, sha256 = $6 WHERE " + blobByID,
		[]any{r.workflow, row.channel, row.blobID, text.recipe, text.outline.Size(), sum[:]}, replaced,
	}
}
