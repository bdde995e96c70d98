package fold

import "slices"

// attemptGroups groups the checkpoints that wrote a chat blob by their chat parent. Those in one group are
// attempts at the same place in the chat, so at most one of them is on any chain.
type attemptGroups struct {
	byChatParent map[string][]*node
	forks        map[string]bool // the groups with more than one member
	changed      bool            // one of those groups has, since the latest chain was made

	// openers wrote the first chat blob of a complete chain. They may have different roots, and a root
	// has no chat parent, so byChatParent does not bring all of them together.
	openers []*node
}

func newAttemptGroups() attemptGroups {
	return attemptGroups{byChatParent: map[string][]*node{}, forks: map[string]bool{}}
}

func (g *attemptGroups) add(n *node) {
	if n.opensChat() {
		g.openers = append(g.openers, n)
	}
	if !n.wroteChat || n.chatParent == "" {
		return
	}
	group := append(g.byChatParent[n.chatParent], n)
	g.byChatParent[n.chatParent] = group
	if len(group) > 1 {
		g.forks[n.chatParent], g.changed = true, true
	}
}

// remove takes dirty nodes out, before their lineage is derived again.
func (g *attemptGroups) remove(dirty []*node) {
	isDirty := func(n *node) bool { return n.dirty }
	groups := map[string]bool{}
	for _, n := range dirty {
		if n.derivedAt > 0 && n.wroteChat {
			groups[n.chatParent] = true
		}
	}
	if len(groups) > 0 {
		g.openers = slices.DeleteFunc(g.openers, isDirty)
	}
	for chatParent := range groups {
		group := slices.DeleteFunc(g.byChatParent[chatParent], isDirty)
		g.byChatParent[chatParent], g.changed = group, g.changed || g.forks[chatParent]
		if len(group) <= 1 {
			delete(g.forks, chatParent)
		}
	}
}

// of returns the group of a node, with that node. It is empty if the node can have no alternatives.
func (g *attemptGroups) of(n *node) []*node {
	if !n.wroteChat {
		return nil
	}
	return g.byChatParent[n.chatParent]
}

func (g *attemptGroups) has(n *node) bool { return len(g.of(n)) > 1 }

// counts returns how many alternatives each node of a chain has, if it has any.
func (g *attemptGroups) counts(onChain func(*node) bool) map[string]int {
	counts := map[string]int{}
	for chatParent := range g.forks {
		group := g.byChatParent[chatParent]
		if at := slices.IndexFunc(group, onChain); at >= 0 {
			counts[group[at].ThreadTS] = len(group) - 1
		}
	}
	return counts
}

func (n *node) opensChat() bool {
	return n.wroteChat && n.root.ParentTS == "" && (n.parent == nil || n.parent.steps == 0)
}
