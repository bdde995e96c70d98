package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"slices"
	"sync"
	"time"
)

// gapWiper erases what secure_delete misses. When SQLite rebalances a table it may lay a page out anew, and old
// copies of its rows then stay in the page's unused gap, also after those rows are deleted. Nothing says which
// pages have any, so after a delete or a redaction the wiper goes through the whole file, beside other work.
type gapWiper struct {
	database *sqlite
	due      chan struct{}
	working  sync.WaitGroup

	closing context.Context // ends when it must hurry
	hurry   context.CancelFunc
	giveUp  context.CancelFunc
}

const (
	beforeWiping = time.Second // lets the deletes of one request share a pass
	betweenWipes = time.Minute
	lastWipe     = 10 * time.Second // how long it may hold up a close
	pagesAtOnce  = 256
)

func startGapWiper(database *sqlite) *gapWiper {
	w := &gapWiper{database: database, due: make(chan struct{}, 1)}
	w.closing, w.hurry = context.WithCancel(context.Background())
	ctx, giveUp := context.WithCancel(context.Background())
	w.giveUp = giveUp
	w.working.Go(func() {
		for w.awaitErasure() {
			w.rest(beforeWiping)
			if w.wipeFile(ctx) != nil && w.closing.Err() == nil {
				w.noteErasure()
			}
			w.rest(betweenWipes)
		}
	})
	return w
}

func (w *gapWiper) noteErasure() {
	select {
	case w.due <- struct{}{}:
	default:
	}
}

// awaitErasure is false once the wiper is closing and has nothing left to do.
func (w *gapWiper) awaitErasure() bool {
	select {
	case <-w.due:
		return true
	case <-w.closing.Done():
		return len(w.due) > 0
	}
}

func (w *gapWiper) rest(wait time.Duration) {
	select {
	case <-time.After(wait):
	case <-w.closing.Done():
	}
}

// close finishes the work that is due, without rests.
func (w *gapWiper) close() {
	w.hurry()
	defer time.AfterFunc(lastWipe, w.giveUp).Stop()
	w.working.Wait()
}

func (w *gapWiper) wipeFile(ctx context.Context) error {
	select {
	case <-w.due: // this pass covers it
	default:
	}
	defer w.database.emptyLog()
	for first, more := int64(2), true; more; first += pagesAtOnce { // page 1 holds only the schema
		started := time.Now()
		err := w.database.unsynced(ctx, func(tx *sql.Tx) (err error) {
			more, err = w.wipePages(ctx, tx, first)
			return err
		})
		if err != nil {
			return err
		}
		w.rest(4 * time.Since(started))
	}
	return nil
}

// wipePages reports whether the file has pages after these.
func (w *gapWiper) wipePages(ctx context.Context, tx *sql.Tx, first int64) (more bool, err error) {
	// In a longer file, of 128 GiB, a page that starts with another's number could pass for a b-tree's.
	const mostPages = 1 << 25
	var pages int64
	if err := tx.QueryRowContext(ctx, "PRAGMA page_count").Scan(&pages); err != nil || pages >= mostPages {
		return false, err
	}
	wiped, err := wipedPages(ctx, tx, first, min(first+pagesAtOnce-1, pages))
	if err != nil {
		return false, err
	}
	for number, page := range wiped {
		if _, err := tx.ExecContext(ctx, "UPDATE sqlite_dbpage SET data = $2 WHERE pgno = $1", number, page); err != nil {
			return false, err
		}
	}
	return first+pagesAtOnce <= pages, nil
}

// wipedPages returns, by number, those pages from first to last that wiping changes.
func wipedPages(ctx context.Context, tx *sql.Tx, first, last int64) (map[int64][]byte, error) {
	rows, err := tx.QueryContext(ctx, `
		WITH RECURSIVE wanted (number) AS (SELECT $1 UNION ALL SELECT number + 1 FROM wanted WHERE number < $2)
		SELECT pgno, data FROM wanted CROSS JOIN sqlite_dbpage WHERE pgno = number`, first, last)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	wiped := map[int64][]byte{}
	for rows.Next() {
		var number int64
		var page []byte
		if err := rows.Scan(&number, &page); err != nil {
			return nil, err
		}
		if gap := gapOf(page); slices.ContainsFunc(gap, func(b byte) bool { return b != 0 }) {
			clear(gap)
			wiped[number] = page
		}
	}
	return wiped, rows.Err()
}

// gapOf returns the bytes between a b-tree page's cell pointers and its cells, or none of another kind of page.
func gapOf(page []byte) []byte {
	const interiorIndex, interiorTable, leafIndex, leafTable = 2, 5, 10, 13
	var header int
	switch page[0] {
	case interiorIndex, interiorTable:
		header = 12
	case leafIndex, leafTable:
		header = 8
	default:
		return nil
	}
	start, end := header+2*int(binary.BigEndian.Uint16(page[3:])), int(binary.BigEndian.Uint16(page[5:]))
	if start > end || end > len(page) {
		return nil
	}
	return page[start:end]
}
