package chats

import (
	"context"
	"sync"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/store"
)

// index is a workflow's tree, and how far into the database's writes it reaches.
type index struct {
	memory *budget.Common

	mutex sync.Mutex
	tree  *fold.Tree

	// These are under the entry's lock for syncing.
	workflow  store.Workflow
	lastWrite store.LastWrite
	weight    int
	// staged is the batch that the last writes were read from. If it fails, they are like those that a restore has undone.
	staged store.Staged
}

func (s *Service) newIndex(epoch int64) *index {
	x := &index{memory: s.options.Budget.Common(), tree: fold.NewTree(s.options.View, epoch)}
	x.workflow.Head.Epoch = epoch
	return x
}

// detectsRestore is false if the index may rest on a redaction that no checkpoint has followed. A redaction leaves
// no row by which to know it again, so another one after a restore would pass for it.
func (x *index) detectsRestore() bool {
	return x.workflow.Head.Epoch == 0 || x.workflow.Head.Nonce == x.lastWrite.Nonce
}

// costPerWrite is a guess at what a write's metadata takes while it is read, before anything tells its size.
const costPerWrite = 2 << 10

// sync extends an entry's index up to the database's head, or builds it anew if it does not lead there. It
// spares a query if the changes that it needs have been read ahead, which may be nil.
func (s *Service) sync(ctx context.Context, entry *cacheEntry, head store.Head, ahead *changesAhead) (*index, error) {
	x := entry.read().index
	if x != nil && x.workflow.Head == head {
		return x, nil
	} else if x == nil || !x.detectsRestore() {
		x = s.newIndex(head.Epoch)
	}
	ctx, memory := s.reserve(ctx)
	defer memory.release()
	for {
		changes, found := ahead.take(x)
		if !found {
			var err error
			changes, err = s.changes(ctx, entry.id, store.Since{LastWrite: x.lastWrite, Revision: head.Revision}, costPerWrite*int(head.Revision-x.workflow.Head.Revision))
			if err != nil {
				return nil, err
			}
		}
		if changes.Head.Epoch != x.workflow.Head.Epoch || !changes.Continues {
			x = s.newIndex(changes.Head.Epoch)
			continue
		}
		x.extend(changes)
		s.cache.update(entry, func(c *contents) {
			if c.history != nil && c.history.epoch != x.workflow.Head.Epoch {
				c.history, c.values = nil, nil // they hold text that has been redacted
			}
			c.index, c.indexWeight = x, x.weight
		})
		return x, nil
	}
}

// lockForSync gives another's batch the time to commit what the index has of it, or that would be built anew.
func (e *cacheEntry) lockForSync(ctx context.Context) error {
	if err := e.syncing.acquire(ctx); err != nil {
		return err
	}
	x := e.read().index
	if x == nil || !x.staged.Conflicts(ctx) {
		return nil
	}
	staged := x.staged
	e.syncing.release()
	staged.Wait()
	return e.syncing.acquire(ctx)
}

// readChanges reads metadata of about so many bytes, which the context's share counts from then on.
func (s *Service) readChanges(ctx context.Context, since map[int64]store.Since, bytes int) (map[int64]store.Changes, error) {
	if err := budget.From(ctx).Wait(ctx, max(bytes, 0)); err != nil {
		return nil, err
	}
	return s.options.Store.Changes(ctx, since)
}

func (s *Service) changes(ctx context.Context, id int64, since store.Since, bytes int) (store.Changes, error) {
	all, err := s.readChanges(ctx, map[int64]store.Since{id: since}, bytes)
	if err == nil && !all[id].Exists {
		err = store.ErrNotFound
	}
	return all[id], err
}

func (x *index) extend(changes store.Changes) {
	const perCheckpoint, perBlob = 360, 220 // the tree's own structures
	for i, checkpoint := range changes.Checkpoints {
		if isNew := changes.CheckpointRevisions[i] > x.lastWrite.Revision; isNew {
			x.weight += perCheckpoint + len(checkpoint.ThreadTS)
		}
	}
	for _, blob := range changes.Blobs {
		x.weight += perBlob + len(blob.Channel) + len(blob.Version)
	}
	x.workflow, x.lastWrite, x.staged = changes.Workflow, changes.LastWrite, changes.Staged
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.tree.Add(changes.Checkpoints, changes.Blobs)
}
