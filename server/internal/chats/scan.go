package chats

import (
	"context"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/server/internal/text"
)

// scanner reads the blobs of one channel in turn, for a fold in which an item that was in an earlier
// snapshot adds nothing. It passes over such items at a snapshot's start.
type scanner struct {
	*reservation
	chat   *Chat
	pieces text.Snapshots
	zlib   inflate.Snapshots // for rows of format 1
}

// newScanner returns a scanner with a reservation of its own, which must be released.
func (c *Chat) newScanner(ctx context.Context) (context.Context, *scanner) {
	ctx, memory := c.service.reserve(ctx)
	return ctx, &scanner{reservation: memory, chat: c}
}

// scan calls each with the value of every blob, having reserved the memory to fold it.
func (s *scanner) scan(ctx context.Context, blobs []*fold.Blob, each func(blob *fold.Blob, value string) error) error {
	return s.chat.Load(ctx, blobs, func(blob *fold.Blob, content *text.Blob) error {
		needed := blob.InflatedSize
		if content.Zlib != nil {
			needed *= 3 // the buffers of resumed inflating
		}
		if err := s.workIn(ctx, needed); err != nil {
			return err
		}
		value, err := s.valueOf(blob, content)
		if err != nil {
			return err
		}
		// The value is copied into entries and into messages. Matching a snapshot takes up to three times more.
		needed += 2*len(value) + costOfSplitting(value)
		if blob.Action == fold.Snapshot {
			needed += 3 * len(value)
		}
		if err := s.workIn(ctx, needed); err != nil {
			return err
		}
		return each(blob, value)
	})
}

func (s *scanner) valueOf(blob *fold.Blob, content *text.Blob) (string, error) {
	switch {
	case blob.Action != fold.Snapshot:
		return textOf(blob, content)
	case content.Zlib != nil:
		return s.zlib.Next(content.Zlib, blob.InflatedSize)
	default:
		return s.pieces.Next(content.Pieces), nil
	}
}

// forget makes the next snapshot come whole.
func (s *scanner) forget() {
	s.pieces.Forget()
	s.zlib.Forget()
}
