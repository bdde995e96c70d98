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

	serial int64 // of the chat that it was folded for
}

func (h *cachedHistory) weight() int {
	if h == nil {
		return 0
	}
	return h.list.last().weight
}

// resumePoint is a history that a fold can go on from, after so many of its steps.
type resumePoint struct {
	*cachedHistory
	keep int
}

func (c *Chat) fromNothing() resumePoint {
	return resumePoint{cachedHistory: &cachedHistory{list: &stepList{}, memory: c.service.options.Budget.Common()}}
}

func (c *Chat) fromCache(entry *cacheEntry, chain *fold.Chain) resumePoint {
	cached := entry.read().history
	if cached == nil {
		return c.fromNothing()
	}
	return resumePoint{cached, c.Keep(cached.cursor, chain)}
}

// History returns the history of one of the chat's chains. Every history is read this way: the cached steps that still
// stand are kept, and the module folds the rest.
func (c *Chat) History(ctx context.Context, chain *fold.Chain) (*History, error) {
	entry := c.entry()
	from := c.fromCache(entry, chain)
	h := &History{chat: c, list: from.list.after(from.keep), blobs: blobList{first: chain.Blobs}}
	var err error
	if chain.Cursor == c.Latest.Cursor && from.keep < len(chain.Blobs) {
		h.list, err = c.foldLatest(ctx, entry)
	} else {
		c.countRead(from, chain)
		if err = from.join(ctx); err == nil && from.keep < len(chain.Blobs) {
			h.list, err = c.foldUncached(ctx, progress{list: h.list, keepsTexts: from.keepsTexts}, h.blobs)
		}
	}
	if err != nil {
		return nil, err
	}
	return h, nil
}

// join counts the history against the budget for as long as the context's share lasts.
func (h *cachedHistory) join(ctx context.Context) error {
	return budget.From(ctx).Join(ctx, h.memory, h.weight())
}

func (c *Chat) countRead(from resumePoint, chain *fold.Chain) {
	c.service.options.Metrics.Reads.WithLabelValues("cache", Outcome(from.list.len(), from.keep, chain)).Inc()
}

// foldUncached folds a chain that the cache does not keep. The context's share counts the steps that it adds.
func (c *Chat) foldUncached(ctx context.Context, begin progress, blobs blobList) (*stepList, error) {
	folded, err := c.fold(ctx, begin, blobs)
	if err != nil {
		return nil, err
	}
	return folded.list, budget.From(ctx).Wait(ctx, folded.added)
}

// foldLatest folds the latest chain once for all who wait for it, and caches the result.
func (c *Chat) foldLatest(ctx context.Context, entry *cacheEntry) (*stepList, error) {
	var result resumePoint
	err := entry.folding.do(ctx, func(ctx context.Context) error {
		ctx, memory := c.service.reserve(ctx)
		defer memory.release()
		cached := c.fromCache(entry, c.Latest) // whoever had the lock before may have done the work
		if cached.keep == len(c.Latest.Blobs) {
			c.countRead(cached, c.Latest)
			result = cached
			return nil
		}
		if entry.read().tooLarge == c.Latest.Cursor {
			return budget.ErrNeverFits
		}
		c.countRead(cached, c.Latest)
		next, err := c.foldNext(ctx, cached, c.replaces(cached))
		if errors.Is(err, budget.ErrNeverFits) {
			c.service.cache.update(entry, func(held *contents) { held.tooLarge = c.Latest.Cursor })
		}
		if err != nil {
			return err
		}
		result = resumePoint{next, next.list.len()}
		if c.replaces(cached) {
			c.service.cache.update(entry, func(held *contents) { held.history, held.unfoldedCost = next, 0 })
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
func (c *Chat) replaces(cached resumePoint) bool {
	const few = 16
	awaitsParent := c.Latest.Incomplete && cached.keep == 0 && len(c.Latest.Blobs) < min(few, cached.list.len())
	return c.serial >= cached.serial && !awaitsParent
}

// foldNext folds the latest chain from a point. Only the history that replaces it may take over its arrays.
func (c *Chat) foldNext(ctx context.Context, from resumePoint, replaces bool) (*cachedHistory, error) {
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
