package lists

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/visibility"
)

// Watcher tells a node's windows and followed titles which of their rows have changed. Goroutines may share it.
type Watcher struct {
	service *Service
	changed *idSet
	moved   *idSet // those that may have left an owner's list

	mutex sync.Mutex
	// byOwner has the windows on everyone's workflows under the empty text.
	byOwner map[string]map[*Window]struct{}
	// followed and byWorkflow are each other's inverse.
	followed   map[*FollowedTitles][]int64
	byWorkflow map[int64]map[*FollowedTitles]struct{}
}

// NewWatcher returns a watcher. Call Run and Sweep for it to pass changes on.
func NewWatcher(service *Service, changes *feed.Feed) *Watcher {
	w := &Watcher{
		service: service, changed: newIDSet(), moved: newIDSet(), byOwner: map[string]map[*Window]struct{}{},
		followed: map[*FollowedTitles][]int64{}, byWorkflow: map[int64]map[*FollowedTitles]struct{}{},
	}
	changes.Watch(func(change feed.Change) {
		if change.Kind == feed.PendingWrites || change.Kind == feed.Drafts {
			return
		}
		if change.Kind == feed.Deleted || change.Kind == feed.Described {
			w.moved.Add(change.Workflow)
		}
		w.changed.Add(change.Workflow)
	})
	return w
}

// Open returns a window on an owner's workflows, or on everyone's if owner is empty. Wake is called whenever the
// window may have an update, and must not wait.
func (w *Watcher) Open(owner string, viewer visibility.Viewer, wanted Wanted, wake func()) (window *Window, closeWindow func()) {
	window = &Window{service: w.service, viewer: viewer, wake: wake, wanted: wanted, noted: map[int64]struct{}{}}
	if owner != "" {
		window.owner = &owner
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.byOwner[owner] == nil {
		w.byOwner[owner] = map[*Window]struct{}{}
	}
	w.byOwner[owner][window] = struct{}{}
	return window, func() {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		delete(w.byOwner[owner], window)
		if len(w.byOwner[owner]) == 0 {
			delete(w.byOwner, owner)
		}
	}
}

// FollowTitles returns titles that follow no workflow yet. Wake is as for Open.
func (w *Watcher) FollowTitles(wake func()) *FollowedTitles {
	return &FollowedTitles{watcher: w, wake: wake, noted: map[int64]struct{}{}}
}

func (w *Watcher) setFollowed(titles *FollowedTitles, ids []int64) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, id := range w.followed[titles] {
		delete(w.byWorkflow[id], titles)
		if len(w.byWorkflow[id]) == 0 {
			delete(w.byWorkflow, id)
		}
	}
	delete(w.followed, titles)
	for _, id := range ids {
		if w.byWorkflow[id] == nil {
			w.byWorkflow[id] = map[*FollowedTitles]struct{}{}
		}
		w.byWorkflow[id][titles] = struct{}{}
		w.followed[titles] = ids
	}
}

func (w *Watcher) tellFollowers(ids []int64) {
	for _, id := range ids {
		w.mutex.Lock()
		followers := slices.Collect(maps.Keys(w.byWorkflow[id]))
		w.mutex.Unlock()
		for _, titles := range followers {
			titles.note(id)
		}
	}
}

func (w *Watcher) windowsOf(owner string) []*Window {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.Collect(maps.Keys(w.byOwner[owner]))
}

func (w *Watcher) windows() (all []*Window) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, windows := range w.byOwner {
		all = slices.AppendSeq(all, maps.Keys(windows))
	}
	return all
}

func (w *Watcher) isWatched() bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return len(w.byOwner) > 0
}

// Run passes changes on until ctx ends: the first at once, and later ones in batches.
func (w *Watcher) Run(ctx context.Context) {
	const betweenBatches = 25 * time.Millisecond
	for {
		select {
		case <-w.changed.Filled:
		case <-ctx.Done():
			return
		}
		changed, moved := w.changed.Take(), w.moved.Take()
		w.tellFollowers(changed)
		if w.isWatched() {
			w.tellHolders(moved)
			w.tellOwners(ctx, changed)
		}
		Pause(ctx, betweenBatches)
	}
}

// tellHolders reaches the windows of former owners, whom the database no longer names.
func (w *Watcher) tellHolders(ids []int64) {
	if len(ids) == 0 {
		return
	}
	for _, window := range w.windows() {
		for _, id := range ids {
			if window.holds(id) {
				window.note(id)
			}
		}
	}
}

func (w *Watcher) tellOwners(ctx context.Context, ids []int64) {
	for batch := range slices.Chunk(ids, 1000) {
		owners, err := w.service.options.Store.Owners(ctx, batch)
		if err != nil {
			return // the sweep finds them
		}
		for id, owner := range owners {
			windows := w.windowsOf("")
			if owner != "" {
				windows = append(windows, w.windowsOf(owner)...)
			}
			for _, window := range windows {
				window.note(id)
			}
		}
	}
}

// heldRows is rows that a subscriber holds: a window, or followed titles.
type heldRows interface {
	Size() int
	readAgain()
}

func (w *Watcher) allHeld() (all []heldRows) {
	for _, window := range w.windows() {
		all = append(all, window)
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for titles := range w.followed {
		all = append(all, titles)
	}
	return all
}

// Sweep has all that is held read again in turn until ctx ends, which finds the changes whose hints were lost. A round
// takes 2 s, or longer once subscribers hold so many rows that the database would feel it.
func (w *Watcher) Sweep(ctx context.Context) {
	const shortestRound, perRow = 2 * time.Second, 250 * time.Microsecond
	for ctx.Err() == nil {
		all := w.allHeld()
		if len(all) == 0 {
			Pause(ctx, shortestRound)
		}
		for _, held := range all {
			rows := max(held.Size(), PageRows)
			Pause(ctx, max(shortestRound/time.Duration(len(all)), time.Duration(rows)*perRow))
			held.readAgain()
		}
	}
}
