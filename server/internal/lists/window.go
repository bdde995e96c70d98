package lists

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/visibility"
)

const (
	// MostRows is the most that a subscriber may ask for.
	MostRows = 20_000
	// HeldRowBytes is the memory that a window takes for each of its rows.
	HeldRowBytes = 80
	// spareRows is how far new chats may grow a window past what was asked for, before its oldest rows go.
	spareRows = 200
	// mostNotes is how many changes are read one by one. Past it, the whole window is read.
	mostNotes = 20
)

// Wanted is the part of a list that a subscriber wants to hold: at least the newest Count rows that match Search and Words.
type Wanted struct {
	Search       string // a part of the title
	Words        string // that were said, in the list of one owner
	Count        int
	OnlyArchived bool
}

// Update is what a subscriber lacks.
type Update struct {
	Wanted
	Reset   bool     // Rows replace all that it holds
	Rows    []string // brief rows that are new or changed
	Removed []int64  // to be taken out after Rows are put in
	HasMore bool
}

// Window is the top of a list, as one subscriber holds it: every row from the newest down to floor.
//
// Paging lowers the floor. A chat that is written to rises above it, and then arrives as a change, so none is
// skipped; and rows are held by id, so none is repeated. Changes are only notes of which rows to read again, so a
// slow subscriber costs no more than a quick one.
type Window struct {
	service *Service
	owner   *string // nil for everyone's workflows
	viewer  visibility.Viewer
	wake    func()

	mutex      sync.Mutex
	wanted     Wanted
	noted      map[int64]struct{}
	readAll    bool
	restsUntil time.Time         // before which the sweep passes the window over
	held       map[int64]heldRow // only Update writes it, and so may read it without the mutex

	// These are Update's alone.
	answered *Wanted         // nil if the subscriber must be sent everything
	floor    *store.Position // nil if the window reaches the list's end
}

type heldRow struct {
	position store.Position
	textHash uint64
}

var hashSeed = maphash.MakeSeed()

// HasOwner reports whether the list is one owner's, as a search for words needs.
func (w *Window) HasOwner() bool { return w.owner != nil }

// Want changes what the subscriber wants.
func (w *Window) Want(wanted Wanted) { w.change(func() { w.wanted = wanted }) }

func (w *Window) note(id int64) {
	w.change(func() {
		if len(w.noted) < mostNotes {
			w.noted[id] = struct{}{}
		} else {
			w.readAll = true
		}
	})
}

// readAgain spares a window that is slow to read, such as a search through everyone's titles.
func (w *Window) readAgain() {
	w.change(func() { w.readAll = w.readAll || time.Now().After(w.restsUntil) })
}

func (w *Window) change(change func()) {
	w.locked(change)
	w.wake()
}

func (w *Window) locked(use func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	use()
}

func (w *Window) holds(id int64) (held bool) {
	w.locked(func() { _, held = w.held[id] })
	return held
}

// Size counts the rows that are held.
func (w *Window) Size() (rows int) {
	w.locked(func() { rows = len(w.held) })
	return rows
}

// Update returns nil if the subscriber lacks nothing. The caller must deliver each update, and may not call this
// twice at once. After an error the next update is a reset. Its rows count against the context's share.
func (w *Window) Update(ctx context.Context) (*Update, error) {
	var u Update
	var noted []int64
	var readAll bool
	w.locked(func() {
		u.Wanted, noted, readAll = w.wanted, slices.Collect(maps.Keys(w.noted)), w.readAll
		w.noted, w.readAll = map[int64]struct{}{}, false
		u.Reset = w.answered == nil || w.answered.Search != u.Search || w.answered.OnlyArchived != u.OnlyArchived || w.answered.Words != u.Words
		if u.Reset {
			w.held = map[int64]heldRow{}
		}
	})
	answered, hadMore := w.answered, w.floor != nil
	w.answered = nil
	var err error
	if u.Reset || readAll {
		err = w.readFromTop(ctx, &u)
	} else {
		err = w.readNoted(ctx, &u, noted)
	}
	if err != nil {
		w.locked(func() { w.held = nil })
		return nil, err
	}
	w.trim(&u)
	w.answered, u.HasMore = new(u.Wanted), w.floor != nil
	if !u.Reset && len(u.Rows)+len(u.Removed) == 0 && *answered == u.Wanted && hadMore == u.HasMore {
		return nil, nil
	}
	return &u, nil
}

