package text

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/chatfold/chatfold/server/internal/store"
)

const (
	// A catalog starts from a workflow's newest packs, up to these limits. That bounds the first write after a
	// restart, at the price of storing an older passage once more if it comes back.
	catalogPacks, catalogPieces = 20_000, 400_000
	// catalogMemory is for the catalogs of all workflows.
	catalogMemory = 48 << 20
	// ShortWrite is how many bytes of new text one transaction takes, as SQLite's one writer waits meanwhile.
	ShortWrite = 512 << 10
)

// ErrPacksChanged means that pieces were erased, or the database restored, since a rewrite began.
var ErrPacksChanged = errors.New("packs changed")

// PackWriter stores the text of one workflow. What its catalog knows is checked against the database under the
// workflow's lock, so it does not matter who else writes, on this node or another.
type PackWriter struct {
	store    *store.Store
	workflow int64
	catalog  *Catalog // nil until it is first needed
	inUse    chan struct{}
	// A rewrite keeps recipes from one transaction to the next. It cannot go on with a new catalog, and fails.
	keepsRecipes bool
}

func (s *Service) newPackWriter(workflow int64) *PackWriter {
	return &PackWriter{store: s.store, workflow: workflow, inUse: make(chan struct{}, 1)}
}

// RewriteWriter returns a writer whose recipes stay good across transactions, or else it gives ErrPacksChanged.
func (s *Service) RewriteWriter(workflow int64) *PackWriter {
	return &PackWriter{store: s.store, workflow: workflow, keepsRecipes: true}
}

// packWriterFor returns a writer for these texts, which must be released. Take it before a connection: whoever
// holds it may be waiting for one.
func (s *Service) packWriterFor(ctx context.Context, workflow int64, texts []NewText) (w *PackWriter, release func(), err error) {
	if !slices.ContainsFunc(texts, NewText.hasPieces) {
		return s.newPackWriter(workflow), func() {}, nil
	}
	const emptyWeight, perPiece = 512, 56
	w = s.packWriters.Get(workflow, func() (*PackWriter, int) { return s.newPackWriter(workflow), emptyWeight })
	select {
	case w.inUse <- struct{}{}:
	case <-time.After(store.WriteTimeout):
		return nil, nil, store.ErrTimeout
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	return w, func() {
		if w.catalog != nil && w.catalog.Pieces() > 2*catalogPieces {
			w.catalog = nil
		} else if w.catalog != nil {
			s.packWriters.Weigh(workflow, w, emptyWeight+perPiece*w.catalog.Pieces())
		}
		<-w.inUse
	}, nil
}

// NewText is a text on its way into a row.
type NewText struct {
	Outline *Outline
	Row     string // names the row in the recipe's seal
	Recipe  []byte // once it is encoded
	added   int    // bytes of the pieces that it was the first to need
}

func (t NewText) hasPieces() bool { return t.Outline.HasPieces() }

// Encoded is what the text's row holds.
func (t NewText) Encoded() store.Encoded {
	return store.Encoded{Data: t.Recipe, StoredSize: len(t.Recipe) + t.added}
}

// Store stores the pieces of some texts outside any write, and then runs finish in the transaction that gives them
// their recipes.
func (w *PackWriter) Store(ctx context.Context, epoch int64, texts []NewText, finish func(context.Context, store.Tx) error) error {
	expected := store.Expected{Epoch: &epoch}
	if err := w.storeAhead(ctx, expected, texts); err != nil {
		return err
	}
	return w.store.Lock(ctx, w.workflow, batchStored, expected, func(ctx context.Context, tx store.Tx) error {
		if err := w.Encode(ctx, tx, texts); err != nil {
			return err
		}
		return finish(ctx, tx)
	})
}

// storeAhead stores most of a large write's pieces in short transactions of their own. No row refers to them yet,
// so the write itself is still all or nothing. If it never comes, they stay until the next sweep.
func (w *PackWriter) storeAhead(ctx context.Context, expected store.Expected, texts []NewText) error {
	if !slices.ContainsFunc(texts, NewText.hasPieces) {
		return nil
	}
	outlines := make([]*Outline, len(texts))
	for i := range texts {
		outlines[i] = texts[i].Outline
	}
	for w.catalog == nil || w.catalog.Lacks(outlines, ShortWrite) {
		if _, err := w.CatchUp(ctx, w.store.Unlocked(w.workflow)); err != nil || !w.catalog.Lacks(outlines, ShortWrite) {
			return err
		}
		done := true
		err := w.store.Lock(ctx, w.workflow, ShortWrite, expected, func(ctx context.Context, tx store.Tx) error {
			return w.addPacks(ctx, tx, texts, func(encoder *Encoder, text *NewText) {
				done = encoder.Prepare(text.Outline, ShortWrite) && done
			})
		})
		if err != nil || done {
			return err
		}
	}
	return nil
}

// Encode gives each text its recipe, and stores the pieces that are new. The transaction must hold the lock.
func (w *PackWriter) Encode(ctx context.Context, tx store.Tx, texts []NewText) error {
	return w.addPacks(ctx, tx, texts, func(encoder *Encoder, text *NewText) {
		text.Recipe = encoder.Recipe(text.Outline, text.Row)
	})
}

func (w *PackWriter) encodeRows(ctx context.Context, tx store.Tx, texts []NewText) ([]store.Encoded, error) {
	err := w.Encode(ctx, tx, texts)
	rows := make([]store.Encoded, len(texts))
	for i, text := range texts {
		rows[i] = text.Encoded()
	}
	return rows, err
}

func (w *PackWriter) addPacks(ctx context.Context, tx store.Tx, texts []NewText, add func(*Encoder, *NewText)) error {
	if slices.ContainsFunc(texts, NewText.hasPieces) {
		if _, err := w.CatchUp(ctx, tx); err != nil {
			return err
		}
	}
	encoder := NewEncoder(w.catalog)
	for i := range texts {
		before := encoder.Added()
		add(encoder, &texts[i])
		texts[i].added += encoder.Added() - before
	}
	for _, pack := range encoder.Packs() {
		if err := tx.InsertPack(ctx, pack); err != nil {
			return err
		}
	}
	return nil
}

// CatchUp brings the catalog up to the workflow's last pack, and returns that one's id.
func (w *PackWriter) CatchUp(ctx context.Context, tx store.Tx) (last int64, err error) {
	for w.catalog != nil {
		var read packIndexes
		if err := tx.PackIndexesFrom(ctx, w.catalog.Last(), catalogPacks, read.add); err != nil {
			return 0, err
		}
		continues := w.catalog.Continue(read.packs)
		switch {
		case continues && !read.isFull():
			return w.catalog.Last(), nil
		case !continues && w.keepsRecipes:
			return 0, ErrPacksChanged
		case !w.keepsRecipes:
			w.catalog = nil
		}
	}
	var read packIndexes
	if err := tx.NewestPackIndexes(ctx, catalogPacks, read.add); err != nil {
		return 0, err
	}
	w.catalog = NewCatalog(w.workflow)
	for _, pack := range slices.Backward(read.packs) {
		w.catalog.Add(pack)
	}
	return w.catalog.Last(), nil
}

// packIndexes collects packs without their data, up to a catalog's limits.
type packIndexes struct {
	packs  []store.Pack
	pieces int
}

func (p *packIndexes) isFull() bool { return len(p.packs) == catalogPacks || p.pieces >= catalogPieces }

func (p *packIndexes) add(pack store.Pack) {
	if !p.isFull() {
		p.packs, p.pieces = append(p.packs, pack), p.pieces+countPieces(pack)
	}
}
