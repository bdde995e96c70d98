package text

import (
	"cmp"
	"context"
	"slices"

	"github.com/chatfold/chatfold/server/internal/store"
)

// PendingPage is the pending writes of some checkpoints of one workflow. It holds their rows, and loads their
// text a batch at a time. It has one user at a time, and draws on the share of the context that made it until Close.
type PendingPage struct {
	loader     *Loader
	ownsLoader bool
	rows       []pendingRow      // by checkpoint, and then in the order of first arrival
	ranges     map[string][2]int // where each checkpoint's rows start and end

	rowMemory, textMemory memory

	texts      []Text // of the batch that is loaded; zero for a row of format 1
	batchStart int    // the index of that batch's first row
}

// pendingRow is a pending write whose Data is not filled in.
type pendingRow struct {
	store.PendingWrite
	data []byte
}

// isRecipe takes a row that is in neither format for a recipe, which then fails its check.
func (r pendingRow) isRecipe() bool { return len(r.data) == 0 || r.data[0] != '"' }

func (r pendingRow) sizes() (stored, text int) {
	if r.isRecipe() {
		return len(r.data), SizeOf(r.data)
	}
	return len(r.data), 0
}

// PendingPage loads the pending writes of some distinct checkpoints of one workflow. Ask the page for them in
// the same order.
func (s *Service) PendingPage(ctx context.Context, places []store.Place) (*PendingPage, error) {
	if len(places) == 0 {
		return s.Loader(ctx, 0).newPendingPage(ctx), nil
	}
	loader := s.Loader(ctx, places[0].Workflow)
	page, err := loader.PendingPage(ctx, places)
	if err != nil {
		loader.Close()
		return nil, err
	}
	page.ownsLoader = true
	return page, nil
}

// PendingPage is Service.PendingPage for one page after another, which then load the packs that they share once.
func (l *Loader) PendingPage(ctx context.Context, places []store.Place) (*PendingPage, error) {
	return twiceIfDamaged(func() (*PendingPage, error) {
		page := l.newPendingPage(ctx)
		err := l.store.PendingWrites(ctx, places, page.add)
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

func (l *Loader) newPendingPage(ctx context.Context) *PendingPage {
	return &PendingPage{loader: l, ranges: map[string][2]int{}, rowMemory: newMemory(ctx), textMemory: newMemory(ctx)}
}

func (p *PendingPage) add(write store.PendingWrite, data []byte) error {
	row := pendingRow{write, data}
	if err := p.rowMemory.holdPendingRow(row); err != nil {
		return err
	}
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
	var recipes []Recipe
	for _, row := range batch {
		if row.isRecipe() {
			recipes = append(recipes, Recipe{Data: row.data, Row: pendingRowName(p.loader.workflow, row.PendingWrite)})
		}
	}
	texts, err := p.loader.Texts(ctx, p.loader.store.Unlocked(p.loader.workflow), recipes)
	if err != nil {
		return err
	}
	p.texts, p.batchStart = make([]Text, len(batch)), first
	for i, row := range batch {
		if row.isRecipe() {
			p.texts[i], texts = texts[0], texts[1:]
		}
	}
	return nil
}

// Each calls each for the pending writes of one checkpoint, in the order of first arrival.
func (p *PendingPage) Each(ctx context.Context, threadTS string, each func(store.PendingWrite)) error {
	return p.EachInPieces(ctx, threadTS, func(write store.PendingWrite, data Text) {
		write.Data = data.String()
		each(write)
	})
}

// EachInPieces is Each without joining a write's data, which comes beside it.
func (p *PendingPage) EachInPieces(ctx context.Context, threadTS string, each func(store.PendingWrite, Text)) error {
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

// withText counts a text for as long as it is in use.
func (p *PendingPage) withText(ctx context.Context, row pendingRow, text Text, use func(store.PendingWrite, Text)) error {
	if err := p.textMemory.holdJoined(ctx, max(len(row.data), text.Size())); err != nil {
		return err
	}
	defer p.textMemory.Release()
	if !row.isRecipe() {
		text = Uncut(string(row.data))
	}
	use(row.PendingWrite, text)
	return nil
}

// Close gives the page's memory back.
func (p *PendingPage) Close() {
	p.rowMemory.Release()
	if p.ownsLoader {
		p.loader.Close()
	}
}
