package chats

import (
	"context"
	"errors"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
)

// Chat is a workflow as of one head. Goroutines may share it. It keeps the workflow's tree alive, though
// not its history, so do not hold it for longer than its context lasts.
type Chat struct {
	store.Workflow
	Latest *fold.Chain

	service     *Service
	index       *index // may have grown since
	indexWeight int
	serial      int64       // a chat that was opened later has a higher one
	uncached    *cacheEntry // stands in for the cache when that is off

	preloaded map[int64]*text.Blob // by id, for a chat on a Page or for some of its branches
}

// Open reads a workflow's head, and the metadata that is not in memory yet.
func (s *Service) Open(ctx context.Context, id int64) (*Chat, error) {
	workflow, err := s.options.Store.Workflow(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		s.cache.remove(id)
	}
	if err != nil {
		return nil, err
	}
	return s.openAt(ctx, workflow, nil)
}

// openAt is Open for a workflow whose row has just been read.
func (s *Service) openAt(ctx context.Context, workflow store.Workflow, ahead *changesAhead) (*Chat, error) {
	chat, err := s.open(ctx, workflow, ahead)
	if err != nil {
		return nil, err
	}
	return chat, budget.From(ctx).Join(ctx, chat.index.memory, chat.indexWeight)
}

func (s *Service) open(ctx context.Context, workflow store.Workflow, ahead *changesAhead) (*Chat, error) {
	entry := s.cache.entry(workflow.ID)
	if err := entry.lockForSync(ctx); err != nil {
		return nil, err
	}
	defer entry.syncing.release()
	index, err := s.sync(ctx, entry, workflow.Head, ahead)
	if err != nil {
		return nil, err
	}
	chat := &Chat{Workflow: workflow, service: s, index: index, indexWeight: index.weight, serial: s.opened.Add(1)}
	if index.workflow.Head != workflow.Head {
		chat.Workflow = index.workflow // it changed after its row was read, and so may its owner have
	}
	chat.withTree(func(tree *fold.Tree) { chat.Latest = tree.Latest() })
	if s.options.CacheOff {
		chat.uncached = entry
	}
	return chat, nil
}

func (c *Chat) entry() *cacheEntry {
	if c.uncached != nil {
		return c.uncached
	}
	return c.service.cache.entry(c.ID)
}

// forgetIndex has the next Open read all metadata again.
func (c *Chat) forgetIndex() {
	c.service.cache.update(c.entry(), func(held *contents) { held.index, held.indexWeight = nil, 0 })
}

func (c *Chat) withTree(read func(*fold.Tree)) {
	c.index.mutex.Lock()
	defer c.index.mutex.Unlock()
	read(c.index.tree)
}

// Chain returns a checkpoint's chain, or nil if it is unknown or out of the scope.
func (c *Chat) Chain(threadTS string, scope fold.Scope) (chain *fold.Chain) {
	c.withTree(func(tree *fold.Tree) {
		if tree.Has(threadTS, scope) {
			chain = tree.Chain(threadTS)
		}
	})
	return chain
}

// First returns the chain of the top-level checkpoint with the least thread_ts, or nil if there is none.
func (c *Chat) First() (chain *fold.Chain) {
	c.withTree(func(tree *fold.Tree) { chain = tree.First() })
	return chain
}

// Has reports whether a checkpoint is known and in a scope.
func (c *Chat) Has(threadTS string, scope fold.Scope) (has bool) {
	c.withTree(func(tree *fold.Tree) { has = tree.Has(threadTS, scope) })
	return has
}

// Keep applies the cursor rule against one of this chat's chains.
func (c *Chat) Keep(cursor fold.Cursor, chain *fold.Chain) (keep int) {
	c.withTree(func(tree *fold.Tree) { keep = tree.Keep(cursor, chain) })
	return keep
}

// Wrote reports whether a checkpoint has a blob in a channel.
func (c *Chat) Wrote(threadTS, channel string) (wrote bool) {
	c.withTree(func(tree *fold.Tree) { wrote = tree.Wrote(threadTS, channel) })
	return wrote
}

// Lacks reports whether a checkpoint has not arrived, though another names it as its parent.
func (c *Chat) Lacks(threadTS string) (lacks bool) {
	c.withTree(func(tree *fold.Tree) { lacks = tree.Lacks(threadTS) })
	return lacks
}

// IsWhole reports whether a checkpoint's state stands alone, whatever its ancestors hold.
func (c *Chat) IsWhole(threadTS string) (whole bool) {
	c.withTree(func(tree *fold.Tree) { whole = tree.IsWhole(threadTS) })
	return whole
}

// StateIsIncomplete reports whether a checkpoint's state needs an ancestor that has not arrived.
func (c *Chat) StateIsIncomplete(header store.Header) (incomplete bool) {
	c.withTree(func(tree *fold.Tree) { incomplete = tree.StateIsIncomplete(header.ThreadTS, header.ChannelKeys) })
	return incomplete
}

// Outcome names, for the metrics, how a history of some steps fared against a chain.
func Outcome(had, keep int, chain *fold.Chain) string {
	switch {
	case keep == had && keep == len(chain.Blobs):
		return "hit"
	case had == 0:
		return "miss"
	case keep == had:
		return "resume"
	case keep > 0:
		return "rewind"
	default:
		return "reset"
	}
}
