package fold

// ChainUpTo returns a checkpoint's chain as if there were no blob above maxID, and no other attempt. That of an unknown
// checkpoint is empty.
func (t *Tree) ChainUpTo(threadTS string, maxID int64) *Chain {
	latest, n := t.Latest(), t.nodes[threadTS]
	if n == nil {
		return &Chain{}
	}
	shared, rest := t.stepsBeside(n, latest, maxID)
	chain, blobs := t.newChain(n, append(latest.Blobs[:shared:shared], rest...), nil), n.blobsUpTo(maxID)
	chain.Cursor = blobs.cursor(t.salt, threadTS)
	return chain
}

// AttachmentUpTo is Attachment as if there were no blob above maxID. It prefers a blob on a checkpoint's chain.
func (t *Tree) AttachmentUpTo(id, threadTS string, maxID int64) (blob *Blob, isOnChain bool) {
	t.refresh()
	files, n := t.channels[AttachmentChannel], t.nodes[threadTS]
	if files == nil || n == nil {
		return nil, false
	}
	chain := t.routeTo(n)
	for _, s := range files.slots {
		if s.first.Version == id && s.first.ID <= maxID && !s.node.Nested && (!isOnChain || chain.has(s.node)) {
			blob, isOnChain = s.first, chain.has(s.node)
		}
	}
	return blob, isOnChain
}
