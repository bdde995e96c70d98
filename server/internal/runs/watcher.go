package runs

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/store"
)

const (
	// readInterval is the least time between two reads. Each serves every workflow that has changed.
	readInterval = 4 * time.Millisecond
	pollInterval = 2 * time.Second
	readBatch    = 1000 // workflows
)

// Watcher keeps a copy of the run and the drafts of each workflow that has subscribers on this node.
// It follows the deltas that the feed brings, and reads whatever those leave out. Goroutines may share it.
type Watcher struct {
	store  *store.Store
	budget *budget.Budget
	due    chan struct{}

	mutex   sync.Mutex
	watches map[int64]*watch
	stale   map[*watch]staleness
}

// staleness is what a watch must read again.
type staleness int

const (
	current staleness = iota
	staleDrafts
	staleRun // and its drafts
)

// NewWatcher returns a watcher whose copies draw on a budget. It reads only while Run runs.
func NewWatcher(database *store.Store, changes *feed.Feed, memory *budget.Budget) *Watcher {
	w := &Watcher{
		store: database, budget: memory, due: make(chan struct{}, 1),
		watches: map[int64]*watch{}, stale: map[*watch]staleness{},
	}
	changes.Watch(w.noteChange)
	changes.OnGap(w.markAll)
	return w
}

func (w *Watcher) noteChange(change feed.Change) {
	if change.Kind != feed.Run && change.Kind != feed.Drafts {
		return
	}
	w.mutex.Lock()
	watched := w.watches[change.Workflow]
	w.mutex.Unlock()
	if watched == nil {
		return
	}
	what := staleRun
	if change.Kind == feed.Drafts {
		what = watched.take(change.Delta)
	}
	if what != current {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.mark(watched, what)
	}
}

// mark needs the mutex.
func (w *Watcher) mark(watched *watch, what staleness) {
	w.stale[watched] = max(w.stale[watched], what)
	select {
	case w.due <- struct{}{}:
	default:
	}
}

func (w *Watcher) markAll() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, watched := range w.watches {
		w.mark(watched, staleRun)
	}
}

// Run reads what has changed until ctx ends. Its poll makes up for hints that were lost and reads that failed.
func (w *Watcher) Run(ctx context.Context) {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for {
		select {
		case <-poll.C:
			w.markAll()
		case <-w.due:
			started := time.Now()
			w.readStale(ctx)
			time.Sleep(readInterval - time.Since(started))
		case <-ctx.Done():
			return
		}
	}
}

func (w *Watcher) readStale(ctx context.Context) {
	w.mutex.Lock()
	stale := w.stale
	w.stale = make(map[*watch]staleness, len(stale))
	w.mutex.Unlock()
	for batch := range slices.Chunk(slices.Collect(maps.Keys(stale)), readBatch) {
		watches, nonces := make(map[int64]*watch, len(batch)), map[int64]int64{}
		for _, watched := range batch {
			if watched.isClosed() {
				continue // a newer watch of its workflow may be in this batch
			}
			watches[watched.workflow] = watched
			if stale[watched] == staleRun {
				nonces[watched.workflow] = watched.run.Nonce
			}
		}
		err := w.readRuns(ctx, watches, nonces)
		if err == nil {
			err = w.readDrafts(ctx, watches)
		}
		for workflow, watched := range watches {
			_, runWasRead := nonces[workflow]
			watched.publish(runWasRead && err == nil)
		}
		if err != nil {
			return
		}
	}
}

func (w *Watcher) readRuns(ctx context.Context, watches map[int64]*watch, nonces map[int64]int64) error {
	if len(nonces) == 0 {
		return nil
	}
	return w.store.ChangedRuns(ctx, nonces, func(workflow int64, run store.Run) { watches[workflow].setRun(run) })
}

func (w *Watcher) readDrafts(ctx context.Context, watches map[int64]*watch) error {
	versions := make(map[int64]int64, len(watches))
	for workflow, watched := range watches {
		if version, wanted := watched.wantsDrafts(); wanted {
			versions[workflow] = version
		}
	}
	if len(versions) == 0 {
		return nil
	}
	return w.store.DraftsSince(ctx, versions, func(c store.DraftChanges) {
		watches[c.Workflow].catchUp(feed.Delta{Run: c.Run, From: c.From, To: c.To, Changes: c.Changes})
	})
}

// Subscribe follows a workflow, and calls wake whenever Next may have an update. Wake must not wait.
func (w *Watcher) Subscribe(workflow int64, wake func()) *Subscription {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	watched := w.watches[workflow]
	if watched == nil {
		watched = &watch{workflow: workflow, share: w.budget.Share(), runJSON: JSON(store.Run{}), subscribers: map[*Subscription]struct{}{}}
		w.watches[workflow] = watched
	}
	// Reading anew keeps a page that comes back from being shown an older run than it saw elsewhere.
	w.mark(watched, staleRun)
	s := &Subscription{watcher: w, watch: watched, wake: wake}
	watched.add(s)
	return s
}

func (w *Watcher) unsubscribe(s *Subscription) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if wasLast := s.watch.remove(s); wasLast {
		delete(w.watches, s.watch.workflow)
	}
}
