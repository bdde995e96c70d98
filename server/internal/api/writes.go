package api

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/runs"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/turn"
)

// writeAll does the writes that an adapter has gathered.
func (a *API) writeAll(c *call) error {
	body, err := a.fields(c)
	if err != nil {
		return err
	}
	writes, err := body.Writes()
	if err != nil {
		return err
	}
	for _, write := range writes {
		if err := c.reserveTurn(write.Body); err != nil {
			return err
		}
	}
	replies, err := store.InBatch(c.Context(), a.Store, c.workflow, func(ctx context.Context) ([]string, error) {
		return a.writeEach(ctx, c.workflow, writes)
	})
	if err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.put(`{"replies":`, rawjson.List(replies), "}")
	return nil
}

// writeEach stops before a write that is refused, or needs an answer. Its sender learns why from the write's own route.
func (a *API) writeEach(ctx context.Context, workflow int64, writes []ingest.Write) (replies []string, err error) {
	isFenced := func(write ingest.Write) bool { return write.Kind != ingest.WriteUsage }
	for i, write := range writes {
		reply, err := a.write(ctx, workflow, write)
		var refused *refusal.Error
		var ask *turn.Ask
		switch {
		case errors.As(err, &refused) && refused.Code == "run_ended" && !slices.ContainsFunc(writes[:i], isFenced):
			return a.repliesToResend(ctx, workflow, writes)
		case refused != nil || errors.As(err, &ask):
			return replies, nil
		case err != nil:
			return nil, err
		}
		replies = append(replies, reply)
	}
	return replies, nil
}

func (a *API) write(ctx context.Context, workflow int64, write ingest.Write) (reply string, err error) {
	switch write.Kind {
	case ingest.WriteCheckpoint:
		return a.storeCheckpoint(ctx, workflow, write.Body)
	case ingest.WritePending:
		return "{}", a.Writer.AddPendingWrites(ctx, workflow, write.Body)
	case ingest.WriteUsage:
		usage := write.Body.Members()
		return "{}", a.Turns.AddUsage(ctx, workflow, rawjson.Unquote(usage.Get("format")), usage.Get("calls"), time.Now())
	default:
		run, err := a.Turns.End(ctx, workflow, write.Body.Members().String())
		return runs.JSON(run), err
	}
}

// repliesToResend is for a list that has ended its own run, and whose reply was lost. It was done if the checkpoint at
// which it ends the run is stored.
func (a *API) repliesToResend(ctx context.Context, workflow int64, writes []ingest.Write) ([]string, error) {
	last := writes[len(writes)-1]
	chat, err := a.Chats.Open(ctx, workflow)
	if err != nil || last.Kind != ingest.WriteEnd || !chat.Has(rawjson.Unquote(last.Body.Members().Get("at")), fold.TopLevel) {
		return nil, err
	}
	return slices.Repeat([]string{"{}"}, len(writes)-1), nil
}
