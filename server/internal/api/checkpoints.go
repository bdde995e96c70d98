package api

import (
	"context"
	"encoding/base64"
	"net/http"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/deflate"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

func (a *API) writeCheckpoint(c *call) error {
	body, err := a.fields(c)
	if err != nil {
		return err
	}
	return a.turnRoute(c, http.StatusCreated, body, func() (string, error) { return a.storeCheckpoint(c.Context(), c.workflow, body) })
}

func (a *API) storeCheckpoint(ctx context.Context, workflow int64, body ingest.Fields) (reply string, err error) {
	if !body.Has("turn") {
		header, err := a.Writer.Write(ctx, workflow, body)
		return placeFields(rawjson.Object{}.With("id", number(header.ID)), header).String(), err
	}
	header, written, err := a.Turns.Write(ctx, workflow, body)
	return placeFields(rawjson.Object{}.With("id", number(header.ID)), header).With("turn", format.Encode(written)).String(), err
}

func placeFields(fields rawjson.Object, h store.Header) rawjson.Object {
	return fields.With("thread_ts", rawjson.Quote(h.ThreadTS)).With("parent_ts", rawjson.QuoteOrNull(h.ParentTS))
}

func headerFields(fields rawjson.Object, h store.Header) rawjson.Object {
	return placeFields(fields, h).With("checkpoint_ns", rawjson.QuoteOrNull(h.Namespace)).
		With("current_thread", number(h.Group)).With("metadata", h.Metadata)
}

func (a *API) addPendingWrites(c *call) error {
	body, err := a.fields(c)
	if err != nil {
		return err
	}
	if err := a.Writer.AddPendingWrites(c.Context(), c.workflow, body); err != nil {
		return err
	}
	return c.send(http.StatusOK, nil)
}

func pendingFields(fields rawjson.Object, w store.PendingWrite) rawjson.Object {
	return pendingNames(fields, w).With("data", w.Data)
}

func pendingNames(fields rawjson.Object, w store.PendingWrite) rawjson.Object {
	return fields.With("task", rawjson.Quote(w.Task)).With("idx", number(w.Index)).With("channel", rawjson.Quote(w.Channel)).
		With("write_type", rawjson.Quote(w.WriteType))
}

func (a *API) listCheckpoints(c *call) error {
	q := c.query()
	page, channels, compressed := q.page(), q.channels(), q.flag("accept_compressed")
	filter, counted := q.headerFilter(), !q.Has("count") || q.flag("count")
	if q.err != nil {
		return q.err
	}
	reading := a.Store.Reading
	if filter.PicksLatest(page) {
		reading = a.Store.ReadingLatest
	}
	ctx, err := reading(c.Context(), c.workflow)
	if err != nil {
		return err
	}
	headers, err := a.Store.Headers(ctx, c.workflow, filter, page)
	if err != nil {
		return err
	}
	rows, err := a.loadRows(ctx, c.workflow, headers, channels)
	if err != nil {
		return err
	}
	if counted {
		total, err := a.Store.CountHeaders(ctx, c.workflow, filter)
		if err != nil {
			return err
		}
		c.setPageHeaders(q, page, total)
	}
	c.begin(http.StatusOK)
	c.put("[")
	err = rows.write(ctx, c.reply, compressed)
	c.put("]")
	return err
}

func (a *API) getCheckpoint(c *call) error {
	q := c.query()
	threadTS, channels, compressed := q.requiredName("thread_ts"), q.channels(), q.flag("accept_compressed")
	if q.err != nil {
		return q.err
	}
	ctx, err := a.Store.Reading(c.Context(), c.workflow)
	if err != nil {
		return err
	}
	headers, err := a.Store.Header(ctx, store.Place{Workflow: c.workflow, ThreadTS: threadTS})
	if err != nil {
		return err
	}
	rows, err := a.loadRows(ctx, c.workflow, headers, channels)
	if err != nil {
		return err
	} else if len(headers) == 0 {
		return errNoCheckpoint
	}
	c.begin(http.StatusOK)
	return rows.write(ctx, c.reply, compressed)
}

// checkpointRows is a page of checkpoints, whose pending writes and states are loaded as it is written.
type checkpointRows struct {
	store   *store.Store
	chat    *chats.Chat
	headers []store.Header
	pending *text.PendingPage
	states  *chats.States
}

// loadRows opens the chat after its headers were read, so that the metadata has them all.
func (a *API) loadRows(ctx context.Context, workflow int64, headers []store.Header, channels []string) (checkpointRows, error) {
	chat, err := a.Chats.Open(ctx, workflow)
	if err != nil {
		return checkpointRows{}, err
	}
	places := make([]store.Place, len(headers))
	for i, header := range headers {
		places[i] = store.Place{Workflow: workflow, ThreadTS: header.ThreadTS}
	}
	pending, err := a.Texts.PendingPage(ctx, places)
	return checkpointRows{a.Store, chat, headers, pending, chat.States(ctx, headers, channels)}, err
}

func (rows checkpointRows) write(ctx context.Context, out *reply, compressed bool) error {
	defer rows.pending.Close()
	var series *deflate.Series
	if compressed {
		series = deflate.NewSeries(len(rows.headers))
		defer series.Close()
	}
	for i := 0; i < len(rows.headers) && !out.failed; i++ {
		state, err := rows.states.Next(ctx)
		if err != nil {
			return err
		}
		out.comma(i)
		err = rows.store.WithText(ctx, rows.chat.ID, rows.headers[i], func(header store.Header) error {
			return rows.putRow(ctx, out, header, state, series)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// putRow compresses the checkpoint unless series is nil.
func (rows checkpointRows) putRow(ctx context.Context, out *reply, header store.Header, state []chats.ChannelValue, series *deflate.Series) error {
	// A redaction may have come between the header and the rest. Under the later epoch, a writer could store the text again.
	epoch := min(header.Epoch, rows.chat.Head.Epoch)
	fields := headerFields(make(rawjson.Object, 0, 8).With("id", number(header.ID)), header).With("epoch", number(epoch))
	if rows.chat.StateIsIncomplete(header) {
		fields = fields.With("incomplete", "true")
	}
	out.open(fields)
	if err := rows.putPendingWrites(ctx, out, header.ThreadTS); err != nil {
		return err
	}
	if series == nil {
		out.put(`,"checkpoint":`)
		chats.WriteCheckpoint(header, state, func(piece string) { out.put(piece) })
		out.put("}")
		return nil
	}
	out.put(`,"compressed_checkpoint":"`)
	encoder := base64.NewEncoder(base64.StdEncoding, out.body)
	series.Begin(encoder)
	chats.WriteCheckpoint(header, state, func(piece string) {
		if piece == "[" {
			series.Cut() // neighbouring checkpoints' lists start alike
		}
		series.Add(piece)
	})
	series.End()
	_ = encoder.Close()
	out.put(`"}`)
	return nil
}

func (rows checkpointRows) putPendingWrites(ctx context.Context, out *reply, threadTS string) error {
	out.put(`"checkpoint_writes":[`)
	written := 0
	err := rows.pending.Each(ctx, threadTS, func(write store.PendingWrite) {
		out.comma(written)
		out.put(pendingFields(rawjson.Object{}.With("id", number(write.ID)).With("thread_ts", rawjson.Quote(threadTS)), write).String())
		written++
	})
	out.put("]")
	return err
}
