package chats

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/chatfold/chatfold/server/internal/store"
)

// foldAheadCost is how much unfolded work a reader can meet, per node that writes.
const foldAheadCost = 1 << 20

// background is the work that no reader waits for. All of it may be dropped, at the price of a later fold.
type background struct {
	folds chan int64
	saves chan pendingSave
}

func newBackground() background {
	return background{folds: make(chan int64, 4096), saves: make(chan pendingSave, 32)}
}

func offer[T any](queue chan T, item T) bool {
	select {
	case queue <- item:
		return true
	default:
		return false
	}
}

// noteChatBlob notes that this node stored a chat blob, and folds ahead once enough have piled up.
func (s *Service) noteChatBlob(workflow int64, storedSize int) {
	if s.options.CacheOff {
		return
	}
	s.cache.update(s.cache.entry(workflow), func(held *contents) {
		held.unfoldedCost += refoldCost(storedSize)
		if held.unfoldedCost >= foldAheadCost && offer(s.background.folds, workflow) {
			held.unfoldedCost = 0
		}
	})
}

// Run folds ahead, saves histories and forgets idle ones, until ctx ends. It then saves what is worth it.
func (s *Service) Run(ctx context.Context) {
	var folding sync.WaitGroup
	folding.Go(func() {
		for ctx.Err() == nil {
			select {
			case id := <-s.background.folds:
				s.foldAhead(ctx, id)
			case <-ctx.Done():
			}
		}
	})
	sweep := time.NewTicker(oversizeIdleLimit)
	defer sweep.Stop()
	for ctx.Err() == nil {
		select {
		case due := <-s.background.saves:
			s.save(due)
		case now := <-sweep.C:
			s.cache.forgetIdle(now)
		case <-ctx.Done():
		}
	}
	folding.Wait()
	s.saveAll()
}

// saveAll spares the readers after a restart what this node has folded, as far as a short time allows.
func (s *Service) saveAll() {
	deadline := time.Now().Add(2 * time.Second)
	var due []pendingSave
	for len(s.background.saves) > 0 {
		due = append(due, <-s.background.saves)
	}
	for _, entry := range s.cache.all() {
		if cached := entry.read().history; cached != nil && cached.unsavedCost > smallestSave {
			due = append(due, pendingSave{workflow: entry.id, history: cached})
		}
	}
	for _, next := range due {
		if time.Now().After(deadline) || !s.save(next) {
			return
		}
	}
}

func (s *Service) foldAhead(ctx context.Context, id int64) {
	ctx, memory := s.reserve(ctx)
	defer memory.share.Release()
	chat, err := s.Open(ctx, id)
	if err == nil {
		_, err = chat.History(ctx, chat.Latest)
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrNotFound) {
		s.options.Log.Warn("could not fold ahead", "workflow", id, "error", err)
	}
}
