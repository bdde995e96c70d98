package fold

import "slices"

// MissingTS returns the parent at which an incomplete chain ends, or the empty text.
func (c *Chain) MissingTS() string {
	if c.root == nil {
		return ""
	}
	return c.root.ParentTS
}

// ChainUpTo returns a checkpoint's chain as if there were no blob above maxID and no other attempt, and as if missingTS,
// unless that is empty, had still not arrived. That of an unknown checkpoint is empty.
func (t *Tree) ChainUpTo(threadTS, missingTS string, maxID int64) *Chain {
	latest, n := t.Latest(), t.nodes[threadTS]
	if n == nil {
		return &Chain{}
	} else if missingTS != "" {
		return t.chainAfter(n, missingTS, maxID)
	}
	shared, rest := t.stepsBeside(n, latest, maxID)
	chain, blobs := t.newChain(n, append(latest.Blobs[:shared:shared], rest...), nil), n.blobsUpTo(maxID)
	chain.Cursor = blobs.cursor(t.salt, threadTS)
	return chain
}

// chainAfter gives its chain no tip, as that node's sums may cover more than the chain does.
func (t *Tree) chainAfter(tip *node, missingTS string, maxID int64) *Chain {
	var blobs []*Blob
	var sum blobSum
	for n := tip; n != nil && n.ThreadTS != missingTS; n = n.parent {
		blobs = slices.AppendSeq(blobs, n.ownSteps(maxID))
		n.sumBlobs(&sum, maxID)
	}
	slices.SortFunc(blobs, CompareIDs)
	return &Chain{Cursor: sum.cursor(t.salt, tip.ThreadTS), Blobs: blobs, Incomplete: true}
}

// AttachmentUpTo is Attachment as if there were no blob above maxID. It prefers a blob on a checkpoint's chain.
func (t *Tree) AttachmentUpTo(id, threadTS string, maxID int64) (blob *Blob) {
	t.refresh()
	files, n := t.channels[AttachmentChannel], t.nodes[threadTS]
	if files == nil || n == nil {
		return nil
	}
	chain, isOnChain := t.routeTo(n), false
	for _, s := range files.slots {
		if s.first.Version == id && s.first.ID <= maxID && !s.node.Nested && (!isOnChain || chain.has(s.node)) {
			blob, isOnChain = s.first, chain.has(s.node)
		}
	}
	return blob
}
