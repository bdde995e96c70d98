// Package feed announces what changed in the database: at once to the parts of this node that watch,
// and by a hint to the other nodes. Hints may get lost, so a watcher must also be able to find a change
// by looking.
package feed

import "sync"

// Kind is what a change did to a workflow. Its value is how a hint spells it.
type Kind byte

// The kinds of change.
const (
	Created       Kind = 'n'
	Checkpoint    Kind = 'c'
	PendingWrites Kind = 'p'
	Described     Kind = 'm' // its owner, title or the like
	Redacted      Kind = 'x'
	Deleted       Kind = 'd'
	Run           Kind = 'r' // its latest run began, or changed
	Drafts        Kind = 't' // that run's drafts changed, which happens many times a second
)

// Change is one committed change of one workflow.
type Change struct {
	Workflow int64
	Kind     Kind
	Remote   bool // another node made it, and nothing below is known

	ChatBlobSizes []int // the stored size of each chat blob that it brought
	SummaryBehind bool  // the workflow's summary must be made anew
}

// Feed passes changes on. Goroutines may share it.
type Feed struct {
	hints *hints

	mutex    sync.RWMutex
	watchers []func(Change)
	onGap    []func()
}

// New returns a feed. Call Run for it to exchange hints with other nodes.
func New() *Feed { return &Feed{hints: newHints()} }

// Watch has a function called for every change. It runs before the writer gets its reply, so it must
// not wait for anything.
func (f *Feed) Watch(watcher func(Change)) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.watchers = append(f.watchers, watcher)
}

// OnGap has a function called whenever hints of other nodes may have been lost. It must not wait either.
func (f *Feed) OnGap(missed func()) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.onGap = append(f.onGap, missed)
}

// Announce passes on a change that this node made.
func (f *Feed) Announce(change Change) {
	f.tellWatchers(change)
	f.hints.add(hint{change.Workflow, change.Kind})
}

func (f *Feed) tellWatchers(change Change) {
	f.mutex.RLock()
	defer f.mutex.RUnlock()
	for _, watcher := range f.watchers {
		watcher(change)
	}
}

func (f *Feed) tellOfGap() {
	f.mutex.RLock()
	defer f.mutex.RUnlock()
	for _, missed := range f.onGap {
		missed()
	}
}
