package gitlab

import (
	"context"
	"encoding/base64"
	"strings"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/deflate"
	"github.com/chatfold/chatfold/server/internal/store"
)

// A workflow's two checkpoints, as a selection names them.
const first, latest = "firstCheckpoint", "latestCheckpoint"

type checkpoint struct {
	ThreadTS                                   string
	ParentTS, WorkflowGoal, WorkflowStatus     *string
	Errors                                     []string
	DuoMessages                                []message
	LastDuoMessage                             *message
	Metadata, Checkpoint, CompressedCheckpoint *string
}

// addCheckpoints holds a history or a state only until it has copied what is selected of it.
func (q *query) addCheckpoints(ctx context.Context, w *workflow, page *chats.Page, row *store.Row, selected selection) error {
	ctx, release := q.Budget.Begin(ctx)
	defer release()
	chat, err := page.Open(ctx, row.Workflow)
	if err != nil || !q.opens(chat.Workflow) || chat.Latest.Cursor.ThreadTS == "" { // its owner may have changed since the row was read
		return err
	}
	load := func(which string, chain *fold.Chain) (*checkpoint, error) {
		has := func(field string) bool { return selected[which+"."+field] }
		c := &checkpoint{ThreadTS: chain.Cursor.ThreadTS, ParentTS: text(rawjson.QuoteOrNull(chain.ParentTS())), WorkflowGoal: w.Goal, WorkflowStatus: w.Status}
		var err error
		switch {
		case has("duoMessages") || has("lastDuoMessage") && which == first:
			err = q.addMessages(ctx, c, chat, chain)
		case has("lastDuoMessage"):
			c.LastDuoMessage, err = q.lastMessage(ctx, row)
		}
		if err == nil && q.grant.Service && (has("metadata") || has("checkpoint") || has("compressedCheckpoint")) {
			err = q.addState(ctx, c, chat, has)
		}
		if err != nil {
			return nil, err
		}
		return c, nil
	}
	if selected[latest] {
		w.LatestCheckpoint, err = load(latest, chat.Latest)
	}
	if selected[first] && err == nil {
		w.FirstCheckpoint, err = load(first, chat.First())
	}
	return err
}

func (q *query) addMessages(ctx context.Context, c *checkpoint, chat *chats.Chat, chain *fold.Chain) error {
	history, err := chat.History(ctx, chain)
	if err != nil {
		return err
	}
	c.DuoMessages = make([]message, 0, history.Total())
	for shown, err := range history.Newest(ctx, history.Total()) {
		if err != nil {
			return err
		}
		start, end := shown.Parts(chain.Alternatives[shown.Stamp.ThreadTS])
		if err := q.hold(len(start)); err != nil {
			return err
		}
		c.DuoMessages = append(c.DuoMessages, newMessage(start+end))
		c.LastDuoMessage = &c.DuoMessages[len(c.DuoMessages)-1]
	}
	return nil
}

// lastMessage comes from the summary, so that a list need not fold its chats.
func (q *query) lastMessage(ctx context.Context, row *store.Row) (*message, error) {
	if err := q.Lists.Summarize(ctx, row); err != nil {
		return nil, err
	}
	whole, err := q.Lists.Unabridged(ctx, *row)
	if err != nil || !rawjson.IsObject(whole.LastMessage) {
		return nil, err
	}
	return new(newMessage(whole.LastMessage)), q.hold(len(whole.LastMessage))
}

func (q *query) addState(ctx context.Context, c *checkpoint, chat *chats.Chat, has func(field string) bool) error {
	headers, err := q.Store.Header(ctx, store.Place{Workflow: chat.ID, ThreadTS: c.ThreadTS})
	if err != nil {
		return err
	} else if len(headers) == 0 {
		return store.ErrNotFound
	}
	var state []chats.ChannelValue
	if has("checkpoint") || has("compressedCheckpoint") {
		if state, err = chat.States(ctx, headers, nil).Next(ctx); err != nil {
			return err
		}
	}
	return q.Store.WithText(ctx, chat.ID, headers[0], func(header store.Header) error {
		c.Metadata = &header.Metadata
		size := len(header.Metadata)
		if has("compressedCheckpoint") {
			c.CompressedCheckpoint = new(compressed(header, state))
			size += len(*c.CompressedCheckpoint)
		}
		if has("checkpoint") {
			chats.WriteCheckpoint(header, state, func(piece string) { size += len(piece) })
		}
		if err := q.hold(size); err != nil || !has("checkpoint") {
			return err
		}
		var whole strings.Builder
		whole.Grow(size)
		chats.WriteCheckpoint(header, state, func(piece string) { whole.WriteString(piece) })
		c.Checkpoint = new(whole.String())
		return nil
	})
}

func compressed(header store.Header, state []chats.ChannelValue) string {
	var out strings.Builder
	encoder, series := base64.NewEncoder(base64.StdEncoding, &out), deflate.NewSeries(1)
	defer series.Close()
	series.Begin(encoder)
	chats.WriteCheckpoint(header, state, series.Add)
	series.End()
	_ = encoder.Close() // a Builder never fails
	return out.String()
}
