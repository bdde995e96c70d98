package chats

import (
	"context"
	"errors"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/server/internal/store"
)

// Chat is a workflow as of one head. Goroutines may share it.
type Chat struct {
	store.Workflow
	Latest *fold.Chain

	service *Service
	memory  *memory
	index   *index // may have grown since
	serial  int64  // a chat that was opened later has a higher one
}

// Open reads a workflow's head, and the metadata that is not in memory yet.
func (s *Service) Open(ctx context.Context, id int64) (*Chat, error) {
	workflow, err := s.options.Store.Workflow(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		s.memories.Remove(id)
	}
	if err != nil {
		return nil, err
	}
	opened, err := s.OpenAll(ctx, []store.Workflow{workflow})
	if err != nil {
		return nil, err
	} else if len(opened) == 0 {
		return nil, store.ErrNotFound
	}
	return opened[0], nil
}

// OpenAll opens distinct workflows in at most two queries. It leaves out those deleted meanwhile.
func (s *Service) OpenAll(ctx context.Context, workflows []store.Workflow) ([]*Chat, error) {
	memories := make([]*memory, len(workflows))
	for i, workflow := range workflows {
		memories[i] = s.memoryOf(workflow.ID)
	}
	release, err := takeTurns(ctx, memories, func(m *memory) turn { return m.syncing })
	if err != nil {
		return nil, err
	}
	defer release()
	indexes, err := s.sync(ctx, workflows, memories)
	if err != nil {
		return nil, err
	}
	var opened []*Chat
	for i, workflow := range workflows {
		if indexes[i] == nil {
			continue
		}
		chat := &Chat{Workflow: workflow, service: s, memory: memories[i], index: indexes[i], serial: s.opened.Add(1)}
		chat.Head = chat.index.head
		chat.withTree(func(tree *fold.Tree) { chat.Latest = tree.Latest() })
		opened = append(opened, chat)
	}
	return opened, nil
}

// sync extends each index up to the database's head, or builds it anew if it does not lead there.
// That of a deleted workflow is nil.
func (s *Service) sync(ctx context.Context, workflows []store.Workflow, memories []*memory) ([]*index, error) {
	indexes := make([]*index, len(workflows))
	behind := map[int64]store.LastWrite{}
	for i, workflow := range workflows {
		if indexes[i], _, _ = memories[i].held(); indexes[i] == nil {
			indexes[i] = &index{tree: fold.NewTree(s.options.View, workflows[i].Head.Epoch)}
		}
		if indexes[i].head != workflow.Head {
			behind[workflow.ID] = indexes[i].lastWrite
		}
	}
	for len(behind) > 0 {
		changes, err := s.options.Store.Changes(ctx, behind)
		if err != nil {
			return nil, err
		}
		clear(behind)
		for i, m := range memories {
			change, asked := changes[m.id]
			switch {
			case !asked:
			case !change.Exists:
				indexes[i] = nil
			case change.Continues && change.Head.Epoch == indexes[i].head.Epoch || indexes[i].lastWrite == store.LastWrite{}:
				s.update(m, func() { m.index = indexes[i].extend(change) })
			default:
				indexes[i], behind[m.id] = &index{tree: fold.NewTree(s.options.View, change.Head.Epoch)}, store.LastWrite{}
			}
		}
	}
	return indexes, nil
}

func (x *index) extend(changes store.Changes) *index {
	const perCheckpoint, perBlob = 320, 240 // the tree's own structures
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.tree.Add(changes.Checkpoints, changes.Blobs)
	for i, checkpoint := range changes.Checkpoints {
		if changes.CheckpointRevisions[i] > x.lastWrite.Revision {
			x.weight += perCheckpoint + len(checkpoint.ThreadTS) + len(checkpoint.ParentTS)
		}
	}
	for _, blob := range changes.Blobs {
		x.weight += perBlob + len(blob.Channel) + len(blob.Version)
	}
	x.head, x.lastWrite = changes.Head, changes.LastWrite
	return x
}

func (c *Chat) withTree(read func(*fold.Tree)) {
	c.index.mutex.Lock()
	defer c.index.mutex.Unlock()
	read(c.index.tree)
}

// Chain returns a checkpoint's chain, or nil if it is unknown.
func (c *Chat) Chain(threadTS string) (chain *fold.Chain) {
	c.withTree(func(tree *fold.Tree) { chain = tree.Chain(threadTS) })
	return chain
}

// Keep applies the cursor rule against one of this chat's chains.
func (c *Chat) Keep(cursor fold.Cursor, chain *fold.Chain) (keep int) {
	c.withTree(func(tree *fold.Tree) {
		if asked := (keepQuestion{cursor, chain, c.index.head}); asked != c.index.asked {
			c.index.asked, c.index.keep = asked, tree.Keep(cursor, chain)
		}
		keep = c.index.keep
	})
	return keep
}

// Wrote reports whether a checkpoint has a blob in a channel.
func (c *Chat) Wrote(threadTS, channel string) (wrote bool) {
	c.withTree(func(tree *fold.Tree) { wrote = tree.Wrote(threadTS, channel) })
	return wrote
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
