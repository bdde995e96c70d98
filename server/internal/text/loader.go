package text

import (
	"context"
	"errors"
	"fmt"

	"github.com/chatfold/chatfold/server/internal/store"
)

// The limits of what is loaded at once, unless one row alone passes them.
const (
	batchStored = 8 << 20  // bytes of rows, and of the text that they added
	batchText   = 64 << 20 // bytes that they stand for
)

// BatchLength returns how many of some rows to load together, given each one's stored size and size as text.
func BatchLength[Row any](rows []Row, sizes func(Row) (stored, text int)) int {
	const perRow = 512
	allStored, allText := 0, 0
	for i, row := range rows {
		stored, text := sizes(row)
		allStored, allText = allStored+stored+perRow, allText+text
		if i > 0 && (allStored > batchStored || allText > batchText) {
			return i
		}
	}
	return len(rows)
}

// Loader reads the text of one workflow, batch by batch. It keeps the packs that it has loaded for the batches
// that follow, and counts them against the context's share of the budget until Close. It holds no connection
// between calls, and has one user at a time.
type Loader struct {
	store    *store.Store
	workflow int64
	recent   *recentPacks
	reader   *Reader // nil until the first text
	memory   memory  // for the reader

	// Texts that need more packs than a loader keeps, as the snapshots of a large state do, would load them anew for
	// each batch. So it notes what the first batch after a drop has loaded again, and then keeps twice that.
	lastPack int64 // the highest id so far
	reloaded int
}

// Loader returns a loader, which must be closed.
func (s *Service) Loader(ctx context.Context, workflow int64) *Loader {
	return &Loader{store: s.store, workflow: workflow, recent: s.recentPacks, memory: newMemory(ctx)}
}

// UncachedLoader is Loader for a reader that must find damage, and leave no text in memory.
func (s *Service) UncachedLoader(ctx context.Context, workflow int64) *Loader {
	return &Loader{store: s.store, workflow: workflow, memory: newMemory(ctx)}
}

// Close lets go of the packs. Texts that were loaded stay valid.
func (l *Loader) Close() {
	l.recent.keep(l.workflow, l.reader)
	l.dropPacks()
}

func (l *Loader) dropPacks() {
	l.memory.Release()
	l.reader = nil
}

// Texts loads and checks the texts of some recipes.
func (l *Loader) Texts(ctx context.Context, tx store.Tx, recipes []Recipe) ([]Text, error) {
	if len(recipes) == 0 {
		return nil, nil
	}
	largest := 0
	for _, recipe := range recipes {
		largest = max(largest, SizeOf(recipe.Data))
	}
	isRecent := false
	if l.reader == nil {
		l.reader = l.recent.take(l.workflow)
		isRecent = l.reader != nil
	}
	texts, err := l.read(ctx, tx, recipes, max(batchText/2, 2*largest, 2*l.reloaded))
	if isRecent && errors.Is(err, ErrDamaged) {
		texts, err = l.read(ctx, tx, recipes, 0)
	}
	return texts, err
}

// read goes on with the packs that the loader has, unless they weigh more than a limit.
func (l *Loader) read(ctx context.Context, tx store.Tx, recipes []Recipe, limit int) ([]Text, error) {
	lastDropped := int64(0)
	if l.reader == nil || l.reader.Weight() > limit {
		l.dropPacks()
		l.reader, l.reloaded, lastDropped = new(Reader), 0, l.lastPack
	}
	texts, err := l.reader.Read(recipes, func(ids []int64, each func(int64, []byte) error) error {
		return l.fetch(ctx, tx, ids, lastDropped, each)
	})
	if err != nil {
		l.dropPacks()
		return nil, fmt.Errorf("workflow %d: %w", l.workflow, err)
	}
	return texts, nil
}

func (l *Loader) fetch(ctx context.Context, tx store.Tx, ids []int64, lastDropped int64, each func(int64, []byte) error) error {
	var spans []store.Span
	for _, id := range ids {
		if last := len(spans) - 1; last >= 0 && spans[last].Last == id-1 {
			spans[last].Last = id
		} else {
			spans = append(spans, store.Span{Workflow: l.workflow, First: id, Last: id})
		}
	}
	return tx.Packs(ctx, spans, func(_, id int64, data []byte) error {
		before := l.reader.Weight()
		if err := each(id, data); err != nil {
			return err
		}
		if l.lastPack = max(l.lastPack, id); id <= lastDropped {
			l.reloaded += l.reader.Weight() - before
		}
		return l.memory.Take(l.reader.Weight() - before)
	})
}

// twiceIfDamaged runs a read of rows and then of their packs. A redaction or a delete that comes between the two
// looks like damage, but only once.
func twiceIfDamaged[Result any](read func() (Result, error)) (Result, error) {
	result, err := read()
	if errors.Is(err, ErrDamaged) {
		return read()
	}
	return result, err
}
