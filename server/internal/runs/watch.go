package runs

import (
	"sync"

	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/drafts"
	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/store"
)

// watch is this node's copy of one workflow's run and drafts, which all its subscribers share. Only the
// watcher's goroutine changes run, so it may read that without the mutex.
//
// Within one open run, version never goes back. When a crash has emptied the database's drafts, the copy
// keeps what it has until the writer has sent everything again, and subscribers see no gap.
type watch struct {
	workflow int64

	mutex       sync.RWMutex
	subscribers map[*Subscription]struct{}
	closed      bool
	run         store.Run
	runJSON     string
	drafts      drafts.Set
	version     int64
	changed     bool // since subscribers were last woken
	newcomers   bool // some subscriber waits for the first read after it came

	share  *budget.Share
	needed int // for drafts that were let go for want of memory; else 0
}

func (w *watch) add(s *Subscription) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.subscribers[s], w.newcomers = struct{}{}, true
}

func (w *watch) remove(s *Subscription) (wasLast bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	delete(w.subscribers, s)
	if len(w.subscribers) == 0 {
		w.closed = true
		w.share.Release()
	}
	return w.closed
}

func (w *watch) isClosed() bool {
	w.mutex.RLock()
	defer w.mutex.RUnlock()
	return w.closed
}

// hold makes the share cover so many bytes, or reports that the budget lacks them.
func (w *watch) hold(bytes int) bool {
	const step = 16 << 10 // less than one step is part of what any socket costs
	return !w.closed && w.share.Resize(bytes-bytes%step) == nil
}

// size counts the run twice, as it is held both in parts and as text.
func (w *watch) size() int { return 2*len(w.runJSON) + w.drafts.Size() }

// setRun leaves the copy as it is if there is no memory for the run. The next poll tries again.
func (w *watch) setRun(run store.Run) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	text, keepsDrafts := JSON(run), run.ID == w.run.ID && run.State.Open()
	size := 2 * len(text)
	if keepsDrafts {
		size += w.drafts.Size()
	}
	if !w.hold(size) {
		return
	}
	if !keepsDrafts {
		w.dropDrafts()
		w.needed = 0
	}
	w.run, w.runJSON, w.changed = run, text, true
}

func (w *watch) dropDrafts() {
	w.drafts.Replace("[]")
	w.version = 0
}

func (w *watch) wantsDrafts() (after int64, wanted bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.needed > 0 && w.hold(w.needed) {
		w.needed = 0
	}
	return w.version, w.run.State.Open() && w.needed == 0
}

// catchUp applies a delta that was read.
func (w *watch) catchUp(delta feed.Delta) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.apply(delta)
}

// take applies a delta that the feed brought, and says what must be read all the same.
func (w *watch) take(delta feed.Delta) staleness {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if delta.Run != "" && delta.Run != w.run.ID || w.run.State == store.Lost {
		return staleRun // it has begun or revived, which subscribers must hear first
	}
	w.apply(delta)
	if delta.Run == "" || w.version < delta.To {
		return staleDrafts
	}
	w.wakeAll()
	return current
}

// apply passes over a delta that the copy has, or that does not follow it. Reads and the feed may overtake each other.
// Drafts that outgrow the budget are let go until it has enough: their messages will come all the same.
func (w *watch) apply(delta feed.Delta) {
	switch {
	case delta.Run != w.run.ID || !w.run.State.Open() || w.needed > 0 || delta.To <= w.version:
		return
	case delta.From == w.version:
		w.drafts.Apply(delta.Changes)
	case delta.From == 0:
		w.drafts.Replace(delta.Changes)
	default:
		return
	}
	w.version, w.changed = delta.To, true
	if size := w.size(); !w.hold(size) {
		w.needed = size
		w.dropDrafts()
	}
}

// publish ends a read, and wakes the subscribers that it has an update for.
func (w *watch) publish(runWasRead bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.hold(w.size())
	if w.newcomers && runWasRead {
		for s := range w.subscribers {
			s.admitted = true
		}
		w.newcomers, w.changed = false, true
	}
	w.wakeAll()
}

func (w *watch) wakeAll() {
	if w.changed {
		for s := range w.subscribers {
			s.wake()
		}
	}
	w.changed = false
}
