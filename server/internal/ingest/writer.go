// Package ingest is the way in: it reads and validates request bodies, derives blobs from whole
// states, and stores the result.
package ingest

import (
	"context"
	"errors"
	"net/http"
	"runtime"

	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/lru"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
)

// Writer stores checkpoints. Goroutines may share it.
type Writer struct {
	validator *Validator
	store     *store.Store
	texts     *text.Service
	chats     *chats.Service
	// A small body may inflate to much more than the budget saw, so only a few are checked at once.
	checking chan struct{}
	sizes    *lru.Cache[int64, *knownSize]
}

// NewWriter returns a writer, each of whose two caches holds no more than cacheBytes.
func NewWriter(limits Limits, cacheBytes int, database *store.Store, texts *text.Service, service *chats.Service) *Writer {
	sizesMemory := min(8<<20, cacheBytes)
	validator := NewValidator(limits)
	validator.recent.Bound(cacheBytes)
	return &Writer{
		validator: validator, store: database, texts: texts, chats: service,
		checking: make(chan struct{}, 2*runtime.GOMAXPROCS(0)), sizes: lru.New[int64, *knownSize](sizesMemory),
	}
}

// Write validates and stores one checkpoint, and returns its header.
func (w *Writer) Write(ctx context.Context, workflow int64, body Fields) (store.Header, error) {
	return w.WriteWith(ctx, workflow, body, func(*store.Header) ([]text.NewBlob, error) { return nil, nil })
}

// WriteWith is Write with blobs of the server's own making. Amend gives those, and may change the header. If it uses
// the store, call WriteWith in a batch.
func (w *Writer) WriteWith(ctx context.Context, workflow int64, body Fields, amend func(*store.Header) ([]text.NewBlob, error)) (store.Header, error) {
	return store.InBatch(ctx, w.store, workflow, func(ctx context.Context) (store.Header, error) {
		return w.write(ctx, workflow, body, amend)
	})
}

func (w *Writer) write(ctx context.Context, workflow int64, body Fields, amend func(*store.Header) ([]text.NewBlob, error)) (store.Header, error) {
	c, err := w.check(ctx, workflow, body)
	defer c.Release()
	var own []text.NewBlob
	if err == nil {
		own, err = amend(&c.header)
	}
	if err == nil {
		err = w.joinSplices(ctx, workflow, c)
	}
	if err == nil {
		err = w.applyPatches(ctx, workflow, c)
	}
	if err != nil {
		return store.Header{}, err
	}
	c.blobs = append(c.blobs, own...)
	return w.put(ctx, workflow, c)
}

// Put stores a checkpoint that the server has made.
func (w *Writer) Put(ctx context.Context, workflow int64, header store.Header, blobs []text.NewBlob, expected store.Expected) error {
	return w.store.Batch(ctx, workflow, func(ctx context.Context) error {
		_, err := w.put(ctx, workflow, &Checkpoint{header: header, blobs: blobs, expected: expected})
		return err
	})
}

func (w *Writer) put(ctx context.Context, workflow int64, c *Checkpoint) (store.Header, error) {
	err := w.complete(ctx, workflow, c)
	if errors.Is(err, chats.ErrMissingBlob) {
		err = w.complete(ctx, workflow, c)
	}
	if err != nil {
		return store.Header{}, err
	}
	c.expected.MostRows = w.validator.limits.ChatRows
	c.header.ID, err = w.texts.Write(ctx, workflow, c.header, c.blobs, c.expected)
	switch {
	case errors.Is(err, store.ErrChangedParent):
		err = refusal.New(http.StatusConflict, "parent_ts differs from the one that this thread_ts was stored with")
	case errors.Is(err, store.ErrTooManyRows):
		err = refusal.TooLarge("the workflow has reached the limit of %d checkpoints and blobs (--max-chat-rows)", w.validator.limits.ChatRows)
	case errors.Is(err, store.ErrCycle):
		err = refusal.Invalid("parent_ts would make a cycle: the checkpoint would be its own ancestor")
	}
	return c.header, err
}

// complete does the part of a write that depends on what is stored.
func (w *Writer) complete(ctx context.Context, workflow int64, c *Checkpoint) error {
	if len(c.values) > 0 {
		if err := w.addInlineValues(ctx, workflow, c); err != nil {
			return err
		}
	}
	if err := checkStateKeys(c.blobs); err != nil {
		return err
	}
	return w.checkChatLimits(ctx, workflow, c)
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
	return c, reserveValues(ctx, c.header.Checkpoint, c.values)
}
