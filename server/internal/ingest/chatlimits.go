package ingest

import (
	"context"
	"errors"
	"strings"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
)

// chatSize is what the limits on a chat count.
type chatSize struct{ entries, bytes int }

func (s chatSize) plus(more chatSize) chatSize {
	return chatSize{s.entries + more.entries, s.bytes + more.bytes}
}

// knownSize is no less than the size of the chat at the checkpoint that this node last wrote. It spares a
// writer that goes on from there, or sends that one again, a look at the history. It counts each snapshot
// whole, so it is measured anew whenever it reaches a limit. Only the workflow's batch uses it.
type knownSize struct {
	threadTS string
	size     chatSize

	stateGrowth int // the bytes that this node may have added since it last measured a state
}

func (l Limits) checkChat(size chatSize) error {
	switch {
	case size.entries > l.ChatEntries:
		return refusal.TooLarge("with this write's %s the chat would pass the limit of %d entries (--max-chat-entries)", fold.ChatChannel, l.ChatEntries)
	case size.bytes > l.ChatBytes:
		return refusal.TooLarge("with this write's %s the chat would pass the limit of %d bytes (--max-chat-size)", fold.ChatChannel, l.ChatBytes)
	}
	return nil
}

// checkStateKeys refuses a write whose own state could not be read.
func checkStateKeys(blobs []text.NewBlob) error {
	var objects []string
	size, keys := 0, 0
	for _, blob := range blobs {
		if text := rawjson.Trim(blob.Text); rawjson.IsObject(text) {
			objects, size = append(objects, text), size+len(text)
		}
	}
	if size <= maxStateKeys*len(`"":0,`) {
		return nil
	}
	for _, object := range objects {
		keys += rawjson.CountMembers(object)
	}
	if keys > maxStateKeys {
		return refusal.Invalid("the channels' values together have more than the limit of %d keys at their top level", maxStateKeys)
	}
	return nil
}

// checkChatLimits refuses a write whose chat blobs, if all of them were new, would take the chat past a limit.
func (w *Writer) checkChatLimits(ctx context.Context, workflow int64, c *Checkpoint) error {
	var added chatSize
	for _, blob := range c.blobs {
		if blob.Channel == fold.ChatChannel {
			added = added.plus(chatSize{blob.Items, len(blob.Text)})
		}
	}
	limits := w.validator.limits
	if err := limits.checkChat(added); err != nil {
		return err
	}
	const weight = 512
	known := w.sizes.Get(workflow, func() (*knownSize, int) { return new(knownSize), weight })
	before := *known
	store.IfUndone(ctx, func() { *known = before })
	if err := w.checkState(ctx, workflow, c, known); err != nil {
		return err
	}
	size := known.size.plus(added)
	continues := known.threadTS != "" && (known.threadTS == c.header.ParentTS || known.threadTS == c.header.ThreadTS)
	if !continues && added == (chatSize{}) {
		return nil
	}
	if !continues || limits.checkChat(size) != nil && added != (chatSize{}) {
		var err error
		if size, err = w.measure(ctx, workflow, c.header, added); err != nil {
			return err
		}
	}
	known.threadTS, known.size = strings.Clone(c.header.ThreadTS), size
	return nil
}

// checkState refuses a write that would grow its state past what can be read. It looks only once in a
// while, so a state can pass the limit by a thirty-second for each node that writes it.
func (w *Writer) checkState(ctx context.Context, workflow int64, c *Checkpoint, known *knownSize) error {
	growth, limit := 0, w.validator.limits.ChatBytes
	for _, blob := range c.blobs {
		if blob.Action == fold.Delta || len(blob.Text) > limit/MaxChannels { // smaller snapshots could fill every channel
			growth += len(blob.Text)
		}
	}
	known.stateGrowth += growth
	if growth == 0 || known.stateGrowth < limit/32 {
		return nil
	}
	chat, err := w.chats.Open(ctx, workflow)
	if err != nil {
		return err
	}
	size := 0
	for channel, bytes := range chat.StateSizes(c.header.ParentTS, c.header.ChannelKeys) {
		if !c.hasBlob(channel, fold.Snapshot) {
			size += bytes
		}
	}
	for _, blob := range c.blobs {
		size += len(blob.Text)
	}
	if size > limit {
		return refusal.TooLarge("with this write the state would pass the limit of %d bytes (--max-chat-size)", limit)
	}
	known.stateGrowth = 0
	return nil
}

// measure returns the size of the chat that a write adds to, with what it adds, or refuses it.
func (w *Writer) measure(ctx context.Context, workflow int64, header store.Header, added chatSize) (chatSize, error) {
	chat, err := w.chats.Open(ctx, workflow)
	if err != nil {
		return chatSize{}, err
	}
	chain := chat.Chain(header.ParentTS, fold.NestedToo)
	if chat.Has(header.ThreadTS, fold.NestedToo) || chat.Lacks(header.ThreadTS) {
		chain = chat.Latest // it adds to the checkpoints below it too
	}
	if chain == nil {
		return added, nil
	}
	// Metadata settles it for a short chat, since an entry takes at least three bytes.
	size, limits := added, w.validator.limits
	for _, blob := range chain.Blobs {
		size = size.plus(chatSize{blob.InflatedSize / len("{},"), blob.InflatedSize})
	}
	if limits.checkChat(size) == nil {
		return size, nil
	}
	history, err := chat.History(ctx, chain)
	if isDamage(ctx, err) {
		return size, nil // an agent must be able to save its state all the same
	} else if err != nil {
		return size, err
	}
	size.entries, size.bytes = history.Size()
	size = size.plus(added)
	return size, limits.checkChat(size)
}

// isDamage reports whether a fold failed for what is stored, and not for a passing reason.
func isDamage(ctx context.Context, err error) bool {
	passing := errors.Is(err, store.ErrUnavailable) || errors.Is(err, chats.ErrMissingBlob) || errors.As(err, new(*refusal.Error))
	return err != nil && !passing && ctx.Err() == nil
}
