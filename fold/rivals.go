package fold

import "slices"

// rivals groups the checkpoints that wrote a chat blob by their chat parent. Those in one group are
// attempts at the same place in the chat, so at most one of them is on any chain.
type rivals struct {
	byChatParent map[string][]*node
	forks        map[string]bool // the groups with more than one member
	changed      bool            // one of those groups has, since the latest chain was made

	// openers wrote the first chat blob of a complete chain. They may have different roots, and a root
	// has no chat parent, so byChatParent does not bring all of them together.
	openers []*node
}

func newRivals() rivals { return rivals{byChatParent: map[string][]*node{}, forks: map[string]bool{}} }

func (r *rivals) add(n *node) {
	if n.opensChat() {
		r.openers = append(r.openers, n)
	}
	if !n.wroteChat || n.chatParent == "" {
		return
	}
	group := append(r.byChatParent[n.chatParent], n)
	r.byChatParent[n.chatParent] = group
	if len(group) > 1 {
		r.forks[n.chatParent], r.changed = true, true
	}
}

// remove takes dirty nodes out, before their lineage is derived again.
func (r *rivals) remove(dirty []*node) {
	isDirty := func(n *node) bool { return n.dirty }
	groups := map[string]bool{}
	for _, n := range dirty {
		if n.derivedAt > 0 && n.wroteChat {
			groups[n.chatParent] = true
		}
	}
	if len(groups) > 0 {
		r.openers = slices.DeleteFunc(r.openers, isDirty)
	}
	for chatParent := range groups {
		group := slices.DeleteFunc(r.byChatParent[chatParent], isDirty)
		r.byChatParent[chatParent], r.changed = group, r.changed || r.forks[chatParent]
		if len(group) <= 1 {
			delete(r.forks, chatParent)
		}
	}
}

// of returns the group of a node, with that node. It is empty if the node can have no rivals.
func (r *rivals) of(n *node) []*node {
	if !n.wroteChat {
		return nil
	}
	return r.byChatParent[n.chatParent]
}

func (r *rivals) has(n *node) bool { return len(r.of(n)) > 1 }

// counts returns how many rivals each node of a chain has, if it has any.
func (r *rivals) counts(onChain func(*node) bool) map[string]int {
	counts := map[string]int{}
	for chatParent := range r.forks {
		group := r.byChatParent[chatParent]
		if at := slices.IndexFunc(group, onChain); at >= 0 {
			counts[group[at].ThreadTS] = len(group) - 1
		}
	}
	return counts
}

func (n *node) opensChat() bool {
	return n.wroteChat && n.root.ParentTS == "" && (n.parent == nil || n.parent.steps == 0)
}
