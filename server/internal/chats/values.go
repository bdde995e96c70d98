package chats

import (
	"context"
	"maps"
	"slices"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/store"
)

// values is what sockets and lists last needed of the latest state. It never changes once in memory.
type values struct {
	head     store.Head // at which live was read
	live     []string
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
	for _, name := range v.live {
		weight += 16 + len(name)
	}
	for _, channel := range v.channels {
		weight += 128 + 8*len(channel.blobs) + len(channel.text)
	}
	return weight
}

// Values returns some channels of each chat's latest state, in at most two queries. It loads no blob
// of a channel that is as it was last time.
func (s *Service) Values(ctx context.Context, chats []*Chat, asked []string) ([]rawjson.Object, error) {
	known, err := s.liveChannels(ctx, chats)
	if err != nil {
		return nil, err
	}
	plans, texts := make([][]fold.Channel, len(chats)), make([]map[int64]string, len(chats))
	var demands []*demand
	for i, chat := range chats {
		chat.withTree(func(tree *fold.Tree) { plans[i] = tree.State(chat.Latest.Cursor.ThreadTS, known[i].live, asked) })
		var wanted []*fold.Blob
		for _, channel := range plans[i] {
			wanted = append(wanted, known[i].channels[channel.Name].lacks(channel.Blobs)...)
		}
		texts[i] = map[int64]string{}
		demands = append(demands, chat.demandTexts(wanted, texts[i]))
	}
	if err := s.load(ctx, demands...); err != nil {
		return nil, err
	}
	objects := make([]rawjson.Object, len(chats))
	for i, chat := range chats {
		for _, channel := range plans[i] {
			current := known[i].channels[channel.Name].advance(channel.Blobs, texts[i])
			known[i].channels[channel.Name], objects[i] = current, objects[i].With(channel.Name, current.text)
		}
		s.update(chat.memory, func() { chat.memory.values = known[i] })
	}
	return objects, nil
}

// liveChannels returns a copy of each chat's values, with the latest checkpoint's channel_keys.
func (s *Service) liveChannels(ctx context.Context, chats []*Chat) ([]*values, error) {
	known := make([]*values, len(chats))
	var places []store.Place
	for i, chat := range chats {
		known[i] = &values{channels: map[string]channelText{}}
		if _, _, held := chat.memory.held(); held != nil {
			known[i] = &values{head: held.head, live: held.live, channels: maps.Clone(held.channels)}
		}
		if known[i].head != chat.Head {
			places = append(places, store.Place{Workflow: chat.ID, ThreadTS: chat.Latest.Cursor.ThreadTS})
		}
	}
	if len(places) == 0 {
		return known, nil
	}
	live, err := s.options.Store.ChannelKeys(ctx, places)
	for i, chat := range chats {
		if names, read := live[chat.ID]; read {
			known[i].head, known[i].live = chat.Head, names
		}
	}
	return known, err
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
