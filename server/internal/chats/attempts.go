package chats

import (
	"context"
	"slices"

	"github.com/chatfold/chatfold/fold"
)

// Forks returns the places on a top-level checkpoint's chain that have had several attempts.
//
// A reader finds a fork by the stamp of a message. So a fork whose own checkpoint added none, as when it only
// edits, names the checkpoint of the next message, or else of the last, unless another fork has that name.
func (c *Chat) Forks(ctx context.Context, leaf string) ([]fold.Fork, error) {
	var forks []fold.Fork
	var chain *fold.Chain
	var firstSteps []int
	named := map[string]bool{}
	c.withTree(func(tree *fold.Tree) {
		forks, chain = tree.Forks(leaf), tree.Chain(leaf)
		for _, fork := range forks {
			firstSteps, named[fork.ThreadTS] = append(firstSteps, tree.StepsBefore(fork.ThreadTS)), true
		}
	})
	if len(forks) == 0 {
		return nil, nil
	}
	history, err := c.History(ctx, chain)
	if err != nil {
		return nil, err
	}
	for i, step := range slices.Backward(firstSteps) {
		if step < history.list.last().Standing || history.Total() == 0 || chain.Blobs[step].ThreadTS != forks[i].ThreadTS {
			continue // it has been cleared, or its blobs came out of order
		}
		before := history.list.sums(step).Total
		if step == history.list.last().Standing {
			before = 0
		}
		if stamp := chain.Blobs[history.stepOf(min(before, history.Total()-1))].ThreadTS; !named[stamp] {
			forks[i].ThreadTS, named[stamp] = stamp, true
		}
	}
	return forks, nil
}
