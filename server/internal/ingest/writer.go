// Package ingest is the way in: it reads and validates request bodies, derives blobs from whole
// states, and stores the result.
package ingest

import (
	"context"
	"errors"
	"net/http"
	"runtime"
	"slices"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
)

// Writer stores checkpoints. Goroutines may share it.
type Writer struct {
	validator *Validator
	store     *store.Store
	chats     *chats.Service
	// A small body may inflate to much more than the budget saw, so only a few are checked at once.
	checking chan struct{}
}

// NewWriter returns a writer.
func NewWriter(validator *Validator, database *store.Store, service *chats.Service) *Writer {
	return &Writer{validator: validator, store: database, chats: service, checking: make(chan struct{}, 2*runtime.GOMAXPROCS(0))}
}

// Write validates and stores one checkpoint, and returns its header.
func (w *Writer) Write(ctx context.Context, workflow int64, body Fields) (store.Header, error) {
	c, err := w.check(ctx, workflow, body)
	defer c.Release()
	if err == nil {
		err = w.joinSplices(ctx, workflow, c)
	}
	if err == nil && len(c.values) > 0 {
		if err = w.derive(ctx, workflow, c); errors.Is(err, chats.ErrMissingBlob) {
			err = w.derive(ctx, workflow, c)
		}
	}
	if err != nil {
		return store.Header{}, err
	}
	c.header.ID, err = w.store.Write(ctx, workflow, c.header, c.blobs, c.expected)
	switch {
	case errors.Is(err, store.ErrChangedParent):
		err = refusal.New(http.StatusConflict, "parent_ts differs from the one that this thread_ts was stored with")
	case errors.Is(err, store.ErrCycle):
		err = refusal.Invalid("parent_ts would make a cycle: the checkpoint would be its own ancestor")
	}
	return c.header, err
}

func (w *Writer) check(ctx context.Context, workflow int64, body Fields) (*Checkpoint, error) {
	select {
	case w.checking <- struct{}{}:
		defer func() { <-w.checking }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	c, err := w.validator.Checkpoint(ctx, workflow, body)
	if err != nil {
		return c, err
	}
	size := len(c.header.Checkpoint)
	for _, value := range c.values {
		size += 2 * len(value.Value) // and the parent's, to compare with
	}
	return c, budget.From(ctx).Take(size)
}

// derive turns a whole state into blobs against the parent's state.
func (w *Writer) derive(ctx context.Context, workflow int64, c *Checkpoint) error {
	parent, err := w.store.Header(ctx, store.Place{Workflow: workflow, ThreadTS: c.header.ParentTS})
	if err != nil {
		return err
	}
	stored, err := w.store.Header(ctx, store.Place{Workflow: workflow, ThreadTS: c.header.ThreadTS})
	if err != nil {
		return err
	}
	chat, err := w.chats.Open(ctx, workflow)
	if err != nil {
		return err
	}
	before, err := valuesOf(ctx, chat, parent, c.header.ChannelKeys)
	if err != nil {
		return err
	}
	for _, after := range c.values {
		// Of a value that is sent again the first stays, even if it needed no blob: children build on it.
		sentBefore := len(stored) > 0 && slices.Contains(stored[0].ChannelKeys, after.Name) || chat.Wrote(c.header.ThreadTS, after.Name)
		if sentBefore || !slices.Contains(c.header.ChannelKeys, after.Name) {
			continue
		}
		action, value := fold.Derive(after.Name, before[after.Name], after.Value)
		if value == "" {
			continue
		}
		blob := store.NewBlob{Channel: after.Name, Action: action, Version: versionOf(c.versions, after.Name)}
		if err := w.validator.pack("checkpoint.channel_values."+after.Name, value, &blob); err != nil {
			return err
		}
		c.blobs = append(c.blobs, blob)
	}
	return nil
}

func valuesOf(ctx context.Context, chat *chats.Chat, header []store.Header, channels []string) (map[string]string, error) {
	if len(header) == 0 {
		return map[string]string{}, nil
	}
	state, err := chat.States(ctx, header, channels).Next(ctx)
	values := map[string]string{}
	for _, channel := range state {
		values[channel.Name] = channel.Value.String()
	}
	return values, err
}

// versionOf gives a derived blob the version that its writer would have, or else an empty one.
func versionOf(versions rawjson.Object, channel string) string {
	f := Fields{members: versions, fault: new(error)}
	if version := f.version(channel); f.Err() == nil {
		return version
	}
	return ""
}
