package chats

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/store"
)

// ErrMissingBlob means that the store returned fewer blobs than the metadata lists, or other ones.
// Nothing was cached, and the metadata is forgotten: open the chat anew and try once more.
var ErrMissingBlob = errors.New("missing blob")

// demand is the distinct blobs wanted of one chat, and what to do with each, in their order. The data
// is valid only during the call.
type demand struct {
	chat  *Chat
	blobs []*fold.Blob
	each  func(blob *fold.Blob, data []byte) error

	early map[int64][]byte // blobs that came before their turn
	byID  map[int64]*fold.Blob
}

// load meets the demands of distinct chats with one query, one chat after another.
func (s *Service) load(ctx context.Context, demands ...*demand) error {
	var spans []store.Span
	byWorkflow := make(map[int64]*demand, len(demands))
	for _, d := range demands {
		byWorkflow[d.chat.ID] = d
		d.early, d.byID = map[int64][]byte{}, make(map[int64]*fold.Blob, len(d.blobs))
		for _, blob := range d.blobs {
			d.byID[blob.ID] = blob
		}
		d.chat.withTree(func(tree *fold.Tree) {
			for _, span := range tree.Spans(d.blobs) {
				spans = append(spans, store.Span{Workflow: d.chat.ID, Channel: span.Channel, First: span.First, Last: span.Last})
			}
		})
	}
	if len(spans) == 0 {
		return nil
	}
	err := s.options.Store.Blobs(ctx, spans, func(row *store.BlobData) error { return byWorkflow[row.Workflow].take(row) })
	for _, d := range demands {
		if err == nil && len(d.blobs) > 0 {
			s.update(d.chat.memory, func() { d.chat.memory.index = nil })
			err = fmt.Errorf("workflow %d, blob %d: %w", d.chat.ID, d.blobs[0].ID, ErrMissingBlob)
		}
	}
	return err
}

func (d *demand) take(row *store.BlobData) error {
	listed := d.byID[row.ID]
	if listed == nil || len(d.blobs) == 0 || !bytes.Equal(listed.SHA256[:], row.SHA256) || listed.StoredSize != len(row.Data) {
		return nil // not the blob that was promised, which so stays missing
	}
	if row.ID != d.blobs[0].ID {
		d.early[row.ID] = bytes.Clone(row.Data)
		return nil
	}
	for data := []byte(row.Data); data != nil; {
		blob := d.blobs[0]
		delete(d.early, blob.ID)
		if err := d.each(blob, data); err != nil {
			return fmt.Errorf("workflow %d: %w", d.chat.ID, err)
		}
		if d.blobs, data = d.blobs[1:], nil; len(d.blobs) > 0 {
			data = d.early[d.blobs[0].ID]
		}
	}
	return nil
}

// Texts loads distinct blobs and returns their values by id.
func (c *Chat) Texts(ctx context.Context, blobs []*fold.Blob) (map[int64]string, error) {
	texts := make(map[int64]string, len(blobs))
	return texts, c.service.load(ctx, c.demandTexts(blobs, texts))
}

func (c *Chat) demandTexts(blobs []*fold.Blob, texts map[int64]string) *demand {
	return &demand{chat: c, blobs: blobs, each: func(blob *fold.Blob, data []byte) (err error) {
		texts[blob.ID], err = textOf(blob, data)
		return err
	}}
}

func textOf(blob *fold.Blob, data []byte) (string, error) {
	text, err := inflate.Exact(data, blob.InflatedSize)
	if err != nil {
		return "", fmt.Errorf("blob %d %w", blob.ID, err)
	}
	return rawjson.Trim(text), nil
}
