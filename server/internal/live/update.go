package live

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/history"
	"github.com/chatfold/chatfold/internal/items"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/store"
)

// delivered is what a subscriber holds. Only its writer touches it.
type delivered struct {
	anything             bool
	cursor               fold.Cursor
	steps                int // for the metrics; at first the cursor's count stands in
	alternatives, values string
	incomplete           bool
}

// update is what takes a subscriber from one delivered state to the next.
type update struct {
	next    delivered
	keep    int
	items   [][]byte       // nil where the step comes from the history
	history *chats.History // nil if none does
}

// catchUp sends whatever lies past the subscriber's cursor. After an error the cursor has not moved.
func (s *socket) catchUp(tick int64, clientFolds bool) error {
	ctx := context.Background() // loads are shared, and the store bounds their time
	r := s.topic.roundAfter(ctx, s.hub.Chats, tick)
	u, err := s.prepare(ctx, r, clientFolds)
	if errors.Is(err, chats.ErrMissingBlob) {
		r = s.topic.roundAfter(ctx, s.hub.Chats, s.topic.clock.Add(1))
		u, err = s.prepare(ctx, r, clientFolds)
	}
	if err != nil {
		return err
	}
	head, outcome := r.chat.Head, chats.Outcome(s.has.steps, u.keep, r.chat.Latest)
	if u.next != s.has {
		s.hub.Metrics.Reads.WithLabelValues("socket", outcome).Inc()
		if err := u.write(s.has, func(text []byte) error { return s.send(text, r.frames.of(text)) }); err != nil {
			return err
		}
	}
	s.has = u.next
	s.head.Store(&head)
	return nil
}

func (s *socket) prepare(ctx context.Context, r *round, clientFolds bool) (u update, err error) {
	if r.err != nil {
		return u, r.err
	} else if !s.mayRead(r.chat.Workflow) {
		return u, store.ErrNotFound
	}
	chain := r.chat.Latest
	u.next = delivered{
		anything: true, cursor: chain.Cursor, steps: len(chain.Blobs), alternatives: r.alternatives, incomplete: chain.Incomplete,
	}
	if u.next.values, err = r.channelValues(ctx, s.hub.Chats, s.channels); err != nil {
		return u, err
	}
	u.keep = r.chat.Keep(s.has.cursor, chain)
	if clientFolds {
		u.items, err = r.blobItems(ctx, s.hub.View, chain.Blobs[u.keep:])
	} else {
		u.items = make([][]byte, len(chain.Blobs)-u.keep)
	}
	if err == nil && slices.ContainsFunc(u.items, func(item []byte) bool { return item == nil }) {
		u.history, err = r.chat.History(ctx, chain)
	}
	return u, err
}

// partSize is where a long update is split, between two items.
const partSize = 512 << 10

func (u *update) write(had delivered, send func([]byte) error) error {
	part := append(strconv.AppendInt([]byte(`{"type":"update","keep":`), int64(u.keep), 10), `,"items":[`...)
	for i, item := range u.items {
		if len(part) >= partSize {
			if err := send(append(part, `],"more":true}`...)); err != nil {
				return err
			}
			part = append(part[:0], `{"type":"update","items":[`...)
		} else if i > 0 {
			part = append(part, ',')
		}
		if part = append(part, item...); item == nil {
			step, messages := u.history.Step(u.keep + i)
			part = items.Of(&step, &history.Shown{Messages: messages}).Append(part)
		}
	}
	part = append(part, ']')
	if !had.anything {
		part = append(part, `,"features":`+serverFeatures...)
	}
	if u.next.alternatives != had.alternatives {
		part = append(append(part, `,"alternatives":`...), u.next.alternatives...)
	}
	if u.next.values != had.values {
		part = append(append(part, `,"channel_values":`...), u.next.values...)
	}
	part = strconv.AppendBool(append(part, `,"incomplete":`...), u.next.incomplete)
	cursor := []byte("null")
	if u.next.cursor != (fold.Cursor{}) {
		cursor, _ = json.Marshal(u.next.cursor)
	}
	return send(append(append(append(part, `,"cursor":`...), cursor...), '}'))
}
