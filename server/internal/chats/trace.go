package chats

import (
	"context"

	"github.com/chatfold/chatfold/fold"
)

// Trace calls each with every change of the asked channels of the latest chain, one channel after
// another; nil asks for all. The changes are valid only during the call.
func (c *Chat) Trace(ctx context.Context, asked []string, each func(channel string, changes []string) error) error {
	var channels []fold.Channel
	c.withTree(func(tree *fold.Tree) { channels = tree.Trace(asked) })
	var blobs []*fold.Blob
	for _, channel := range channels {
		blobs = append(blobs, channel.Blobs...)
	}
	ctx, scanner := c.newScanner(ctx)
	defer scanner.release()
	var trace fold.Trace
	weight := 0
	return scanner.scan(ctx, blobs, func(blob *fold.Blob, value string) error {
		const perChange = 128
		before := len(trace.Changes())
		trace.Fold(blob.Action, value)
		for _, change := range trace.Changes()[before:] {
			weight += perChange + len(change)
		}
		if blob.Action == fold.Snapshot {
			scanner.extra = weight // the index of the changes so far
		}
		if err := scanner.keep(ctx, weight); err != nil {
			return err
		}
		if own := channels[0].Blobs; blob != own[len(own)-1] {
			return nil
		}
		err := each(blob.Channel, trace.Changes())
		channels, trace, weight, scanner.extra = channels[1:], fold.Trace{}, 0, 0
		scanner.forget()
		return err
	})
}
