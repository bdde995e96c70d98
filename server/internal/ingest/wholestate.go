package ingest

import (
	"context"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
)

// addInlineValues gives a checkpoint the blobs that its channel_values call for. A blob that the writer
// sent wins over its channel's value, as long as the parent's state is there for it to build on.
func (w *Writer) addInlineValues(ctx context.Context, workflow int64, c *Checkpoint) error {
	parent, err := w.store.Header(ctx, store.Place{Workflow: workflow, ThreadTS: c.header.ParentTS})
	if err != nil {
		return err
	}
	stored, err := w.store.Header(ctx, store.Place{Workflow: workflow, ThreadTS: c.header.ThreadTS})
	if err != nil {
		return err
	}
	chat, err := w.chats.Open(ctx, workflow)
	if err != nil {
		return err
	}
	if len(parent) > 0 && chat.StateIsIncomplete(parent[0]) {
		parent = nil
	}
	// A checkpoint that arrives after a descendant folds after it too, where a delta would repeat its text.
	mayBeLate := chat.Lacks(c.header.ThreadTS) || chat.Latest.Incomplete && c.header.ThreadTS < chat.Latest.Cursor.ThreadTS
	outOfOrder := mayBeLate || c.header.ParentTS != "" && len(parent) == 0
	if chat.IsWhole(c.header.ThreadTS) || len(stored) == 0 && outOfOrder && c.hasWholeState() {
		return w.standAlone(c)
	}
	unsent := slices.DeleteFunc(slices.Clone(c.values), func(value rawjson.Member) bool {
		// Of a value that is sent again the first stays, even if it needed no blob: children build on it.
		sentBefore := len(stored) > 0 && slices.Contains(stored[0].ChannelKeys, value.Name) || chat.Wrote(c.header.ThreadTS, value.Name)
		return sentBefore || c.hasBlob(value.Name, fold.Delta, fold.Snapshot)
	})
	return w.derive(ctx, chat, parent, c, unsent)
}

func (c *Checkpoint) hasBlob(channel string, actions ...fold.Action) bool {
	return slices.ContainsFunc(c.blobs, func(blob text.NewBlob) bool {
		return blob.Channel == channel && slices.Contains(actions, blob.Action)
	})
}

func (c *Checkpoint) hasWholeState() bool {
	return !slices.ContainsFunc(c.header.ChannelKeys, func(channel string) bool {
		return !c.values.Has(channel) && !c.hasBlob(channel, fold.Snapshot)
	})
}

// standAlone makes a checkpoint's values its state, whatever arrives above it later. Sending the write
// again gives the same blobs.
func (w *Writer) standAlone(c *Checkpoint) error {
	blobs := slices.DeleteFunc(slices.Clone(c.blobs), func(blob text.NewBlob) bool { return c.values.Has(blob.Channel) })
	for _, value := range c.values {
		blob := text.NewBlob{Channel: value.Name, Action: fold.Snapshot, Version: fold.WholeVersion}
		if err := w.validator.pack(valueField(value.Name), value.Value, &blob); err != nil {
			return err
		}
		blobs = append(blobs, blob)
	}
	c.blobs = blobs
	return nil
}

func valueField(channel string) string { return "checkpoint.channel_values." + channel }

// derive adds a blob for each of these values that differs from the parent's.
func (w *Writer) derive(ctx context.Context, chat *chats.Chat, parent []store.Header, c *Checkpoint, values rawjson.Object) error {
	if len(values) == 0 {
		return nil
	}
	channels := make([]string, len(values))
	for i, value := range values {
		channels[i] = value.Name
	}
	before, err := valuesOf(ctx, chat, parent, channels)
	if err != nil {
		return err
	}
	for _, after := range values {
		action, change, err := compare(ctx, after.Name, before[after.Name], after.Value)
		if err != nil {
			return err
		} else if change == "" {
			continue
		}
		blob := text.NewBlob{Channel: after.Name, Action: action, Version: versionOf(c.versions, after.Name)}
		if err := w.validator.pack(valueField(after.Name), change, &blob); err != nil {
			return err
		}
		c.blobs = append(c.blobs, blob)
	}
	return nil
}

// compare is fold.Derive within the memory budget. Comparing costs memory for each item and key, so a
// value with millions of them is stored as a snapshot, which shares its text all the same.
func compare(ctx context.Context, channel, before, after string) (fold.Action, string, error) {
	const mostItems = 3_000_000
	if before == after {
		return fold.Delta, "", nil
	}
	items := strings.Count(before, ",") + strings.Count(after, ",")
	if before == "" || items > mostItems {
		return fold.Snapshot, after, nil
	}
	if err := reserveComparison(ctx, items); err != nil {
		return "", "", err
	}
	action, text := fold.Derive(channel, before, after)
	return action, text, nil
}

func valuesOf(ctx context.Context, chat *chats.Chat, header []store.Header, channels []string) (map[string]string, error) {
	if len(header) == 0 {
		return map[string]string{}, nil
	}
	state, err := chat.States(ctx, header, channels).Next(ctx)
	values := map[string]string{}
	for _, channel := range state {
		values[channel.Name] = channel.Value.String()
	}
	return values, err
}

// versionOf gives a derived blob the version that its writer would have, or else an empty one.
func versionOf(versions rawjson.Object, channel string) string {
	f := Fields{members: versions, fault: new(error)}
	if version := f.version(channel); f.Err() == nil {
		return version
	}
	return ""
}
