package chats

import (
	"sync"
	"time"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/lru"
)

// cacheEntry is what the server remembers of one workflow.
//
// None of it is believed without a check against the database. Every read first fetches the workflow's
// head, and brings the index up to it. The history and the values are then held against that index: the
// history by its cursor, and the values by the blobs that they were folded from. So an entry may be stale
// or be dropped at any moment, and nodes never have to tell each other to forget anything.
//
// Readers work on a copy of contents. All that it points to is either never changed or has a lock of its own.
type cacheEntry struct {
	id int64
	// Whoever holds one of these does the work that those waiting for it would have done too.
	syncing semaphore
	folding workLock

	mutex    sync.Mutex
	contents contents
}

type contents struct {
	index        *index
	indexWeight  int
	history      *cachedHistory
	values       *values
	tooLarge     fold.Cursor // of a chain whose history did not fit in memory, and will not next time
	unfoldedCost int         // of the chat blobs that this node wrote since the last fold
}

func (e *cacheEntry) read() contents {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.contents
}

const emptyEntryWeight = 1 << 10

func (c contents) weight() int {
	return emptyEntryWeight + c.indexWeight + c.history.weight() + c.values.weight()
}

// cache holds the entries that fit its size, and one more that does not.
type cache struct {
	options Options
	entries *lru.Cache[int64, *cacheEntry]

	mutex    sync.Mutex
	oversize oversize
}

// oversize is an entry that outweighs the whole cache, even without the text of its older messages.
// Building it anew would take seconds for each read, so while it is in use it stays, and counts against the budget.
type oversize struct {
	entry *cacheEntry
	share *budget.Share
	used  time.Time
}

const (
	idleLimit         = time.Hour
	oversizeIdleLimit = 30 * time.Second
)

func newCache(options Options) *cache {
	return &cache{options: options, entries: lru.New[int64, *cacheEntry](options.CacheBytes)}
}

// entry returns a workflow's entry, or makes it.
func (c *cache) entry(id int64) *cacheEntry {
	create := func() (*cacheEntry, int) {
		return &cacheEntry{id: id, syncing: make(semaphore, 1), folding: workLock{lock: make(semaphore, 1)}}, emptyEntryWeight
	}
	if c.options.CacheOff {
		entry, _ := create()
		return entry
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if entry := c.oversize.entry; entry != nil && entry.id == id {
		c.oversize.used = time.Now()
		return entry
	}
	return c.entries.Get(id, create)
}

// update changes an entry, and makes room for it.
func (c *cache) update(entry *cacheEntry, change func(*contents)) {
	entry.mutex.Lock()
	defer entry.mutex.Unlock()
	change(&entry.contents)
	if c.options.CacheOff {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if entry.contents.weight() > c.options.CacheBytes || entry == c.oversize.entry {
		if c.keepOversize(entry) {
			c.entries.Remove(entry.id)
		} else {
			entry.contents.history, entry.contents.values = nil, nil // the index may still fit
		}
	}
	c.entries.Weigh(entry.id, entry, entry.contents.weight())
	c.options.Metrics.CacheBytes.Set(float64(c.entries.Weight()))
}

// keepOversize makes an entry the oversize one, if the budget has the room right now. Its readers join the same
// memory, so that is counted once.
func (c *cache) keepOversize(entry *cacheEntry) bool {
	held, share := entry.contents, c.options.Budget.Share()
	fits := held.weight() <= c.options.Budget.Limit()/4*3 && share.Take(held.values.weight()) == nil &&
		(held.index == nil || share.TryJoin(held.index.memory, held.indexWeight)) &&
		(held.history == nil || share.TryJoin(held.history.memory, held.history.weight()))
	if fits || entry == c.oversize.entry {
		c.dropOversize()
	}
	if fits {
		c.oversize = oversize{entry, share, time.Now()}
	} else {
		share.Release()
	}
	return fits
}

func (c *cache) dropOversize() {
	c.oversize.share.Release()
	c.oversize = oversize{}
}

func (c *cache) remove(id int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if entry := c.oversize.entry; entry != nil && entry.id == id {
		c.dropOversize()
	}
	c.entries.Remove(id)
}

func (c *cache) forgetIdle(now time.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if now.Sub(c.oversize.used) > oversizeIdleLimit {
		c.dropOversize()
	}
	c.entries.Expire(now.Add(-idleLimit))
	c.options.Metrics.CacheBytes.Set(float64(c.entries.Weight()))
}
