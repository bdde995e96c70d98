package chats

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/server/internal/store"
)

// ChannelValue is one channel of a state.
type ChannelValue struct {
	Name  string
	Value fold.State
}

// States folds the states of a page of checkpoints, one after another. Each blob is loaded once,
// inflated when it is first needed, and let go after the last checkpoint that needs it.
type States struct {
	plans [][]fold.Channel
	blobs map[*fold.Blob]*pageBlob
}

type pageBlob struct {
	data  []byte
	value *fold.Value
	uses  int
}

// States loads, in one query, what the headers' states need of the asked channels; nil asks for all.
func (c *Chat) States(ctx context.Context, headers []store.Header, asked []string) (*States, error) {
	states := &States{blobs: map[*fold.Blob]*pageBlob{}}
	for _, header := range headers {
		c.withTree(func(tree *fold.Tree) {
			states.plans = append(states.plans, tree.State(header.ThreadTS, header.ChannelKeys, asked))
		})
	}
	for _, channel := range slices.Concat(states.plans...) {
		for _, blob := range channel.Blobs {
			if states.blobs[blob] == nil {
				states.blobs[blob] = &pageBlob{}
			}
			states.blobs[blob].uses++
		}
	}
	wanted := slices.SortedFunc(maps.Keys(states.blobs), func(a, b *fold.Blob) int {
		return cmp.Or(cmp.Compare(a.Channel, b.Channel), cmp.Compare(a.ID, b.ID))
	})
	return states, c.service.load(ctx, &demand{chat: c, blobs: wanted, each: func(blob *fold.Blob, data []byte) error {
		states.blobs[blob].data = bytes.Clone(data)
		return nil
	}})
}

// Next returns the state of the next header, by channel name.
func (s *States) Next() ([]ChannelValue, error) {
	plan := s.plans[0]
	s.plans = s.plans[1:]
	state := make([]ChannelValue, len(plan))
	for i, channel := range plan {
		state[i].Name = channel.Name
		for _, blob := range channel.Blobs {
			loaded := s.blobs[blob]
			if loaded.value == nil {
				text, err := textOf(blob, loaded.data)
				if err != nil {
					return nil, err
				}
				loaded.data, loaded.value = nil, fold.NewValue(text)
			}
			state[i].Value.Fold(blob.Action, loaded.value)
			if loaded.uses--; loaded.uses == 0 {
				delete(s.blobs, blob)
			}
		}
	}
	return state, nil
}
