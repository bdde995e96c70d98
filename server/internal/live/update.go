package live

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/items"
	"github.com/chatfold/chatfold/server/internal/budget"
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
	// endsWhole is for a client that does not apply edits: the last item replaces all messages.
	endsWhole bool
}

// catchUp sends whatever lies past the subscriber's cursor. After an error the cursor has not moved.
func (s *socket) catchUp(tick int64, clientFolds bool) error {
	share := s.hub.Budget.Share()
	defer share.Release()
	ctx := budget.With(context.Background(), share) // loads are shared, and the store bounds their time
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
		if err := u.write(ctx, s.has, func(text []byte) error { return s.send(text, r.frames.of(text)) }); err != nil {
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
	if u.next.values, err = r.channelValues(ctx, s.channels); err != nil {
		return u, err
	}
	keep, had := r.chat.Keep(s.has.cursor, chain)
	u.keep, u.items = keep, make([][]byte, len(chain.Blobs)-keep)
	if clientFolds {
		u.items, err = r.blobItems(ctx, s.hub.View, chain.Blobs[keep:], s.features.edits)
	}
	// A client that does not apply edits shows them only thanks to a whole step, which a rewind may cut off.
	mayLoseEdits := !s.features.edits && keep < had
	if err == nil && (mayLoseEdits || slices.ContainsFunc(u.items, func(item []byte) bool { return item == nil })) {
		u.history, err = r.chat.History(ctx, chain)
	}
	if u.history != nil && !s.features.edits && (u.history.EditsFrom(keep) || mayLoseEdits && u.history.EditsFrom(0)) {
		u.keep, u.endsWhole = min(keep, len(chain.Blobs)-1), true
		u.items = make([][]byte, len(chain.Blobs)-u.keep)
	}
	return u, err
}

// eachItem passes on the update's items in turn, each as a function that writes it.
func (u *update) eachItem(ctx context.Context, each func(write func(put func(string))) error) error {
	blob := func(text []byte) error { return each(func(put func(string)) { put(string(text)) }) }
	if u.history == nil {
		for _, text := range u.items {
			if err := blob(text); err != nil {
				return err
			}
		}
		return nil
	}
	steps := u.history.Items
	if u.endsWhole {
		steps = u.history.ItemsEndingWhole
	}
	return steps(ctx, u.keep, func(index int, step items.Step) error {
		if text := u.items[index-u.keep]; text != nil {
			return blob(text)
		}
		return each(step.Write)
	})
}

// partSize is where a long update is split, between two items.
const partSize = 512 << 10

func (u *update) write(ctx context.Context, had delivered, send func([]byte) error) error {
	part := append(strconv.AppendInt([]byte(`{"type":"update","keep":`), int64(u.keep), 10), `,"items":[`...)
	separator := ""
	err := u.eachItem(ctx, func(write func(put func(string))) error {
		if len(part) >= partSize {
			if err := send(append(part, `],"more":true}`...)); err != nil {
				return err
			}
			part, separator = append(part[:0], `{"type":"update","items":[`...), ""
		}
		part, separator = append(part, separator...), ","
		write(func(piece string) { part = append(part, piece...) })
		return nil
	})
	if err != nil {
		return err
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
