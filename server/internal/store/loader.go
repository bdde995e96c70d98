package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/shared"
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
	store    *Store
	workflow int64
	recent   *recentPacks
	reader   *shared.Reader // nil until the first text
	share    *budget.Share
	taken    int
}

// Loader returns a loader, which must be closed.
func (s *Store) Loader(ctx context.Context, workflow int64) *Loader {
	return &Loader{store: s, workflow: workflow, recent: s.recentPacks, share: budget.From(ctx)}
}

// Close lets go of the packs. Texts that were loaded stay valid.
func (l *Loader) Close() {
	l.recent.keep(l.workflow, l.reader)
	l.dropPacks()
}

func (l *Loader) dropPacks() {
	l.share.Give(l.taken)
	l.reader, l.taken = nil, 0
}

var packsLookup = lookup{
	keys: []string{"w bigint", "low bigint", "high bigint"}, columns: "id, data",
	table: "chatfold_packs", where: "workflow_id = r.w AND id BETWEEN r.low AND r.high",
}

// texts loads and checks the texts of some recipes.
func (l *Loader) texts(ctx context.Context, tx *sql.Tx, recipes []shared.Recipe) ([]shared.Text, error) {
	if len(recipes) == 0 {
		return nil, nil
	}
	largest := 0
	for _, recipe := range recipes {
		largest = max(largest, shared.SizeOf(recipe.Data))
	}
	isRecent := false
	if l.reader == nil {
		l.reader = l.recent.take(l.workflow)
		isRecent = l.reader != nil
	}
	texts, err := l.read(ctx, tx, recipes, max(batchText/2, 2*largest))
	if isRecent && errors.Is(err, shared.ErrDamaged) {
		texts, err = l.read(ctx, tx, recipes, 0)
	}
	return texts, err
}

// read goes on with the packs that the loader has, unless they weigh more than a limit.
func (l *Loader) read(ctx context.Context, tx *sql.Tx, recipes []shared.Recipe, limit int) ([]shared.Text, error) {
	if l.reader == nil || l.reader.Weight() > limit {
		l.dropPacks()
		l.reader = new(shared.Reader)
	}
	texts, err := l.reader.Read(recipes, func(ids []int64, each func(int64, []byte) error) error {
		return l.fetch(ctx, tx, ids, each)
	})
	if err != nil {
		l.dropPacks()
		return nil, fmt.Errorf("workflow %d: %w", l.workflow, err)
	}
	return texts, nil
}

func (l *Loader) fetch(ctx context.Context, tx *sql.Tx, ids []int64, each func(int64, []byte) error) error {
	var spans []Span
	for _, id := range ids {
		if last := len(spans) - 1; last >= 0 && spans[last].Last == id-1 {
			spans[last].Last = id
		} else {
			spans = append(spans, Span{Workflow: l.workflow, First: id, Last: id})
		}
	}
	var id int64
	var data sql.RawBytes
	scan := into(&id, &data)
	return l.store.readIn(ctx, tx, bulkTimeout, func(rows *sql.Rows) error {
		if err := scan(rows); err != nil {
			return err
		}
		l.store.metrics.BlobBytesLoaded.Add(float64(len(data)))
		before := l.reader.Weight()
		if err := each(id, data); err != nil {
			return err
		}
		if err := l.share.Take(l.reader.Weight() - before); err != nil {
			return err
		}
		l.taken += l.reader.Weight() - before
		return nil
	}, l.store.engine.forEach(packsLookup), keys(spans))
}

// twiceIfDamaged runs a read of rows and then of their packs. A redaction or a delete that comes between the two
// looks like damage, but only once.
func twiceIfDamaged[Result any](read func() (Result, error)) (Result, error) {
	result, err := read()
	if errors.Is(err, shared.ErrDamaged) {
		return read()
	}
	return result, err
}
