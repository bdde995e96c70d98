package chats

import (
	"context"
	"errors"
	"strings"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/saved"
	"github.com/chatfold/chatfold/server/internal/store"
)

// smallestSave is the cost below which folding again is about as cheap as reading a saved history.
const smallestSave = 64 << 10

// refoldCost is what reading and folding a blob again costs, in bytes of a saved history.
func refoldCost(storedSize int) int { return storedSize + 8<<10 }

func refoldCostOf(blobs []*fold.Blob) (cost int) {
	for _, blob := range blobs {
		cost += refoldCost(blob.StoredSize)
	}
	return cost
}

// pendingSave is a history that waits to be saved.
type pendingSave struct {
	workflow int64
	history  *cachedHistory
	share    *budget.Share // keeps it counted meanwhile
}

// remember caches a history. It also has it saved, once folding it again would cost a quarter of what it weighed last
// time. A save stores next to nothing, since the blobs hold its text, but it does read all of that.
func (s *Service) remember(entry *cacheEntry, next *cachedHistory) {
	if !s.options.CacheOff && next.unsavedCost > max(next.savedWeight/4, smallestSave) {
		due := pendingSave{entry.id, new(*next), s.options.Budget.Share()}
		if due.share.TryJoin(next.memory, next.weight()) && offer(s.background.saves, due) {
			next.unsavedCost, next.savedWeight = 0, next.weight()
		} else {
			due.share.Release()
		}
	}
	s.cache.update(entry, func(held *contents) { held.history, held.unfoldedCost = next, 0 })
}

// save writes a history to the database, if the budget has the room right now. It is false if the database failed.
func (s *Service) save(due pendingSave) bool {
	defer due.share.Release()
	cached, share := due.history, s.options.Budget.Share()
	defer share.Release()
	if share.Take(cached.weight()) != nil {
		return true
	}
	h := saved.History{Cursor: cached.cursor, Steps: cached.list.steps, Sizes: make([]int, cached.list.len())}
	for i := range h.Sizes {
		h.Sizes[i] = cached.list.bytesAt(i)
	}
	data, entries := h.Encode()
	if err := s.options.Texts.SaveHistory(context.Background(), due.workflow, cached.epoch, data, entries); err != nil {
		s.options.Log.Warn("could not save a history", "workflow", due.workflow, "error", err)
		return false
	}
	s.options.Metrics.HistoriesSaved.Inc()
	return true
}

// bestStart returns the saved history if that gets a fold further than the cached one does. A saved
// history only spares work, so whatever is wrong with it makes it a miss.
func (c *Chat) bestStart(ctx context.Context, cached start, chain *fold.Chain) start {
	// With a history in memory, only another node that folded far ahead makes the query worth it.
	farAhead := refoldCostOf(chain.Blobs[cached.keep:]) > 2*foldAheadCost+cached.weight()
	if c.service.options.CacheOff || cached.list.len() > 0 && !farAhead {
		return cached
	}
	ctx, memory := c.service.reserve(ctx)
	defer memory.share.Release()
	h, err := c.loadSaved(ctx, memory)
	if err != nil {
		return cached
	}
	keep, _ := c.Keep(h.Cursor, chain)
	if keep <= cached.keep || keep > len(h.Steps) {
		return cached
	}
	const perEntry = 256
	entries := 0
	for i, blob := range chain.Blobs[:keep] {
		if h.Steps[i].BlobID != blob.ID {
			return cached
		}
		h.Steps[i].ThreadTS, h.Steps[i].ParentTS = blob.ThreadTS, blob.ParentTS // the tree's copies
		entries += 1 + len(h.Steps[i].Entries)
	}
	if memory.keep(ctx, memory.kept+perEntry*entries) != nil {
		return cached
	}
	from := c.emptyStart()
	from.list, from.keep = c.service.layOut(h.Steps[:keep], chain.Blobs, h.Sizes), keep
	from.savedWeight = from.weight()
	return from
}

func (c *Chat) loadSaved(ctx context.Context, memory *reservation) (h saved.History, err error) {
	loader := c.service.options.Texts.Loader(ctx, c.ID)
	defer loader.Close()
	row, err := loader.SavedHistory(ctx)
	if err != nil || row.Data == nil {
		return h, errors.Join(err, store.ErrNotFound)
	}
	// The text is held twice: as entries, and as messages.
	if err := memory.keep(ctx, len(row.Data)+2*(saved.InflatedSize(row.Data)+row.Entries.Size())); err != nil {
		return h, err
	}
	h, err = saved.Decode(row.Data, row.Entries.String())
	if err != nil {
		c.service.options.Log.Warn("ignoring a damaged saved history", "workflow", c.ID)
	}
	return h, err
}

func (s *Service) layOut(steps []history.Step, blobs []*fold.Blob, sizes []int) *stepList {
	list := &stepList{steps: steps[:0], shown: make([]shownStep, 0, cap(steps))}
	layout := list.layout(s.options.View)
	for i, step := range steps {
		if isBare(&step) {
			step.Entries = withOwnKeys(step.Entries)
			list.push(step, blobs[i].Action, layout.Skip(step, nil), sizes[i])
		} else {
			list.push(step, blobs[i].Action, layout.Next(step), sizes[i])
		}
	}
	return list
}

// withOwnKeys lets go of the saved history's text, which bare entries would otherwise keep for good.
func withOwnKeys(entries []history.Entry) []history.Entry {
	for i := range entries {
		entries[i] = history.Entry{Key: strings.Clone(entries[i].Key)}
	}
	return entries
}
