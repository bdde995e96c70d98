package chats

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/text"
)

// Branch is an attempt as the route `branches` gives it.
type Branch struct {
	ForkThreadTS string

	branch  *fold.Branch
	history *History
}

// Branches calls each for the alternatives to a checkpoint on the latest chain, or returns fold.ErrOffChain. A
// branch is valid only during its call, and takes time for what it does not share with that chain.
func (c *Chat) Branches(ctx context.Context, threadTS string, scope fold.Scope, each func(Branch) error) (err error) {
	var found []*fold.Branch
	c.withTree(func(tree *fold.Tree) { found, err = tree.Branches(threadTS, scope) })
	if len(found) == 0 {
		return err
	}
	latest, err := c.History(ctx, found[0].Beside)
	if err != nil {
		return err
	}
	shared := latest.list.flat()
	// Each group is loaded while the one before is folded. Thousands of forks outweigh the cache of packs, and
	// decompressing those takes half as long as folding.
	var ahead sync.WaitGroup
	current, next := c.loadBranches(ctx, found), branchGroup{}
	defer func() {
		ahead.Wait()
		current.share.Release()
		next.share.Release()
	}()
	for len(found) > 0 && current.err == nil {
		found = found[len(current.branches):]
		if len(found) > 0 {
			ahead.Go(func() { next = c.loadBranches(ctx, found) })
		}
		for _, branch := range current.branches {
			if err := current.chat.withBranch(ctx, shared, branch, each); err != nil {
				return err
			}
		}
		ahead.Wait()
		current.share.Release()
		current, next = next, branchGroup{}
	}
	return current.err
}

// branchGroup is the branches that were loaded together.
type branchGroup struct {
	branches []*fold.Branch
	chat     Chat // with their blobs
	share    *budget.Share
	err      error
}

// loadedTogether counts the first branches whose blobs are few enough for one load, and returns those. A large branch
// comes alone and without any, and loads its own as it is folded.
func loadedTogether(branches []*fold.Branch) (count int, blobs []*fold.Blob) {
	const mostBytes, perBlob = 512 << 10, 1 << 10 // small to the budget, so it keeps no large branch from its memory
	size := 0
	for _, branch := range branches {
		own := append(branch.Statuses(), branch.Blobs...)
		if size += inflatedSizeOf(own) + perBlob*len(own); size > mostBytes {
			break
		}
		count, blobs = count+1, append(blobs, own...)
	}
	slices.SortFunc(blobs, fold.CompareIDs)
	return max(count, 1), slices.Compact(blobs)
}

// loadBranches loads as many of the first branches as go together.
func (c *Chat) loadBranches(ctx context.Context, branches []*fold.Branch) branchGroup {
	count, blobs := loadedTogether(branches)
	ctx, memory := c.service.reserve(ctx)
	g := branchGroup{branches: branches[:count], chat: *c, share: memory.share}
	g.chat.preloaded = make(map[int64]*text.Blob, len(blobs))
	if g.err = memory.keep(ctx, inflatedSizeOf(blobs)); g.err == nil {
		g.err = c.Load(ctx, blobs, func(blob *fold.Blob, content *text.Blob) error {
			g.chat.preloaded[blob.ID] = content
			return nil
		})
	}
	return g
}

func (c *Chat) withBranch(ctx context.Context, shared *stepList, branch *fold.Branch, use func(Branch) error) error {
	ctx, memory := c.service.reserve(ctx)
	defer memory.release()
	statuses, err := c.Texts(ctx, branch.Statuses())
	if err != nil {
		return err
	}
	forkThreadTS := branch.ForkThreadTS(statuses)
	blobs := blobList{branch.Beside.Blobs[:branch.Keep], branch.Blobs}
	list, err := c.foldUncached(ctx, progress{list: shared.after(branch.Keep)}, blobs)
	if err != nil {
		return err
	}
	return use(Branch{forkThreadTS, branch, &History{chat: c, list: list, blobs: blobs}})
}

// Messages yields the messages that only this branch has.
func (b Branch) Messages(ctx context.Context) iter.Seq2[history.Message, error] {
	own := b.history.Total()
	if list := b.history.list; list.last().Standing < b.branch.Keep {
		own -= list.sums(b.branch.Keep).Total
	}
	return func(yield func(history.Message, error) bool) {
		for message, err := range b.history.Newest(ctx, own) {
			if (err != nil || b.branch.Has(message.Stamp.ThreadTS)) && !yield(message, err) {
				return
			}
		}
	}
}

// Alternatives returns the counts of the branch's checkpoints, by thread_ts.
func (b Branch) Alternatives() map[string]int { return b.branch.Alternatives }
