package chats

import (
	"context"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/inflate"
)

// ChannelTrace is every change of one channel.
type ChannelTrace struct {
	Name  string
	Trace fold.Trace
}

// Trace folds the asked channels of the latest chain; nil asks for all.
func (c *Chat) Trace(ctx context.Context, asked []string) ([]*ChannelTrace, error) {
	var blobs []*fold.Blob
	c.withTree(func(tree *fold.Tree) {
		for _, channel := range tree.Trace(asked) {
			blobs = append(blobs, channel.Blobs...)
		}
	})
	var traces []*ChannelTrace
	var snapshots inflate.Snapshots // what one repeats of the one before is held, and adds nothing
	err := c.service.load(ctx, &demand{chat: c, blobs: blobs, each: func(blob *fold.Blob, data []byte) (err error) {
		if len(traces) == 0 || traces[len(traces)-1].Name != blob.Channel {
			traces = append(traces, &ChannelTrace{Name: blob.Channel})
			snapshots.Forget()
		}
		var text string
		if blob.Action == fold.Snapshot {
			text, err = snapshots.Next(data, blob.InflatedSize)
		} else {
			text, err = textOf(blob, data)
		}
		traces[len(traces)-1].Trace.Fold(blob.Action, text)
		return err
	}})
	return traces, err
}
