package chats

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/chatfold/chatfold/server/internal/store"
)

// A node folds ahead once the chat blobs that it wrote weigh foldAheadCost, counting foldAheadPerBlob for each.
// That bounds the work that a reader meets there.
const foldAheadCost, foldAheadPerBlob = 1 << 20, 8 << 10

// noteChatBlob notes that this node stored a chat blob, and folds ahead once enough have piled up.
func (s *Service) noteChatBlob(workflow int64, storedSize int) {
	if s.options.CacheOff {
		return
	}
	s.cache.update(s.cache.entry(workflow), func(held *contents) {
		held.unfoldedCost += storedSize + foldAheadPerBlob
		if held.unfoldedCost < foldAheadCost {
			return
		}
		select {
		case s.toFoldAhead <- workflow:
			held.unfoldedCost = 0
		default: // a later write tries again, or a reader folds
		}
	})
}

// Run folds ahead and forgets idle chats, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var folding sync.WaitGroup
	defer folding.Wait()
	folding.Go(func() {
		for ctx.Err() == nil {
			select {
			case id := <-s.toFoldAhead:
				s.foldAhead(ctx, id)
			case <-ctx.Done():
			}
		}
	})
	sweep := time.NewTicker(oversizeIdleLimit)
	defer sweep.Stop()
	for {
		select {
		case now := <-sweep.C:
			s.cache.forgetIdle(now)
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) foldAhead(ctx context.Context, id int64) {
	ctx, memory := s.reserve(ctx)
	defer memory.release()
	chat, err := s.Open(ctx, id)
	if err == nil {
		_, err = chat.History(ctx, chat.Latest)
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrNotFound) {
		s.options.Log.Warn("could not fold ahead", "workflow", id, "error", err)
	}
}
