package chats

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
)

// ErrMissingBlob means that the store returned fewer blobs than the metadata lists, or other ones.
// Nothing was cached, and the metadata is forgotten: open the chat anew and try once more.
var ErrMissingBlob = errors.New("missing blob")

// Load calls each for some distinct blobs of the chat, in their order. It loads them in batches, each while the one
// before is in use, and holds no connection for a call. The budget counts what it loads until it returns, but not the texts that each
// makes of that. Content stays valid for as long as it is kept.
func (c *Chat) Load(ctx context.Context, blobs []*fold.Blob, each func(blob *fold.Blob, content *text.Blob) error) error {
	loader := c.service.options.Texts.Loader(ctx, c.ID)
	defer loader.Close()
	var ahead sync.WaitGroup
	current, next := c.loadBatch(ctx, loader, blobs), batch{}
	defer func() {
		ahead.Wait()
		budget.From(ctx).Give(current.taken + next.taken)
	}()
	for len(blobs) > 0 && current.err == nil {
		blobs = blobs[len(current.blobs):]
		if len(blobs) > 0 {
			ahead.Go(func() { next = c.loadBatch(ctx, loader, blobs) }) // decompressing takes as long as folding
		}
		for i, blob := range current.blobs {
			if err := each(blob, current.contents[i]); err != nil {
				return fmt.Errorf("workflow %d: %w", c.ID, err)
			}
		}
		ahead.Wait()
		budget.From(ctx).Give(current.taken)
		current, next = next, batch{}
	}
	return current.err
}

// batch is the blobs that were loaded together.
type batch struct {
	blobs    []*fold.Blob
	contents []*text.Blob
	taken    int // from the budget
	err      error
}

// loadBatch loads as many of the first blobs as go together.
func (c *Chat) loadBatch(ctx context.Context, loader *text.Loader, blobs []*fold.Blob) (b batch) {
	b.blobs = blobs[:text.BatchLength(blobs, func(blob *fold.Blob) (int, int) { return blob.StoredSize, blob.InflatedSize })]
	stored := 0
	for _, blob := range b.blobs {
		stored += blob.StoredSize
	}
	b.err = budget.From(ctx).Wait(ctx, stored)
	if b.err == nil && len(blobs) > 0 {
		b.taken = stored
		b.contents, b.err = c.contentsOf(ctx, loader, b.blobs)
	}
	return b
}

func (c *Chat) contentsOf(ctx context.Context, loader *text.Loader, blobs []*fold.Blob) ([]*text.Blob, error) {
	byID := c.preloaded
	if slices.ContainsFunc(blobs, func(blob *fold.Blob) bool { return byID[blob.ID] == nil }) {
		loaded, err := loader.Blobs(ctx, c.spansOf(blobs))
		if err != nil {
			return nil, err
		}
		byID = blobsByID(loaded)
	}
	contents := make([]*text.Blob, len(blobs))
	for i, blob := range blobs {
		contents[i] = byID[blob.ID]
		if contents[i] == nil || contents[i].SHA256 != blob.SHA256 {
			c.forgetIndex()
			return nil, fmt.Errorf("workflow %d, blob %d: %w", c.ID, blob.ID, ErrMissingBlob)
		}
	}
	return contents, nil
}

func (c *Chat) spansOf(blobs []*fold.Blob) (spans []store.Span) {
	c.withTree(func(tree *fold.Tree) {
		for _, span := range tree.Spans(blobs) {
			spans = append(spans, store.Span{Workflow: c.ID, Channel: span.Channel, First: span.First, Last: span.Last})
		}
	})
	return spans
}

func blobsByID(loaded []text.Blob) map[int64]*text.Blob {
	byID := make(map[int64]*text.Blob, len(loaded))
	for i := range loaded {
		byID[loaded[i].ID] = &loaded[i]
	}
	return byID
}

// Texts loads distinct blobs and returns their values by id. Until the context's share is released, it counts
// those and as much again, for what the caller makes of them.
func (c *Chat) Texts(ctx context.Context, blobs []*fold.Blob) (map[int64]string, error) {
	if err := budget.From(ctx).Wait(ctx, 2*inflatedSizeOf(blobs)); err != nil {
		return nil, err
	}
	texts := make(map[int64]string, len(blobs))
	return texts, c.Load(ctx, blobs, func(blob *fold.Blob, content *text.Blob) (err error) {
		texts[blob.ID], err = textOf(blob, content)
		return err
	})
}

func inflatedSizeOf(blobs []*fold.Blob) (size int) {
	for _, blob := range blobs {
		size += blob.InflatedSize
	}
	return size
}

func textOf(blob *fold.Blob, content *text.Blob) (string, error) {
	text, err := content.Text(blob.InflatedSize)
	return rawjson.Trim(text), err
}
