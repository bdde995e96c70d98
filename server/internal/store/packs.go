package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/chatfold/chatfold/server/internal/shared"
)

const (
	// A catalog starts from a workflow's newest packs, up to these limits. That bounds the first write after a
	// restart, at the price of storing an older passage once more if it comes back.
	catalogPacks, catalogPieces = 20_000, 400_000
	// catalogMemory is for the catalogs of all workflows.
	catalogMemory = 48 << 20
	// shortWrite is how many bytes of new text one transaction takes, as SQLite's one writer waits meanwhile.
	shortWrite = 512 << 10
)

// errPacksChanged means that pieces were erased, or the database restored, since a rewrite began.
var errPacksChanged = errors.New("packs changed")

// packWriter stores the text of one workflow. What its catalog knows is checked against the database under the
// workflow's lock, so it does not matter who else writes, on this node or another.
type packWriter struct {
	store    *Store
	workflow int64
	catalog  *shared.Catalog // nil until it is first needed
	inUse    chan struct{}
	// A rewrite keeps recipes from one transaction to the next. It cannot go on with a new catalog, and fails.
	keepsRecipes bool
}

func (s *Store) newPackWriter(workflow int64) *packWriter {
	return &packWriter{store: s, workflow: workflow, inUse: make(chan struct{}, 1)}
}

// packWriterFor returns a writer for these texts, which must be released. Take it before a connection: whoever
// holds it may be waiting for one.
func (s *Store) packWriterFor(ctx context.Context, workflow int64, outlines []*shared.Outline) (w *packWriter, release func(), err error) {
	if !slices.ContainsFunc(outlines, (*shared.Outline).HasPieces) {
		return s.newPackWriter(workflow), func() {}, nil
	}
	const emptyWeight, perPiece = 512, 56
	w = s.packWriters.Get(workflow, func() (*packWriter, int) { return s.newPackWriter(workflow), emptyWeight })
	select {
	case w.inUse <- struct{}{}:
	case <-time.After(2 * quickTimeout):
		return nil, nil, unavailable(context.DeadlineExceeded)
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

// newText is a text on its way into a row.
type newText struct {
	outline *shared.Outline
	owner   string
	recipe  []byte
	added   int // bytes of the pieces that it was the first to need
}

// storedSize is what the text cost its workflow, before compression.
func (t newText) storedSize() int { return len(t.recipe) + t.added }

func outlinesOf(texts []newText) []*shared.Outline {
	outlines := make([]*shared.Outline, len(texts))
	for i := range texts {
		outlines[i] = texts[i].outline
	}
	return outlines
}

// storeAhead stores most of a large write's pieces in short transactions of their own. No row refers to them yet,
// so the write itself is still all or nothing. If it never comes, they stay until the next sweep.
func (w *packWriter) storeAhead(ctx context.Context, expected Expected, texts []newText) error {
	outlines := outlinesOf(texts)
	if !slices.ContainsFunc(outlines, (*shared.Outline).HasPieces) {
		return nil
	}
	for w.catalog == nil || w.catalog.Lacks(outlines, shortWrite) {
		if err := w.catchUp(ctx, nil); err != nil || !w.catalog.Lacks(outlines, shortWrite) {
			return err
		}
		done := true
		err := w.store.transact(ctx, shortWrite, func(ctx context.Context, tx *sql.Tx) error {
			if err := w.store.lockExpected(ctx, tx, w.workflow, expected); err != nil {
				return err
			}
			return w.addPacks(ctx, tx, texts, func(encoder *shared.Encoder, text *newText) {
				done = encoder.Prepare(text.outline, shortWrite) && done
			})
		})
		if err != nil || done {
			return err
		}
	}
	return nil
}

// encode gives each text its recipe, and stores the pieces that are new. The transaction must hold the
// workflow's lock.
func (w *packWriter) encode(ctx context.Context, tx *sql.Tx, texts []newText) error {
	return w.addPacks(ctx, tx, texts, func(encoder *shared.Encoder, text *newText) {
		text.recipe = encoder.Recipe(text.outline, text.owner)
	})
}

func (w *packWriter) addPacks(ctx context.Context, tx *sql.Tx, texts []newText, add func(*shared.Encoder, *newText)) error {
	if slices.ContainsFunc(texts, func(text newText) bool { return text.outline.HasPieces() }) {
		if err := w.catchUp(ctx, tx); err != nil {
			return err
		}
	}
	encoder := shared.NewEncoder(w.catalog)
	for i := range texts {
		before := encoder.Added()
		add(encoder, &texts[i])
		texts[i].added += encoder.Added() - before
	}
	for _, pack := range encoder.Packs() {
		if err := w.store.insertPack(ctx, tx, w.workflow, pack); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) insertPack(ctx context.Context, tx *sql.Tx, workflow int64, pack shared.Pack) error {
	return s.exec(ctx, tx, "INSERT INTO chatfold_packs (workflow_id, id, hashes, data) VALUES ($1, $2, $3, $4)",
		workflow, pack.ID, pack.Index, pack.Data)
}

// The limits are out of the planner's sight, or it would sort a chat that it takes for short.
const (
	packIndexes = "SELECT id, hashes FROM chatfold_packs WHERE workflow_id = $1"
	packsFrom   = packIndexes + " AND id >= $2 ORDER BY id LIMIT (SELECT CAST($3 AS bigint))"
	newestPacks = packIndexes + " ORDER BY id DESC LIMIT (SELECT CAST($2 AS bigint))"
)

// catchUp brings the catalog up to the workflow's last pack.
func (w *packWriter) catchUp(ctx context.Context, tx *sql.Tx) error {
	for w.catalog != nil {
		packs, more, err := w.store.packIndexes(ctx, tx, packsFrom, w.workflow, w.catalog.Last(), catalogPacks)
		if err != nil {
			return err
		}
		continues := w.catalog.Continue(packs)
		switch {
		case continues && !more:
			return nil
		case !continues && w.keepsRecipes:
			return errPacksChanged
		case !w.keepsRecipes:
			w.catalog = nil
		}
	}
	packs, _, err := w.store.packIndexes(ctx, tx, newestPacks, w.workflow, catalogPacks)
	if err != nil {
		return err
	}
	w.catalog = shared.NewCatalog(w.workflow)
	for _, pack := range slices.Backward(packs) {
		w.catalog.Add(pack)
	}
	return nil
}

// packIndexes reads packs without their data, up to a catalog's limits, and reports whether it met those.
func (s *Store) packIndexes(ctx context.Context, tx *sql.Tx, query string, args ...any) (packs []shared.Pack, more bool, err error) {
	pieces := 0
	err = s.readIn(ctx, tx, quickTimeout, func(rows *sql.Rows) error {
		if pieces >= catalogPieces {
			return nil
		}
		var pack shared.Pack
		err := rows.Scan(&pack.ID, &pack.Index)
		packs, pieces = append(packs, pack), pieces+pack.Pieces()
		return unavailable(err)
	}, query, args...)
	return packs, len(packs) == catalogPacks || pieces >= catalogPieces, err
}

// readIn reads in a transaction, or else outside any and with a time limit.
func (s *Store) readIn(ctx context.Context, tx *sql.Tx, limit time.Duration, row func(*sql.Rows) error, query string, args ...any) error {
	if tx == nil {
		return s.read(ctx, limit, row, query, args...)
	}
	return s.query(ctx, tx, row, query, args...)
}
