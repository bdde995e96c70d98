package chats

import (
	"context"
	"slices"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
)

// ChannelValue is one channel of a state.
type ChannelValue struct {
	Name  string
	Value fold.State
}

// States folds the states of some checkpoints, one after another. It loads for a few at a time, and keeps
// the blobs that those share with the next few. All of that counts against the share of its context.
type States struct {
	chat    *Chat
	headers []store.Header // those that are not planned yet
	asked   []string

	plans  [][]fold.Channel // of the checkpoints whose blobs are loaded
	values map[*fold.Blob]loadedValue
	memory *reservation
}

type loadedValue struct {
	*fold.Value
	weight int
}

// States returns the headers' states, of the asked channels; nil asks for all.
func (c *Chat) States(ctx context.Context, headers []store.Header, asked []string) *States {
	return &States{chat: c, headers: headers, asked: asked, memory: c.service.reserveOn(ctx)}
}

// Next returns the state of the next header, by channel name. The one before is no longer counted.
func (s *States) Next(ctx context.Context) ([]ChannelValue, error) {
	if len(s.plans) == 0 {
		if err := s.load(ctx, s.planSome()); err != nil {
			return nil, err
		}
	}
	plan := s.plans[0]
	s.plans = s.plans[1:]
	state := make([]ChannelValue, len(plan))
	for i, channel := range plan {
		state[i].Name = channel.Name
		for _, blob := range channel.Blobs {
			state[i].Value.Fold(blob.Action, s.values[blob].Value)
		}
	}
	return state, nil
}

// planSome plans the next checkpoint, and those after it until they need enough for one load. It returns their blobs.
func (s *States) planSome() map[*fold.Blob]bool {
	const enough, perUse = 8 << 20, 8
	needed, size := map[*fold.Blob]bool{}, 0
	for ; len(s.headers) > 0 && size < enough; s.headers = s.headers[1:] {
		var plan []fold.Channel
		header := s.headers[0]
		s.chat.withTree(func(tree *fold.Tree) { plan = tree.State(header.ThreadTS, header.ChannelKeys, s.asked) })
		s.plans = append(s.plans, plan)
		for _, channel := range plan {
			for _, blob := range channel.Blobs {
				if _, loaded := s.values[blob]; !loaded && !needed[blob] {
					size += blob.InflatedSize
				}
				needed[blob], size = true, size+perUse
			}
		}
	}
	return needed
}

// load makes these the loaded blobs.
func (s *States) load(ctx context.Context, needed map[*fold.Blob]bool) error {
	const perBlob = 192
	values, weight := make(map[*fold.Blob]loadedValue, len(needed)), perBlob*len(needed)
	var lacking []*fold.Blob
	for blob := range needed {
		if value, loaded := s.values[blob]; loaded {
			values[blob], weight = value, weight+value.weight
		} else {
			lacking, weight = append(lacking, blob), weight+blob.InflatedSize
		}
	}
	s.values = values
	if err := s.memory.keep(ctx, weight); err != nil {
		return err
	}
	slices.SortFunc(lacking, fold.CompareIDs)
	return s.chat.Load(ctx, lacking, func(blob *fold.Blob, content *text.Blob) error {
		text, err := textOf(blob, content)
		if err != nil {
			return err
		}
		members := costOfMembers(text)
		if err := s.memory.keep(ctx, s.memory.kept+members); err != nil {
			return err
		}
		s.values[blob] = loadedValue{fold.NewValue(text), blob.InflatedSize + members}
		return nil
	})
}

// StateSizes returns the bytes that each live channel of a checkpoint's state is folded from.
func (c *Chat) StateSizes(threadTS string, live []string) map[string]int {
	sizes := map[string]int{}
	c.withTree(func(tree *fold.Tree) {
		for _, channel := range tree.State(threadTS, live, nil) {
			sizes[channel.Name] = inflatedSizeOf(channel.Blobs)
		}
	})
	return sizes
}

// WriteCheckpoint writes a header's checkpoint with its channel_values put back.
func WriteCheckpoint(header store.Header, state []ChannelValue, put func(string)) {
	put("{")
	if inside := rawjson.Inside(header.Checkpoint); inside != "" {
		put(inside)
		put(",")
	}
	put(`"channel_values":{`)
	for i := range state {
		if i > 0 {
			put(",")
		}
		put(rawjson.Quote(state[i].Name) + ":")
		for piece := range state[i].Value.Pieces() {
			put(piece)
		}
	}
	put("}}")
}
