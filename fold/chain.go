package fold

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"sync"
)

// Chain is what the history of one checkpoint is folded from. It never changes, and goroutines may
// share it. The chain of a workflow without checkpoints has a zero Cursor.
type Chain struct {
	Cursor       Cursor
	Blobs        []*Blob        // the chat blobs in history order, one per step
	Alternatives map[string]int // the counts above 0, by thread_ts
	Incomplete   bool           // the walk stopped at a missing parent

	root, tip *node
	madeAt    int64 // the tree's clock

	digested sync.Once
	digest   digest
}

// ParentTS returns the parent of the chain's own checkpoint, or the empty text.
func (c *Chain) ParentTS() string {
	if c.tip == nil {
		return ""
	}
	return c.tip.ParentTS
}

// AlternativesDigest tells one value of Alternatives from another.
func (c *Chain) AlternativesDigest() [sha256.Size]byte {
	c.digested.Do(func() { c.digest = sha256.Sum256(fmt.Appendf(nil, "%#v", c.Alternatives)) }) // maps print sorted
	return c.digest
}

// Latest returns the chain of the greatest thread_ts in the top-level lineage.
func (t *Tree) Latest() *Chain {
	t.refresh()
	return t.latest.chain
}

// First returns the chain of the top-level checkpoint with the least thread_ts, or nil if there is none.
func (t *Tree) First() *Chain {
	first := t.Latest().Cursor.ThreadTS
	for threadTS := range t.nodes {
		if threadTS < first && t.Has(threadTS, TopLevel) {
			first = threadTS
		}
	}
	return t.Chain(first)
}

// Chain returns a checkpoint's chain, or nil if it is unknown.
func (t *Tree) Chain(threadTS string) *Chain {
	latest, n := t.Latest(), t.nodes[threadTS]
	switch n {
	case nil:
		return nil
	case t.tip:
		return latest
	}
	shared, rest := t.stepsBeside(n, latest, anyID)
	return t.newChain(n, append(latest.Blobs[:shared:shared], rest...), t.groups.counts(t.routeTo(n).has))
}

func (t *Tree) newChain(tip *node, blobs []*Blob, alternatives map[string]int) *Chain {
	return &Chain{
		Cursor: tip.blobs.cursor(t.salt, tip.ThreadTS), Blobs: blobs, Alternatives: alternatives, Incomplete: tip.root.ParentTS != "",
		root: tip.root, tip: tip, madeAt: t.clock,
	}
}

const anyID = 1<<63 - 1

// stepsBeside returns a node's steps, as if there were no id above maxID: first so many of a chain's,
// and then the rest. It takes time for what the two do not share.
func (t *Tree) stepsBeside(n *node, chain *Chain, maxID int64) (shared int, rest []*Blob) {
	var junction *node
	// Once its root has changed, the chain's tip may have ancestors that the chain knows nothing of.
	if chain.tip != nil && chain.root.derivedAt <= chain.madeAt {
		junction = t.commonAncestor(n, chain.tip)
	}
	return stepsAfter(n, junction, chain, maxID)
}

// stepsAfter is stepsBeside, given the deepest ancestor of n that is on the chain, or nil.
func stepsAfter(n, junction *node, chain *Chain, maxID int64) (shared int, rest []*Blob) {
	lowestID := int64(anyID)
	for onChain := false; n != nil; n = n.parent {
		onChain = onChain || n == junction
		// Steps are in the order of writing, so one that came late takes the walk past the junction.
		if onChain && n.starts(chain) && n.blobs.maxID <= maxID && (n.steps == 0 || n.lastStep.ID < lowestID) {
			shared = n.steps
			break
		}
		for step := range n.ownSteps(maxID) {
			rest, lowestID = append(rest, step), min(lowestID, step.ID)
		}
	}
	slices.SortFunc(rest, CompareIDs)
	return shared, rest
}

// starts reports whether the steps of a node on a chain are that chain's first ones.
func (n *node) starts(chain *Chain) bool {
	return n.derivedAt <= chain.madeAt && (n.steps == 0 || n.steps <= len(chain.Blobs) && chain.Blobs[n.steps-1] == n.lastStep)
}

// ownSteps yields the node's chat blobs that make a step, as if there were no id above maxID.
func (n *node) ownSteps(maxID int64) iter.Seq[*Blob] {
	return func(yield func(*Blob) bool) {
		for _, s := range n.slots {
			step := s.delta
			if step == nil || step.ID > maxID {
				step = s.snapshot
			}
			if step != nil && step.Channel == ChatChannel && step.ID <= maxID && !yield(step) {
				return
			}
		}
	}
}

// sumBlobs adds the node's chat blobs with ids up to maxID, also the snapshots that make no step.
func (n *node) sumBlobs(sum *blobSum, maxID int64) {
	for _, s := range n.slots {
		for _, blob := range [...]*Blob{s.snapshot, s.delta} {
			if blob != nil && blob.Channel == ChatChannel && blob.ID <= maxID {
				sum.add(blob)
			}
		}
	}
}
