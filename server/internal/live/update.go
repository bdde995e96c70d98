package live

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/items"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/store"
)

// delivered is what a subscriber holds. Only its writer touches it.
type delivered struct {
	anything             bool
	cursor               fold.Cursor
	steps                int    // for the metrics; at first the cursor's count stands in
	alternatives, values uint64 // fingerprints
	incomplete           bool
	epoch                int64
	feedbackStamp        int64
}

// update is what takes a subscriber from one delivered state to the next.
type update struct {
	next  delivered
	chain *fold.Chain
	keep  int
	blobs []string // the items of a short backlog; "" where one comes from steps
	// steps yields each item after those that are kept. It is nil if blobs has them all.
	steps                func(context.Context, func(index int, item items.Step) error) error
	alternatives, values field
	feedback             string // empty unless it has changed
}

// errCutShort marks a failure in the middle of an update, after which the client must start anew.
var errCutShort = errors.New("an update was cut short")

// catchUp sends whatever lies past the subscriber's cursor. After an error the cursor has not moved.
func (s *socket) catchUp(tick int64, clientFolds bool) error {
	err := s.catchUpInRound(tick, clientFolds)
	if errors.Is(err, chats.ErrMissingBlob) && !errors.Is(err, errCutShort) {
		err = s.catchUpInRound(s.topic.clock.Add(1), clientFolds)
	}
	return err
}

func (s *socket) catchUpInRound(tick int64, clientFolds bool) error {
	r := s.topic.roundAfter(tick)
	defer s.topic.finish(r)
	if r.err != nil {
		return r.err
	}
	prepare := s.prepare
	if s.share != nil {
		prepare = s.prepareShared
	} else if !s.mayRead(r.chat.Workflow) {
		return store.ErrNotFound
	}
	ctx, release := s.hub.Memory.all.Begin(store.ReadingAs(s.life, r.loads))
	defer release()
	u, err := prepare(ctx, r, clientFolds)
	if err == nil && u.next != s.has {
		s.hub.Metrics.Reads.WithLabelValues("socket", chats.Outcome(s.has.steps, u.keep, u.chain)).Inc()
		out := &stream{connection: s.connection, frames: &r.frames}
		defer out.release()
		err = u.write(ctx, s.has, out)
		if err != nil && out.begun {
			err = errors.Join(errCutShort, err)
		}
	}
	if errors.Is(err, chats.ErrMissingBlob) {
		s.topic.invalidate(r)
	}
	if err != nil {
		return err
	}
	s.has = u.next
	s.head.Store(new(r.chat.Head))
	return nil
}

func (s *socket) prepare(ctx context.Context, r *round, clientFolds bool) (u update, err error) {
	u.chain, u.alternatives = r.chat.Latest, r.alternatives
	u.values, err = r.channelValues(s.hub.viewer(*s.grant.Load()), s.channels)
	if err != nil {
		return u, err
	}
	u.aimAt(u.chain.Cursor, r.chat)
	u.next.feedbackStamp = r.chat.FeedbackStamp
	if u.next.feedbackStamp != s.has.feedbackStamp {
		if u.feedback, err = r.feedbackList(s.hub.Store, u.next.feedbackStamp); err != nil {
			return u, err
		}
	}
	keep := r.chat.Keep(s.has.cursor, u.chain)
	u.keep = keep
	if clientFolds {
		u.blobs, err = r.blobItems(s.hub.View, u.chain.Blobs[keep:])
	}
	needsSteps := len(u.blobs) < len(u.chain.Blobs)-keep || slices.Contains(u.blobs, "")
	if err != nil || !needsSteps {
		return u, err
	}
	history, err := r.chat.History(ctx, u.chain)
	u.steps = func(ctx context.Context, each func(int, items.Step) error) error {
		return history.Items(ctx, keep, each)
	}
	return u, err
}

// aimAt says where an update leads that has its chain, alternatives and values.
func (u *update) aimAt(cursor fold.Cursor, chat *chats.Chat) {
	u.next = delivered{
		anything: true, cursor: cursor, steps: len(u.chain.Blobs), incomplete: u.chain.Incomplete, epoch: chat.Head.Epoch,
		alternatives: u.alternatives.fingerprint, values: u.values.fingerprint,
	}
}

// partSize is where a long update is split, between two items.
const partSize = 512 << 10

func (u *update) write(ctx context.Context, had delivered, out *stream) error {
	out.put(`{"type":"update","keep":` + strconv.Itoa(u.keep) + `,"items":[`)
	if err := u.writeItems(ctx, out); err != nil {
		return err
	}
	out.put("]")
	if !had.anything {
		out.put(`,"features":` + serverFeatures)
	}
	u.alternatives.writeIfNew(out, `,"alternatives":`, had.alternatives)
	u.values.writeIfNew(out, `,"channel_values":`, had.values)
	if u.feedback != "" {
		out.put(`,"feedback":`)
		out.put(u.feedback)
	}
	if u.next.epoch > 0 {
		out.put(`,"epoch":` + strconv.FormatInt(u.next.epoch, 10))
	}
	cursor := []byte("null")
	if u.next.cursor != (fold.Cursor{}) {
		cursor, _ = json.Marshal(u.next.cursor)
	}
	out.put(`,"incomplete":` + strconv.FormatBool(u.next.incomplete) + `,"cursor":` + string(cursor) + "}")
	return out.end()
}

func (u *update) writeItems(ctx context.Context, out *stream) error {
	writeItem := func(index int, step items.Step) error {
		at := index - u.keep
		if out.size >= partSize {
			out.put(`],"more":true}`)
			_ = out.end() // its error stays
			out.put(`{"type":"update","items":[`)
		} else if at > 0 {
			out.put(",")
		}
		if at < len(u.blobs) && u.blobs[at] != "" {
			out.put(u.blobs[at])
		} else {
			step.Write(out.put)
		}
		return out.err
	}
	if u.steps != nil {
		return u.steps(ctx, writeItem)
	}
	for at := range u.blobs {
		_ = writeItem(u.keep+at, items.Step{})
	}
	return out.err
}

func (f field) writeIfNew(out *stream, name string, had uint64) {
	if f.fingerprint == had {
		return
	}
	out.put(name)
	for _, piece := range f.pieces {
		out.put(piece)
	}
}
