package fold

import "slices"

// lineage sums up a node's chain. It follows from the node's own blobs and its parent's lineage.
type lineage struct {
	derivedAt  int64 // the tree's clock; a chain made since then agrees with this lineage
	root       *node
	depth      int32 // ancestors that can be reached
	groupDepth int32 // the depth at which the node's run of one current_thread starts
	whole      *node // the nearest one that holds its entire state, or nil
	chatParent string

	steps    int     // of the node's history
	lastStep *Blob   // the one with the highest id; nil if there is none
	blobs    blobSum // all chat blobs on the chain
}

// markDirty has a node and its descendants derived again by the next refresh.
func (t *Tree) markDirty(n *node) {
	if !n.dirty {
		n.dirty, t.dirty = true, append(t.dirty, n)
	}
}

// refresh brings all that is derived up to date.
func (t *Tree) refresh() {
	if len(t.dirty) == 0 {
		return
	}
	t.clock++
	for i := 0; i < len(t.dirty); i++ {
		for child := t.dirty[i].firstChild; child != nil; child = child.nextSibling {
			t.markDirty(child)
		}
	}
	t.groups.remove(t.dirty)
	parentsFirst := make([]*node, 0, len(t.dirty))
	for _, n := range t.dirty {
		if n.parent == nil || !n.parent.dirty {
			parentsFirst = append(parentsFirst, n)
		}
	}
	for i := 0; i < len(parentsFirst); i++ {
		n := parentsFirst[i]
		t.derive(n, n.parent)
		t.groups.add(n)
		for child := n.firstChild; child != nil; child = child.nextSibling {
			parentsFirst = append(parentsFirst, child)
		}
	}
	// What is left hangs on a cycle, which the server refuses. Each such node counts as a root.
	cyclic := slices.DeleteFunc(t.dirty, func(n *node) bool { return !n.dirty })
	for _, n := range cyclic {
		n.parent, n.firstChild = nil, nil
		t.derive(n, nil)
	}
	t.dirty = nil
	t.moveLatest()
}

func (t *Tree) derive(n, parent *node) {
	n.lineage = lineage{root: n, chatParent: n.ParentTS}
	if parent != nil {
		n.lineage = parent.lineage
		n.depth++
		if n.Group != parent.Group {
			n.groupDepth = n.depth
		}
		if parent.wroteChat || parent.ParentTS == "" {
			n.chatParent = parent.ThreadTS
		}
	}
	if n.isWhole {
		n.whole = n
	}
	n.derivedAt, n.dirty = t.clock, false
	n.sumBlobs(&n.blobs, anyID)
	for step := range n.ownSteps(anyID) {
		n.steps++
		if n.lastStep == nil || step.ID > n.lastStep.ID {
			n.lastStep = step
		}
	}
}

// line is a chain with its nodes, oldest first, so that a node can tell at once whether it is on it.
type line struct {
	path  []*node
	chain *Chain
}

func (l *line) has(n *node) bool { return int(n.depth) < len(l.path) && l.path[n.depth] == n }

// moveLatest makes the latest line end at the tip, and keeps the part of it that still leads there.
func (t *Tree) moveLatest() {
	if t.tip == nil {
		t.latest = line{chain: &Chain{}}
		return
	}
	// A checkpoint that is written before its parent is a line of its own, until that parent arrives.
	rootChanged := t.tip.root != t.latest.chain.root
	if rootChanged && (t.tip.root == t.previous.chain.root || len(t.latest.path) > len(t.previous.path)) {
		t.latest, t.previous = t.previous, t.latest
	}
	before := t.latest.chain
	if !rootChanged && !t.groups.changed && t.tip == before.tip && t.tip.derivedAt <= before.madeAt {
		return
	}
	var added []*node
	junction := t.tip
	for junction != nil && (!t.latest.has(junction) || junction.derivedAt > before.madeAt) {
		added, junction = append(added, junction), junction.parent
	}
	slices.Reverse(added)
	kept := int(t.tip.depth) + 1 - len(added)
	onlyAppends := !rootChanged && kept == len(t.latest.path)
	t.latest.path = append(t.latest.path[:kept], added...)

	shared, rest := stepsAfter(t.tip, junction, before, anyID)
	blobs := before.Blobs // earlier chains share this array, so only the room after its end may be written
	if shared < len(blobs) {
		blobs = blobs[:shared:shared]
	}
	alternatives := before.Alternatives
	if !onlyAppends || t.groups.changed || slices.ContainsFunc(added, t.groups.has) {
		alternatives = t.groups.counts(t.latest.has)
	}
	t.latest.chain, t.groups.changed = t.newChain(t.tip, append(blobs, rest...), alternatives), false
}

// route is the nodes of any chain: a start of the latest line, and those after it leaves that line.
type route struct{ trunk, own []*node }

func (t *Tree) routeTo(n *node) (r route) {
	for ; n != nil && !t.latest.has(n); n = n.parent {
		r.own = append(r.own, n)
	}
	if n != nil {
		r.trunk = t.latest.path[:n.depth+1]
	}
	slices.Reverse(r.own)
	return r
}

func (r route) has(n *node) bool {
	depth := int(n.depth)
	if depth < len(r.trunk) {
		return r.trunk[depth] == n
	}
	depth -= len(r.trunk)
	return depth < len(r.own) && r.own[depth] == n
}

// commonAncestor returns the deepest node that is on the chains of both, or nil.
func (t *Tree) commonAncestor(a, b *node) *node {
	if a.root != b.root {
		return nil
	}
	for a != b {
		if a.depth < b.depth {
			a, b = b, a
		}
		switch {
		case !t.latest.has(a):
			a = a.parent
		case !t.latest.has(b):
			b = b.parent
		default:
			return b
		}
	}
	return a
}
