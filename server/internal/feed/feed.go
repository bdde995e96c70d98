// Package feed announces what changed in the database: at once to the parts of this node that watch,
// and by a hint to the other nodes. A hint of drafts brings their new text along. Hints may get lost, so a
// watcher must also be able to find a change by looking.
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
	Delta    Delta // with Drafts, unless it is large or could not be carried
	Remote   bool  // another node made it, and nothing below is known

	ChatBlobSizes []int // the stored size of each chat blob that it brought
	SummaryBehind bool  // the workflow's summary must be made anew
}

// Delta is a change of a run's drafts, as the database has it. It spares watchers a read. The zero Delta is none.
type Delta struct {
	Run      string
	From, To int64
	Changes  string
}

// OfDrafts returns the change that a delta makes.
func OfDrafts(workflow int64, delta Delta) Change {
	const largest = 4 << 10 // fits into a payload
	if len(delta.Run)+len(delta.Changes) > largest {
		delta = Delta{}
	}
	return Change{Workflow: workflow, Kind: Drafts, Delta: delta}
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

// CarryDeltas has hints bring their deltas to the nodes that were given the same secret. Call it before any use.
func (f *Feed) CarryDeltas(secret string) { f.hints.secret = secret }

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

// Announce passes on changes that this node made.
func (f *Feed) Announce(changes ...Change) {
	if len(changes) > 0 {
		f.Tell(changes...)
		f.hints.add(changes)
	}
}

// Payloads spells changes for a caller that sends them itself, as it commits them. It then calls Tell in place of
// Announce. There are none unless the feed carries deltas.
func (f *Feed) Payloads(changes []Change) []string {
	if f.hints.secret == "" {
		return nil
	}
	return f.hints.payloads(changes)
}

// Tell passes changes to this node's watchers alone.
func (f *Feed) Tell(changes ...Change) {
	f.mutex.RLock()
	defer f.mutex.RUnlock()
	for _, change := range changes {
		for _, watcher := range f.watchers {
			watcher(change)
		}
	}
}

func (f *Feed) tellOfGap() {
	f.mutex.RLock()
	defer f.mutex.RUnlock()
	for _, missed := range f.onGap {
		missed()
	}
}
