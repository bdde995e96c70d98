package fold

import "slices"

// Fork is a checkpoint that wrote a chat blob in a place where others did too.
type Fork struct {
	ThreadTS string
	Leaves   []string // the newest top-level checkpoint below each attempt, in the order of the attempts' making
	Index    int      // of this checkpoint's attempt
}

// Forks returns the forks among the top-level checkpoints on a chain, oldest first.
func (t *Tree) Forks(leaf string) []Fork {
	t.refresh()
	if t.nodes[leaf] == nil {
		return nil
	}
	path := t.routeTo(t.nodes[leaf])
	var forked []*node
	note := func(group []*node) {
		if at := slices.IndexFunc(group, path.has); at >= 0 && !group[at].Nested {
			forked = append(forked, group[at])
		}
	}
	note(t.groups.openers)
	for chatParent := range t.groups.forks {
		note(t.groups.byChatParent[chatParent])
	}
	slices.SortFunc(forked, func(a, b *node) int { return int(b.depth - a.depth) })

	var forks []Fork
	newest := map[*node]string{} // the deepest fork comes first, so that no subtree is searched twice
	for _, n := range slices.Compact(forked) {
		attempts := t.groups.of(n)
		if n.opensChat() {
			attempts = t.groups.openers
		}
		attempts = inOrder(attempts, TopLevel)
		if len(attempts) < 2 {
			continue
		}
		fork := Fork{ThreadTS: n.ThreadTS, Index: slices.Index(attempts, n)}
		for _, attempt := range attempts {
			newest[attempt] = t.newestBelow(attempt, newest)
			fork.Leaves = append(fork.Leaves, newest[attempt])
		}
		forks = append(forks, fork)
	}
	slices.Reverse(forks)
	return forks
}

// StepsBefore counts the steps of a checkpoint's ancestors.
func (t *Tree) StepsBefore(threadTS string) int {
	t.refresh()
	if n := t.nodes[threadTS]; n != nil && n.parent != nil {
		return n.parent.steps
	}
	return 0
}

// newestBelow returns the greatest top-level thread_ts of a node and its descendants.
func (t *Tree) newestBelow(top *node, known map[*node]string) (newest string) {
	for open := []*node{top}; len(open) > 0; {
		n := open[len(open)-1]
		open = open[:len(open)-1]
		switch {
		case t.latest.has(n):
			return t.tip.ThreadTS
		case known[n] != "":
			newest = max(newest, known[n])
		case !n.Nested:
			newest = max(newest, n.ThreadTS)
			for child := n.firstChild; child != nil; child = child.nextSibling {
				open = append(open, child)
			}
		}
	}
	return newest
}
