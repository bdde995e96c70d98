package fold

import (
	"errors"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// ErrOffChain means that branches were asked of a checkpoint that is not on the latest chain.
var ErrOffChain = errors.New("is not on the latest chain")

// Branch is an attempt as the route `branches` gives it: followed by the greatest child to a leaf. It
// never changes.
type Branch struct {
	Leaf string
	// The leaf's history is the first Keep steps of Beside's, and then those of Blobs.
	Beside *Chain
	Keep   int
	Blobs  []*Blob

	Alternatives map[string]int // the count of every checkpoint of the descent

	descent []descentNode
}

// descentNode is one checkpoint of a branch's descent.
type descentNode struct {
	threadTS  string
	wroteChat bool
	status    *Blob // nil if it wrote none
}

// Branches returns one branch for each other checkpoint with the same chat parent, by thread_ts.
func (t *Tree) Branches(threadTS string, scope Scope) ([]*Branch, error) {
	t.refresh()
	n := t.nodes[threadTS]
	if n == nil || n.chatParent == "" || !n.wroteChat {
		return nil, nil
	}
	if !t.latest.has(n) {
		return nil, ErrOffChain
	}
	var branches []*Branch
	for _, other := range inOrder(t.groups.of(n), scope) {
		if other != n {
			branches = append(branches, t.descend(other, scope))
		}
	}
	return branches, nil
}

// inOrder returns those of some attempts that are in a scope, in the order of their making.
func inOrder(attempts []*node, scope Scope) []*node {
	attempts = slices.DeleteFunc(slices.Clone(attempts), func(n *node) bool { return !scope.has(n) })
	slices.SortFunc(attempts, func(a, b *node) int { return strings.Compare(a.ThreadTS, b.ThreadTS) })
	return attempts
}

func (t *Tree) descend(n *node, scope Scope) *Branch {
	branch := &Branch{Beside: t.latest.chain, Alternatives: map[string]int{}}
	leaf := n
	for ; n != nil; n = n.greatestChild(scope) {
		at := descentNode{threadTS: n.ThreadTS, wroteChat: n.wroteChat}
		for _, s := range n.slots {
			if s.first.Channel == StatusChannel {
				at.status = s.forState()
			}
		}
		branch.descent, leaf = append(branch.descent, at), n
		branch.Alternatives[n.ThreadTS] = max(0, len(t.groups.of(n))-1)
	}
	branch.Leaf = leaf.ThreadTS
	branch.Keep, branch.Blobs = t.stepsBeside(leaf, branch.Beside, anyID)
	return branch
}

func (n *node) greatestChild(scope Scope) (greatest *node) {
	for child := n.firstChild; child != nil; child = child.nextSibling {
		if scope.has(child) && (greatest == nil || child.ThreadTS > greatest.ThreadTS) {
			greatest = child
		}
	}
	return greatest
}

// Has reports whether a checkpoint of the leaf's chain belongs to the branch.
func (b *Branch) Has(threadTS string) bool {
	_, belongs := b.Alternatives[threadTS]
	return belongs
}

// Statuses returns the blobs that ForkThreadTS needs.
func (b *Branch) Statuses() []*Blob {
	var blobs []*Blob
	for _, at := range b.descent {
		if at.status != nil {
			blobs = append(blobs, at.status)
		}
	}
	return blobs
}

// ForkThreadTS returns the checkpoint to continue the branch from, given the values of Statuses by id.
func (b *Branch) ForkThreadTS(values map[int64]string) string {
	fork, status := b.Leaf, ""
	for _, at := range b.descent {
		if at.status != nil {
			status = rawjson.Unquote(values[at.status.ID])
		}
		if !at.wroteChat && (status == "input_required" || status == "idle") {
			fork = at.threadTS
		}
	}
	return fork
}
