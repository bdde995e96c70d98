package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/shared"
)

// Compaction counts what Compact has converted.
type Compaction struct {
	Rows  int
	Bytes int64 // that those rows took in format 1
}

// WorkflowsAfter returns some ids above one, rising.
func (s *Store) WorkflowsAfter(ctx context.Context, id int64, limit int) (ids []int64, err error) {
	err = s.read(ctx, quickTimeout, func(rows *sql.Rows) error {
		ids = append(ids, 0)
		return unavailable(rows.Scan(&ids[len(ids)-1]))
	}, "SELECT id FROM chatfold_workflows WHERE id > $1 ORDER BY id LIMIT $2", id, limit)
	return ids, err
}

// CountWorkflows counts all workflows.
func (s *Store) CountWorkflows(ctx context.Context) (count int, err error) {
	err = s.read(ctx, bulkTimeout, into(&count), "SELECT count(*) FROM chatfold_workflows")
	return count, err
}

// Compact converts a workflow's rows of format 1, a few to a transaction. Each keeps its text, id and SHA-256, so
// nothing is announced: no reader, cache or cursor can tell. It may be cut short at any point, and run again.
// Report hears of each transaction.
func (s *Store) Compact(ctx context.Context, workflow int64, report func(Compaction)) error {
	now, err := s.progressOf(ctx, nil, workflow)
	if err != nil {
		return err
	}
	listed, err := s.listRows(ctx, nil, workflow, progress{}, now)
	if err != nil {
		return err
	}
	err = s.eachBatch(ctx, nil, workflow, listed, func(batch []textRow) error {
		batch = slices.DeleteFunc(slices.Clone(batch), textRow.isRecipe)
		for len(batch) > 0 {
			some := batch[:shortLength(batch)]
			if err := s.convert(ctx, workflow, now.epoch, some); err != nil {
				return err
			}
			done := Compaction{Rows: len(some)}
			for _, row := range some {
				done.Bytes += int64(len(row.data))
			}
			report(done)
			batch = batch[len(some):]
		}
		return nil
	})
	if errors.Is(err, ErrRedacted) {
		return nil // a redaction converts all first
	}
	return err
}

// shortLength returns how many rows one short transaction converts. Their old data is overwritten with zeros.
func shortLength(rows []textRow) int {
	const perRow = 2 << 10
	size := 0
	for i, row := range rows {
		size += perRow + len(row.data)
		if i > 0 && size > 2*shortWrite {
			return i
		}
	}
	return len(rows)
}

func (s *Store) convert(ctx context.Context, workflow, epoch int64, rows []textRow) error {
	size := 0
	for _, row := range rows {
		size += 2 * (row.size + len(row.data))
	}
	if err := budget.From(ctx).Wait(ctx, size); err != nil {
		return err
	}
	defer budget.From(ctx).Give(size)
	texts := make([]newText, len(rows))
	for i, row := range rows {
		text, err := row.textOfFormat1()
		if err != nil {
			return fmt.Errorf("workflow %d: %w", workflow, err)
		}
		texts[i] = newText{outline: row.cut(text), owner: row.owner(workflow)}
	}
	packs, release, err := s.packWriterFor(ctx, workflow, outlinesOf(texts))
	if err != nil {
		return err
	}
	defer release()
	return packs.storeTexts(ctx, epoch, texts, func(ctx context.Context, tx *sql.Tx) (err error) {
		// Each statement checks that the row still has the text that was read.
		for i := 0; i < len(rows) && err == nil; i++ {
			row, text := rows[i], texts[i]
			if row.blobID != 0 {
				err = s.exec(ctx, tx, "UPDATE chatfold_blobs SET data = $4, stored_size = $5 WHERE "+blobByID+" AND sha256 = $6",
					workflow, row.channel, row.blobID, text.recipe, text.storedSize(), row.sha256[:])
			} else {
				err = s.exec(ctx, tx, "UPDATE chatfold_pending_writes SET data = $5 WHERE "+pendingByPlace+" AND data = $6",
					workflow, row.write.ThreadTS, row.write.Task, row.write.Index, text.recipe, row.data)
			}
		}
		return err
	})
}

const (
	blobByID       = "workflow_id = $1 AND channel = $2 AND id = $3"
	pendingByPlace = "workflow_id = $1 AND thread_ts = $2 AND task = $3 AND idx = $4"
)

// textOfFormat1 checks what it can, since a recipe would seal the damage in.
func (r textRow) textOfFormat1() (string, error) {
	if r.blobID == 0 {
		if (pendingRow{data: r.data}).isRecipe() {
			return "", fmt.Errorf("a pending write: %w", shared.ErrDamaged)
		}
		return string(r.data), nil
	}
	text, err := inflate.Exact(r.data, r.size)
	if err != nil || sha256.Sum256(r.data) != r.sha256 {
		return "", fmt.Errorf("blob %d: %w", r.blobID, shared.ErrDamaged)
	}
	return text, nil
}
