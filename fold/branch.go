package fold

import rules "github.com/chatfold/chatfold/internal/fold"

// ErrOffChain means that branches were asked of a checkpoint that is not on the latest chain.
var ErrOffChain = rules.ErrOffChain

// Branch is an alternative to a checkpoint, followed to its newest leaf. It never changes.
type Branch struct {
	Leaf *Chain

	branch   *rules.Branch
	statuses []*Blob
}

// Branches returns one branch for each other checkpoint with the same chat parent, by thread_ts.
func (t *Tree) Branches(threadTS string) ([]*Branch, error) {
	branches, err := t.tree.Branches(threadTS, rules.NestedToo)
	return convert(branches, func(b *rules.Branch) *Branch {
		return &Branch{Leaf: t.Chain(b.Leaf), branch: b, statuses: convert(b.Statuses(), t.blob)}
	}), err
}

// Has reports whether a step of the leaf's history belongs to the branch.
func (b *Branch) Has(step Step) bool { return b.branch.Has(step.ThreadTS) }

// Statuses returns the blobs that ForkThreadTS needs.
func (b *Branch) Statuses() []*Blob { return b.statuses }

// ForkThreadTS returns the checkpoint to continue the branch from, given the values of Statuses by id.
func (b *Branch) ForkThreadTS(values map[int64]string) string { return b.branch.ForkThreadTS(values) }