func (w *Window) filter(wanted Wanted) store.Filter {
	filter := store.Filter{Owner: w.owner, Search: wanted.Search}
	if wanted.Words == "" {
		filter = filter.ForList()
	}
	if wanted.OnlyArchived {
		filter.Archived = new(true)
	}
	return filter
}

// readFromTop reads the whole window again, and further if it is short of rows.
func (w *Window) readFromTop(ctx context.Context, u *Update) error {
	const restPerWork = 20
	started := time.Now()
	defer w.locked(func() { w.restsUntil = started.Add(restPerWork * time.Since(started)) })
	oldFloor, seen := w.floor, map[int64]bool{}
	expected := max(u.Count, len(w.held))
	err := w.readDown(ctx, u, nil, expected, func(row store.Row) bool {
		wasInside := !u.Reset && (oldFloor == nil || !oldFloor.Above(row.Position()))
		if len(seen) >= u.Count && !wasInside || len(seen) >= u.Count+spareRows {
			return false
		}
		seen[row.ID] = true
		return true
	})
	for id := range w.held {
		if !seen[id] {
			w.remove(u, id)
		}
	}
	return err
}

// readNoted reads the rows that changed, and then the pages that the window is short of.
func (w *Window) readNoted(ctx context.Context, u *Update, noted []int64) error {
	for _, id := range noted {
		filter := w.filter(u.Wanted)
		filter.ID = &id
		rows, err := w.service.Search(ctx, u.Words, filter, store.Page{Limit: 1}, store.Brief)
		if err != nil {
			return err
		}
		if len(rows) == 0 || w.floor != nil && w.floor.Above(rows[0].Position()) {
			w.remove(u, id)
		} else if err := w.put(ctx, u, rows[0]); err != nil {
			return err
		}
	}
	if w.floor == nil || len(w.held) >= u.Count {
		return nil
	}
	return w.readDown(ctx, u, w.floor, u.Count-len(w.held), func(store.Row) bool { return len(w.held) < u.Count })
}

// readDown takes the rows below a position for as long as they are wanted, and moves the floor to the last of them.
func (w *Window) readDown(ctx context.Context, u *Update, below *store.Position, expected int, wants func(store.Row) bool) error {
	const largestRead = 500
	for {
		page := store.Page{Limit: min(expected+1, largestRead)}
		filter := w.filter(u.Wanted)
		filter.Below = below
		rows, err := w.service.Search(ctx, u.Words, filter, page, store.Brief)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if !wants(row) {
				w.floor = below
				return nil
			}
			if err := w.put(ctx, u, row); err != nil {
				return err
			}
			below = new(row.Position())
		}
		if len(rows) < page.Limit {
			w.floor = nil
			return nil
		}
	}
}

func (w *Window) put(ctx context.Context, u *Update, row store.Row) error {
	text := Brief(row, w.viewer)
	now := heldRow{position: row.Position(), textHash: maphash.String(hashSeed, text)}
	if w.held[row.ID].textHash != now.textHash {
		if err := budget.From(ctx).Take(len(text) + HeldRowBytes); err != nil {
			return err
		}
		u.Rows = append(u.Rows, text)
	}
	// A row that was moved below the floor may come back with the next page of the same update.
	u.Removed = slices.DeleteFunc(u.Removed, func(id int64) bool { return id == row.ID })
	w.locked(func() { w.held[row.ID] = now })
	return nil
}

func (w *Window) remove(u *Update, id int64) {
	if w.holds(id) {
		u.Removed = append(u.Removed, id)
		w.locked(func() { delete(w.held, id) })
	}
}

// trim raises the floor of a window that has outgrown what was asked for.
func (w *Window) trim(u *Update) {
	if len(w.held) <= u.Count+spareRows {
		return
	}
	rows := slices.SortedFunc(maps.Values(w.held), func(a, b heldRow) int {
		if a.position.Above(b.position) {
			return -1
		}
		return 1
	})
	kept := u.Count + spareRows/2
	w.floor = new(rows[kept-1].position)
	for _, row := range rows[kept:] {
		w.remove(u, row.position.ID)
	}
}
