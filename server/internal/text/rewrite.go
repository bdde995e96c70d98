package text

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/server/internal/store"
)

// RowName names a row in the seal of its recipe.
func RowName(workflow int64, row store.TextRow) string {
	if row.BlobID != 0 {
		return blobRowName(workflow, row.BlobID)
	}
	return pendingRowName(workflow, row.Write)
}

func sizesOf(row store.TextRow) (stored, text int) { return row.StoredSize, row.Size }

// EachBatch passes on the rows that may have been written between two moments, with their data and sizes, in batches
// that fit in memory as text too. It passes over those that wanted refuses. Each batch counts against the context's
// share, with a changed copy, until the call returns.
func EachBatch(ctx context.Context, tx store.Tx, since, until store.Progress, wanted func(store.TextRow) bool, each func([]store.TextRow) error) error {
	listed, err := tx.TextRows(ctx, since, until)
	if err != nil {
		return err
	}
	return inBatches(ctx, tx, listed, wanted, func(batch []store.TextRow) error { return withMemory(ctx, tx, batch, each) })
}

func inBatches(ctx context.Context, tx store.Tx, listed []store.TextRow, wanted func(store.TextRow) bool, each func([]store.TextRow) error) (err error) {
	for len(listed) > 0 && err == nil {
		var loaded, batch []store.TextRow
		if loaded, err = tx.WithData(ctx, listed[:BatchLength(listed, sizesOf)]); err != nil {
			return err
		}
		listed = listed[len(loaded):]
		for _, row := range loaded {
			if row.BlobID == 0 && IsRecipe(row.Data) {
				row.Size = SizeOf(row.Data)
			}
			if wanted(row) {
				batch = append(batch, row)
			}
		}
		for len(batch) > 0 && err == nil {
			length := BatchLength(batch, sizesOf)
			err = each(batch[:length])
			batch = batch[length:]
		}
	}
	return err
}

func withMemory(ctx context.Context, tx store.Tx, batch []store.TextRow, use func([]store.TextRow) error) error {
	held := newMemory(ctx)
	defer held.Release()
	if err := held.holdBatch(ctx, tx, batch); err != nil {
		return err
	}
	return use(batch)
}

// OfFormat1 returns the text of a row that is no recipe. It checks what it can, since a recipe would seal the damage in.
func OfFormat1(row store.TextRow) (string, error) {
	if row.BlobID == 0 {
		quoted := string(row.Data)
		if !strings.HasPrefix(quoted, `"`) {
			return "", fmt.Errorf("a pending write: %w", ErrDamaged)
		}
		return quoted, nil
	}
	whole, err := inflate.Exact(row.Data, row.Size)
	if err != nil || sha256.Sum256(row.Data) != row.SHA256 {
		return "", fmt.Errorf("blob %d: %w", row.BlobID, ErrDamaged)
	}
	return whole, nil
}
