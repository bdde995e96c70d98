package fold

import (
	"cmp"
	"errors"
	"slices"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// StatusChannel is the channel that holds what the agent is doing.
const StatusChannel = "status"

// ErrOffChain means that branches were asked of a checkpoint that is not on the latest chain.
var ErrOffChain = errors.New("is not on the latest chain")

// Branch is an alternative to a checkpoint, followed to its newest leaf. It never changes.
type Branch struct {
	Leaf *Chain

	descent []stop
	stamps  map[string]bool
}

// stop is one checkpoint of a branch's descent.
type stop struct {
	threadTS  string
	wroteChat bool
	status    *Blob // nil if it wrote none
}

// Branches returns one branch for each other checkpoint with the same chat parent, by thread_ts.
func (t *Tree) Branches(threadTS string) ([]*Branch, error) {
	t.refresh()
	n := t.nodes[threadTS]
	if n == nil || n.chatParent == "" || !n.wrote(ChatChannel) {
		return nil, nil
	}
	if !n.isOn(t.path) {
		return nil, ErrOffChain
	}
	var branches []*Branch
	for _, other := range t.siblings[n.chatParent] {
		if other != n {
			branches = append(branches, t.descend(other))
		}
	}
	slices.SortFunc(branches, func(a, b *Branch) int { return cmp.Compare(a.descent[0].threadTS, b.descent[0].threadTS) })
	return branches, nil
}

func (t *Tree) descend(n *node) *Branch {
	branch := &Branch{stamps: map[string]bool{}}
	for ; n != nil; n = n.lastChild {
		at := stop{threadTS: n.ThreadTS, wroteChat: n.wrote(ChatChannel)}
		for _, s := range n.slots {
			if s.first.Channel == StatusChannel {
				at.status = s.forState()
			}
		}
		branch.descent, branch.stamps[n.ThreadTS] = append(branch.descent, at), true
		if n.lastChild == nil {
			branch.Leaf = t.chainOf(t.pathTo(n))
		}
	}
	return branch
}

// Has reports whether a step of the leaf's history belongs to the branch.
func (b *Branch) Has(step Step) bool { return b.stamps[step.ThreadTS] }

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
	fork, status := b.Leaf.Cursor.ThreadTS, ""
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
