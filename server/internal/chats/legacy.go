package chats

import (
	"context"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/server/internal/store"
)

// demand is Load for callers that still want zlib streams.
type demand struct {
	chat  *Chat
	blobs []*fold.Blob
	each  func(blob *fold.Blob, data []byte) error
}

func (s *Service) load(ctx context.Context, demands ...*demand) (err error) {
	for i := 0; i < len(demands) && err == nil; i++ {
		d := demands[i]
		err = d.chat.Load(ctx, d.blobs, func(blob *fold.Blob, content *store.Blob) error { return d.each(blob, content.Compressed()) })
	}
	return err
}

func (c *Chat) demandTexts(blobs []*fold.Blob, texts map[int64]string) *demand {
	return &demand{chat: c, blobs: blobs, each: func(blob *fold.Blob, data []byte) (err error) {
		texts[blob.ID], err = textOf(blob, data)
		return err
	}}
}

func textOf[Content []byte | *store.Blob](blob *fold.Blob, content Content) (string, error) {
	if data, compressed := any(content).([]byte); compressed {
		return valueOf(blob, &store.Blob{ID: blob.ID, Zlib: data})
	}
	return valueOf(blob, any(content).(*store.Blob))
}
