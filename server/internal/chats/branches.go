package chats

import (
	"context"

	"github.com/chatfold/chatfold/internal/fold"
)

// Branch is an alternative to a checkpoint, with the messages that only it has.
type Branch struct {
	ForkThreadTS string
	Messages     []string
}

// Branches returns the alternatives to a checkpoint on the latest chain, or fold.ErrOffChain.
func (c *Chat) Branches(ctx context.Context, threadTS string) (branches []Branch, err error) {
	var found []*fold.Branch
	c.withTree(func(tree *fold.Tree) { found, err = tree.Branches(threadTS, fold.NestedToo) })
	if len(found) == 0 {
		return nil, err
	}
	// Each branch then resumes from the steps that it shares with the latest chain.
	if _, err := c.History(ctx, c.Latest); err != nil {
		return nil, err
	}
	for _, branch := range found {
		history, err := c.History(ctx, c.Chain(branch.Leaf))
		if err != nil {
			return nil, err
		}
		statuses, err := c.Texts(ctx, branch.Statuses())
		if err != nil {
			return nil, err
		}
		shown := Branch{ForkThreadTS: branch.ForkThreadTS(statuses)}
		for step, message := range history.Newest(history.Total()) {
			if count, belongs := branch.Alternatives(step.ThreadTS); belongs {
				shown.Messages = append(shown.Messages, string(message.Append(nil, count)))
			}
		}
		branches = append(branches, shown)
	}
	return branches, nil
}
