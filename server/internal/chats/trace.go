package chats

import (
	"context"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/text"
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
	ctx, memory := c.service.reserve(ctx)
	defer memory.share.Release()
	var trace fold.Trace
	var reader channelReader
	weight := 0
	return c.Load(ctx, blobs, func(blob *fold.Blob, content *text.Blob) error {
		if err := memory.workIn(ctx, 3*blob.InflatedSize); err != nil {
			return err
		}
		text, err := reader.next(blob, content)
		if err != nil {
			return err
		}
		room := 3*blob.InflatedSize + costOfSplitting(text)
		if blob.Action == fold.Snapshot {
			room += weight // the index of the changes so far
		}
		if err := memory.workIn(ctx, room); err != nil {
			return err
		}
		const perChange = 128
		before := len(trace.Changes())
		trace.Fold(blob.Action, text)
		for _, change := range trace.Changes()[before:] {
			weight += perChange + len(change)
		}
		if err := memory.keep(ctx, weight); err != nil {
			return err
		}
		if own := channels[0].Blobs; blob != own[len(own)-1] {
			return nil
		}
		err = each(blob.Channel, trace.Changes())
		channels, trace, weight = channels[1:], fold.Trace{}, 0
		reader.forget()
		return err
	})
}
