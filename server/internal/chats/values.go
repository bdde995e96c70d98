package chats

import (
	"context"
	"maps"
	"slices"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/store"
)

// values is what sockets and lists last needed of the latest state. It never changes once it is cached.
type values struct {
	head     store.Head // at which latest was read
	latest   store.Channels
	channels map[string]channelText
}

type channelText struct {
	blobs []*fold.Blob // what it was folded from
	text  string
}

func (v *values) weight() (weight int) {
	if v == nil {
		return 0
	}
	for _, name := range slices.Concat(v.latest.Live, v.latest.Readers.Channels) {
		weight += 16 + len(name)
	}
	for _, channel := range v.channels {
		weight += 128 + 8*len(channel.blobs) + len(channel.text)
	}
	return weight
}

// Values returns some channels of the latest state. It loads no blob of a channel that is as it was last time.
func (c *Chat) Values(ctx context.Context, asked []string) (object rawjson.Object, err error) {
	entry := c.entry()
	known, err := c.withLiveChannels(ctx, entry.read().values)
	if err != nil {
		return nil, err
	}
	var plan []fold.Channel
	c.withTree(func(tree *fold.Tree) { plan = tree.State(c.Latest.Cursor.ThreadTS, known.latest.Live, asked) })
	var lacking []*fold.Blob
	copied := 0 // of the cached texts, into longer ones
	for _, channel := range plan {
		held := known.channels[channel.Name]
		if lacks := held.lacks(channel.Blobs); len(lacks) > 0 {
			lacking, copied = append(lacking, lacks...), copied+2*len(held.text)
		}
	}
	ctx, memory := c.service.reserve(ctx)
	defer memory.release()
	if 2*inflatedSizeOf(lacking) > memory.limit {
		return nil, budget.ErrNeverFits
	}
	texts, err := c.Texts(ctx, lacking)
	if err != nil {
		return nil, err
	}
	for _, text := range texts {
		copied += costOfMembers(text)
	}
	if err := memory.keep(ctx, copied); err != nil {
		return nil, err
	}
	for _, channel := range plan {
		current := known.channels[channel.Name].advance(channel.Blobs, texts)
		known.channels[channel.Name], object = current, object.With(channel.Name, current.text)
	}
	c.service.cache.update(entry, func(held *contents) { held.values = known })
	return object, nil
}

// withLiveChannels returns a copy of some cached values, which may be nil, with what the latest header says of its channels.
func (c *Chat) withLiveChannels(ctx context.Context, cached *values) (*values, error) {
	known := &values{channels: map[string]channelText{}}
	if cached != nil {
		known = &values{head: cached.head, latest: cached.latest, channels: maps.Clone(cached.channels)}
	}
	if known.head == c.Head {
		return known, nil
	}
	latest, err := c.service.options.Store.Channels(ctx, store.Place{Workflow: c.ID, ThreadTS: c.Latest.Cursor.ThreadTS})
	known.head, known.latest = c.Head, latest
	return known, err
}

// Channels returns what the latest checkpoint says about its channels. It shares its one query with Values.
func (c *Chat) Channels(ctx context.Context) (store.Channels, error) {
	entry := c.entry()
	known, err := c.withLiveChannels(ctx, entry.read().values)
	if err != nil {
		return store.Channels{}, err
	}
	c.service.cache.update(entry, func(held *contents) { held.values = known })
	return known.latest, nil
}

// lacks returns those of a channel's blobs that the text is not yet folded from.
func (c channelText) lacks(blobs []*fold.Blob) []*fold.Blob {
	if len(c.blobs) <= len(blobs) && slices.Equal(c.blobs, blobs[:len(c.blobs)]) {
		return blobs[len(c.blobs):]
	}
	return blobs
}

func (c channelText) advance(blobs []*fold.Blob, texts map[int64]string) channelText {
	lacking := c.lacks(blobs)
	if len(lacking) == 0 {
		return c
	}
	var state fold.State
	if len(lacking) < len(blobs) {
		state.Fold(fold.Snapshot, fold.NewValue(c.text))
	}
	for _, blob := range lacking {
		state.Fold(blob.Action, fold.NewValue(texts[blob.ID]))
	}
	return channelText{blobs: blobs, text: state.String()}
}

// Status returns the value of the status channel at a checkpoint, or null.
func (c *Chat) Status(ctx context.Context, threadTS string) (string, error) {
	asked := []string{fold.StatusChannel}
	if threadTS == c.Latest.Cursor.ThreadTS {
		values, err := c.Values(ctx, asked)
		return values.Get(fold.StatusChannel), err
	}
	channels, err := c.service.options.Store.Channels(ctx, store.Place{Workflow: c.ID, ThreadTS: threadTS})
	if err != nil {
		return "", err
	}
	state, err := c.States(ctx, []store.Header{{ThreadTS: threadTS, ChannelKeys: channels.Live}}, asked).Next(ctx)
	if len(state) == 0 {
		return rawjson.Null, err
	}
	return state[0].Value.String(), nil
}
