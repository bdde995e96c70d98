package text

import (
	"sync/atomic"

	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/lru"
)

// recentPacks keeps the packs that were last loaded of some workflows, since the next snapshot or state needs
// nearly the same ones. They are never checked against the database: a text that is built from a stale pack fails
// its seal, and is then loaded anew. Goroutines may share it, and nil keeps nothing.
type recentPacks struct {
	readers       *lru.Cache[int64, *atomic.Pointer[Reader]]
	tooMuchToKeep int // more than half the memory would push out all others
}

const (
	recentPacksMemory = 32 << 20
	worthKeeping      = 128 << 10 // less is quick to load again
	emptySlotWeight   = 256
)

func newRecentPacks(changes *feed.Feed, memory int) *recentPacks {
	p := &recentPacks{readers: lru.New[int64, *atomic.Pointer[Reader]](memory), tooMuchToKeep: memory / 2}
	changes.Watch(func(change feed.Change) {
		if change.Kind == feed.Redacted || change.Kind == feed.Deleted {
			p.readers.Remove(change.Workflow)
		}
	})
	return p
}

func (p *recentPacks) slot(workflow int64) *atomic.Pointer[Reader] {
	return p.readers.Get(workflow, func() (*atomic.Pointer[Reader], int) {
		return new(atomic.Pointer[Reader]), emptySlotWeight
	})
}

// take returns the workflow's reader, which nobody else gets until it is kept again, or nil.
func (p *recentPacks) take(workflow int64) *Reader {
	if p == nil {
		return nil
	}
	slot := p.slot(workflow)
	p.readers.Weigh(workflow, slot, emptySlotWeight)
	return slot.Swap(nil)
}

func (p *recentPacks) keep(workflow int64, reader *Reader) {
	if p == nil || reader == nil {
		return
	}
	if weight := reader.Weight(); worthKeeping < weight && weight < p.tooMuchToKeep {
		slot := p.slot(workflow)
		slot.Store(reader)
		p.readers.Weigh(workflow, slot, weight)
	}
}
