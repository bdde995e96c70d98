package chats

import (
	"cmp"
	"context"
	"errors"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/host"
	"github.com/chatfold/chatfold/server/internal/budget"
)

// cachedHistory is the steps of a chain, with what the cache needs to know of them. It never changes
// once it is in the cache.
type cachedHistory struct {
	list   *stepList // has no base
	cursor fold.Cursor
	epoch  int64
	memory *budget.Common  // shared with the histories whose arrays it took over
	keys   *host.KeyFilter // under the lock for folding, and taken over with the arrays
	// keepsTexts is true once a snapshot had an entry without an id. Matching one needs every text.
	keepsTexts bool

	serial      int64 // of the chat that it was folded for
	unsavedCost int   // of the blobs folded since it was last saved
	savedWeight int   // its weight then
}

func (h *cachedHistory) weight() int {
	if h == nil {
		return 0
	}
	return h.list.last().weight
}

// start is a history that a fold can go on from, after so many of its steps.
type start struct {
	*cachedHistory
	keep int
}

func (c *Chat) emptyStart() start {
	return start{cachedHistory: &cachedHistory{list: &stepList{}, memory: c.service.options.Budget.Common()}}
}

func (c *Chat) cachedStart(entry *cacheEntry, chain *fold.Chain) start {
	cached := entry.read().history
	if cached == nil {
		return c.emptyStart()
	}
	keep, _ := c.Keep(cached.cursor, chain)
	return start{cached, keep}
}

// History returns the history of one of the chat's chains.
func (c *Chat) History(ctx context.Context, chain *fold.Chain) (*History, error) {
	entry := c.entry()
	from := c.cachedStart(entry, chain)
	var list *stepList
	var err error
	switch {
	case from.keep == len(chain.Blobs):
		c.countRead(from, chain)
		list, err = from.list.after(from.keep), from.join(ctx)
	case chain == c.Latest:
		list, err = c.foldLatest(ctx, entry)
	default:
		list, err = c.foldAside(ctx, c.bestStart(ctx, from, chain), chain)
	}
	if err != nil {
		return nil, err
	}
	return &History{chat: c, list: list, blobs: blobList{first: chain.Blobs}}, nil
}

// join counts the history against the budget for as long as the context's share lasts.
func (h *cachedHistory) join(ctx context.Context) error {
	return budget.From(ctx).Join(ctx, h.memory, h.weight())
}

func (c *Chat) countRead(from start, chain *fold.Chain) {
	c.service.options.Metrics.Reads.WithLabelValues("cache", Outcome(from.list.len(), from.keep, chain)).Inc()
}

// foldAside folds a chain that the cache does not keep.
func (c *Chat) foldAside(ctx context.Context, from start, chain *fold.Chain) (*stepList, error) {
	c.countRead(from, chain)
	if err := from.join(ctx); err != nil {
		return nil, err
	}
	folded, err := c.fold(ctx, progress{list: from.list.after(from.keep), keepsTexts: from.keepsTexts}, blobList{first: chain.Blobs})
	if err != nil {
		return nil, err
	}
	return folded.list, budget.From(ctx).Wait(ctx, folded.added)
}

// foldLatest folds the latest chain once for all who wait for it, and caches the result.
func (c *Chat) foldLatest(ctx context.Context, entry *cacheEntry) (*stepList, error) {
	var result start
	err := entry.folding.do(ctx, func(ctx context.Context) error {
		ctx, memory := c.service.reserve(ctx)
		defer memory.share.Release()
		cached := c.cachedStart(entry, c.Latest) // whoever had the lock before may have done the work
		if cached.keep == len(c.Latest.Blobs) {
			c.countRead(cached, c.Latest)
			result = cached
			return nil
		}
		if entry.read().tooLarge == c.Latest.Cursor {
			return budget.ErrNeverFits
		}
		from := cached
		if c.preloaded == nil {
			from = c.bestStart(ctx, cached, c.Latest)
		}
		c.countRead(from, c.Latest)
		next, err := c.successor(ctx, from, c.replaces(cached))
		if errors.Is(err, budget.ErrNeverFits) {
			c.service.cache.update(entry, func(held *contents) { held.tooLarge = c.Latest.Cursor })
		}
		if err != nil {
			return err
		}
		result = start{next, next.list.len()}
		if c.replaces(cached) {
			c.service.remember(entry, next)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return result.list.after(result.keep), result.join(ctx)
}

// replaces is false for a reader that a later one has overtaken. It is false too for the first few
// checkpoints after a missing parent: that is likely on its way, and then the cached history is good again.
func (c *Chat) replaces(cached start) bool {
	const few = 16
	awaitsParent := c.Latest.Incomplete && cached.keep == 0 && len(c.Latest.Blobs) < min(few, cached.list.len())
	return c.serial >= cached.serial && !awaitsParent
}

// successor folds the latest chain from a start. Only the history that replaces it may take over its arrays.
func (c *Chat) successor(ctx context.Context, from start, replaces bool) (*cachedHistory, error) {
	if err := from.join(ctx); err != nil {
		return nil, err
	}
	begin := progress{list: from.list.after(from.keep), keepsTexts: from.keepsTexts}
	takesOver := replaces && from.keep == from.list.len()
	if takesOver {
		begin.list, begin.keys = &stepList{steps: from.list.steps, shown: from.list.shown}, from.keys
	}
	folded, err := c.fold(ctx, begin, blobList{first: c.Latest.Blobs})
	if err != nil {
		return nil, err
	}
	next := *from.cachedHistory
	next.list, next.cursor, next.epoch, next.serial = folded.list.flat(), c.Latest.Cursor, c.Head.Epoch, c.serial
	next.keepsTexts, next.keys = folded.keepsTexts, cmp.Or(folded.keys, new(host.KeyFilter))
	next.unsavedCost += refoldCostOf(c.Latest.Blobs[from.keep:])
	if !takesOver || folded.list != begin.list {
		next.memory = c.service.options.Budget.Common()
	}
	return &next, nil
}

// fold appends to a list the steps of those blobs that it lacks.
func (c *Chat) fold(ctx context.Context, begin progress, blobs blobList) (progress, error) {
	result, err := c.foldOnto(ctx, begin, blobs)
	if errors.Is(err, host.ErrNeedsTexts) {
		return c.foldOnto(ctx, progress{list: &stepList{}, keepsTexts: true}, blobs)
	}
	return result, err
}
