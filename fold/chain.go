package fold

import (
	"cmp"
	"maps"
	"slices"
)

// Chain is what the history of one checkpoint is folded from. It never changes, and goroutines may
// share it. The chain of a workflow without checkpoints has a zero Cursor.
type Chain struct {
	Cursor       Cursor
	Blobs        []*Blob        // the chat blobs in history order, one per step
	Alternatives map[string]int // the counts above 0, by thread_ts
	Incomplete   bool           // the walk stopped at a missing parent

	cover  cover
	recent []prefix // the last few chains that this one only appended to
}

// prefix is an earlier chain whose steps all still stand.
type prefix struct {
	cursor Cursor
	steps  int
}

// Latest returns the chain of the greatest thread_ts in the top-level lineage.
func (t *Tree) Latest() *Chain {
	t.refresh()
	return t.latest
}

// Chain returns a checkpoint's chain, or nil if it is unknown.
func (t *Tree) Chain(threadTS string) *Chain {
	switch path := t.pathOf(threadTS); {
	case path == nil:
		return nil
	case threadTS == t.lastAt:
		return t.latest
	default:
		return t.chainOf(path)
	}
}

func (t *Tree) chainOf(path []*node) *Chain {
	if len(path) == 0 {
		return &Chain{}
	}
	chain := &Chain{Incomplete: path[0].ParentTS != "", Alternatives: map[string]int{}}
	chain.Blobs = historyOrder(path, anyID, &chain.cover)
	chain.Cursor = chain.cover.cursor(t.salt, path[len(path)-1].ThreadTS)
	for _, n := range path {
		if count := t.alternativesOf(n); count > 0 {
			chain.Alternatives[n.ThreadTS] = count
		}
	}
	return chain
}

// extended returns the chain with one more checkpoint, whose blobs have the highest ids.
func (c *Chain) extended(t *Tree, n *node) *Chain {
	if n.parent == nil {
		return t.chainOf([]*node{n})
	}
	const remembered = 16
	next := *c
	// Appending in place is safe: c keeps its length, and only the newest chain is ever extended.
	next.Blobs = append(c.Blobs, historyOrder([]*node{n}, anyID, &next.cover)...)
	next.Cursor = next.cover.cursor(t.salt, n.ThreadTS)
	next.recent = append(c.recent[max(0, len(c.recent)-remembered):], prefix{c.Cursor, len(c.Blobs)})
	if count := t.alternativesOf(n); count > 0 {
		next.Alternatives = maps.Clone(c.Alternatives)
		next.Alternatives[n.ThreadTS] = count
	}
	return &next
}

const anyID = 1<<63 - 1

// historyOrder returns the chat blobs of these checkpoints that yield a step, as if there were no id
// above maxID. It adds them to the cover, and the dropped snapshots too.
func historyOrder(path []*node, maxID int64, covered *cover) []*Blob {
	order := make([]*Blob, 0, len(path))
	for _, n := range path {
		for _, s := range n.slots {
			if s.first.Channel != ChatChannel {
				continue
			}
			var stands *Blob
			for _, blob := range [...]*Blob{s.snapshot, s.delta} {
				if blob != nil && blob.ID <= maxID {
					covered.add(blob)
					stands = blob
				}
			}
			if stands != nil {
				order = append(order, stands)
			}
		}
	}
	slices.SortFunc(order, func(a, b *Blob) int { return cmp.Compare(a.ID, b.ID) })
	return order
}

func (t *Tree) alternativesOf(n *node) int {
	if !n.wrote(ChatChannel) {
		return 0
	}
	return max(0, len(t.siblings[n.chatParent])-1)
}
