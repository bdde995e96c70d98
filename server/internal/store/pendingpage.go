package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"

	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/shared"
)

// PendingPage is the pending writes of some checkpoints of one workflow. It holds their rows, and loads their
// text a batch at a time. It has one user at a time, and draws on the share of the context that made it until Close.
type PendingPage struct {
	loader *Loader
	rows   []pendingRow      // by checkpoint, and then in the order of first arrival
	ranges map[string][2]int // where each checkpoint's rows start and end
	taken  int               // from the budget, for the rows

	texts      []shared.Text // of the batch that is loaded; zero for a row of format 1
	batchStart int           // the index of that batch's first row
}

// pendingRow is a pending write whose Data is not filled in.
type pendingRow struct {
	PendingWrite
	data []byte
}

// isRecipe takes a row that is in neither format for a recipe, which then fails its check.
func (r pendingRow) isRecipe() bool { return len(r.data) == 0 || r.data[0] != '"' }

func (r pendingRow) sizes() (stored, text int) {
	if r.isRecipe() {
		return len(r.data), shared.SizeOf(r.data)
	}
	return len(r.data), 0
}

const pendingColumns = "id, thread_ts, task, idx, channel, write_type, data"

func (r *pendingRow) scan(rows *sql.Rows) error {
	return unavailable(rows.Scan(&r.ID, &r.ThreadTS, &r.Task, &r.Index, &r.Channel, &r.WriteType, &r.data))
}

var pendingLookup = lookup{
	keys: []string{"w bigint", "ts text"}, columns: pendingColumns,
	table: "chatfold_pending_writes", where: "workflow_id = r.w AND thread_ts = r.ts",
}

// PendingPage loads the pending writes of some distinct checkpoints of one workflow. Ask the page for them in
// the same order.
func (s *Store) PendingPage(ctx context.Context, places []Place) (*PendingPage, error) {
	if len(places) == 0 {
		return &PendingPage{loader: s.Loader(ctx, 0)}, nil
	}
	return twiceIfDamaged(func() (*PendingPage, error) {
		page := &PendingPage{loader: s.Loader(ctx, places[0].Workflow), ranges: map[string][2]int{}}
		err := s.read(ctx, bulkTimeout, func(rows *sql.Rows) error { return page.add(budget.From(ctx), rows) },
			s.engine.forEach(pendingLookup), keys(places))
		for _, span := range page.ranges {
			slices.SortFunc(page.rows[span[0]:span[1]], func(a, b pendingRow) int { return cmp.Compare(a.ID, b.ID) })
		}
		if err == nil {
			err = page.loadFrom(ctx, 0)
		}
		if err != nil {
			page.Close()
			return nil, err
		}
		return page, nil
	})
}

func (p *PendingPage) add(share *budget.Share, rows *sql.Rows) error {
	const perRow = 320
	var row pendingRow
	if err := row.scan(rows); err != nil {
		return err
	}
	size := perRow + len(row.data) + len(row.ThreadTS) + len(row.Task) + len(row.Channel) + len(row.WriteType)
	if err := share.Pile(size, p.taken); err != nil {
		return err
	}
	p.taken += size
	span, begun := p.ranges[row.ThreadTS]
	if !begun {
		span[0] = len(p.rows)
	}
	p.rows = append(p.rows, row)
	p.ranges[row.ThreadTS] = [2]int{span[0], len(p.rows)}
	return nil
}

func (p *PendingPage) loadFrom(ctx context.Context, first int) error {
	batch := p.rows[first:]
	batch = batch[:BatchLength(batch, pendingRow.sizes)]
	var recipes []shared.Recipe
	for _, row := range batch {
		if row.isRecipe() {
			recipes = append(recipes, shared.Recipe{Data: row.data, Owner: row.owner(p.loader.workflow)})
		}
	}
	texts, err := p.loader.texts(ctx, nil, recipes)
	if err != nil {
		return err
	}
	p.texts, p.batchStart = make([]shared.Text, len(batch)), first
	for i, row := range batch {
		if row.isRecipe() {
			p.texts[i], texts = texts[0], texts[1:]
		}
	}
	return nil
}

// Each calls each for the pending writes of one checkpoint, in the order of first arrival.
func (p *PendingPage) Each(ctx context.Context, threadTS string, each func(PendingWrite)) error {
	span := p.ranges[threadTS]
	for i := span[0]; i < span[1]; i++ {
		if i < p.batchStart || i >= p.batchStart+len(p.texts) {
			if err := p.loadFrom(ctx, i); err != nil {
				return err
			}
		}
		if err := p.withText(ctx, p.rows[i], p.texts[i-p.batchStart], each); err != nil {
			return err
		}
	}
	return nil
}

// withText counts a text for as long as it is in use, since a short row may stand for many megabytes.
func (p *PendingPage) withText(ctx context.Context, row pendingRow, text shared.Text, use func(PendingWrite)) error {
	const copies, worthCounting = 3, 64 << 10 // joined, quoted, and in a reply
	if size := copies * max(len(row.data), text.Size()); size > worthCounting {
		if err := p.loader.share.Wait(ctx, size); err != nil {
			return err
		}
		defer p.loader.share.Give(size)
	}
	if row.isRecipe() {
		row.Data = text.String()
	} else {
		row.Data = string(row.data)
	}
	use(row.PendingWrite)
	return nil
}

// Close gives the page's memory back.
func (p *PendingPage) Close() {
	p.loader.share.Give(p.taken)
	p.loader.Close()
	p.taken = 0
}
