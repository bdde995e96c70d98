package text

import (
	"context"

	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/store"
)

// memory is what one reader of texts has taken from its context's share. Packs and rows count as they arrive from the
// database, and a joined text for as long as it is in use.
type memory struct{ *budget.Hold }

func newMemory(ctx context.Context) memory { return memory{budget.NewHold(ctx)} }

// holdPendingRow counts one of a page's rows, which must all fit at once.
func (m memory) holdPendingRow(row pendingRow) error {
	const perRow = 320
	return m.Pile(perRow + len(row.data) + len(row.ThreadTS) + len(row.Task) + len(row.Channel) + len(row.WriteType))
}

// holdJoined counts a pending write's text, since a short row may stand for many megabytes.
func (m memory) holdJoined(ctx context.Context, size int) error {
	const copies, worthCounting = 3, 64 << 10 // joined, quoted, and in a reply
	if copies*size <= worthCounting {
		return nil
	}
	return m.Wait(ctx, copies*size)
}

// holdBatch counts some rows with their texts, and a changed copy. Under the lock it does not wait, or other writes would too.
func (m memory) holdBatch(ctx context.Context, tx store.Tx, batch []store.TextRow) error {
	size := 0
	for _, row := range batch {
		size += 2 * (row.Size + len(row.Data))
	}
	if tx.HoldsLock() {
		return m.Take(size)
	}
	return m.Wait(ctx, size)
}
