// Package upkeep is the work on stored chats beside reading and writing them: redaction, compaction and retention.
package upkeep

import (
	"context"
	"errors"
	"fmt"

	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
)

// Compactor converts the rows of format 1.
type Compactor struct {
	Store *store.Store
	Texts *text.Service
}

// Converted counts what a compactor has converted.
type Converted struct {
	Rows  int
	Bytes int64 // that those rows took in format 1
}

// Compact converts a workflow's rows of format 1, a few to a transaction. Each keeps its text, id and SHA-256, so
// nothing is announced: no reader, cache or cursor can tell. It may be cut short at any point, and run again.
// Report hears of each transaction.
func (c Compactor) Compact(ctx context.Context, workflow int64, report func(Converted)) error {
	rows := c.Store.Unlocked(workflow)
	now, err := rows.Progress(ctx)
	if err != nil {
		return err
	}
	isFormat1 := func(row store.TextRow) bool { return !text.IsRecipe(row.Data) }
	err = text.EachBatch(ctx, rows, store.Progress{}, now, isFormat1, func(batch []store.TextRow) error {
		for len(batch) > 0 {
			some := batch[:shortLength(batch)]
			if err := c.convert(ctx, workflow, now.Epoch, some); err != nil {
				return err
			}
			done := Converted{Rows: len(some)}
			for _, row := range some {
				done.Bytes += int64(len(row.Data))
			}
			report(done)
			batch = batch[len(some):]
		}
		return nil
	})
	if errors.Is(err, store.ErrRedacted) {
		return nil // a redaction converts all first
	}
	return err
}

// shortLength returns how many rows one short transaction converts. Their old data is overwritten with zeros.
func shortLength(rows []store.TextRow) int {
	const perRow = 2 << 10
	size := 0
	for i, row := range rows {
		size += perRow + len(row.Data)
		if i > 0 && size > 2*text.ShortWrite {
			return i
		}
	}
	return len(rows)
}

func (c Compactor) convert(ctx context.Context, workflow, epoch int64, rows []store.TextRow) error {
	texts := make([]text.NewText, len(rows))
	for i, row := range rows {
		whole, err := text.OfFormat1(row)
		if err != nil {
			return fmt.Errorf("workflow %d: %w", workflow, err)
		}
		cut := text.CutQuoted
		if row.BlobID != 0 {
			cut = text.Cut
		}
		texts[i] = text.NewText{Outline: cut(whole), Row: text.RowName(workflow, row)}
	}
	return c.Texts.Store(ctx, workflow, epoch, texts, func(ctx context.Context, tx store.Tx) (err error) {
		for i := 0; i < len(rows) && err == nil; i++ {
			err = tx.Reencode(ctx, rows[i], texts[i].Encoded())
		}
		return err
	})
}
