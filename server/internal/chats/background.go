package chats

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/chatfold/chatfold/server/internal/store"
)

const (
	// foldAheadCost is how much unfolded work a reader can meet, per node that writes.
	foldAheadCost = 4 << 20
	idleLimit     = time.Hour
)

// chores is the work that no reader waits for. All of it may be dropped, at the price of a later fold.
type chores struct {
	folds chan int64
	saves chan savedEntry
}

type savedEntry struct {
	workflow int64
	history  *History
}

func newChores() chores {
	return chores{folds: make(chan int64, 4096), saves: make(chan savedEntry, 32)}
}

func (c chores) save(workflow int64, history *History) bool {
	// A copy, as the caller goes on to change its counters.
	queued := *history
	return offer(c.saves, savedEntry{workflow, &queued})
}

func offer[T any](queue chan T, item T) bool {
	select {
	case queue <- item:
		return true
	default:
		return false
	}
}

// wrote notes that this node stored a chat blob, and folds ahead once enough have piled up.
func (s *Service) wrote(workflow int64, storedSize int) {
	if s.options.CacheOff {
		return
	}
	m := s.memoryOf(workflow)
	s.update(m, func() {
		if m.unfolded += refoldCost(storedSize); m.unfolded >= foldAheadCost && offer(s.chores.folds, workflow) {
			m.unfolded = 0
		}
	})
}

// Run folds ahead, saves histories and forgets idle ones, until ctx ends. It then saves what is
// worth it.
func (s *Service) Run(ctx context.Context) {
	var folder sync.WaitGroup
	folder.Go(func() {
		for ctx.Err() == nil {
			select {
			case id := <-s.chores.folds:
				s.foldAhead(ctx, id)
			case <-ctx.Done():
			}
		}
	})
	sweep := time.NewTicker(time.Minute)
	defer sweep.Stop()
	for ctx.Err() == nil {
		select {
		case entry := <-s.chores.saves:
			s.save(entry)
		case now := <-sweep.C:
			s.memories.Expire(now.Add(-idleLimit))
			s.options.Metrics.CacheBytes.Set(float64(s.memories.Weight()))
		case <-ctx.Done():
		}
	}
	folder.Wait()
	s.saveAll()
}

// saveAll spares the readers after a restart what this node has folded, as far as a short time allows.
func (s *Service) saveAll() {
	deadline := time.Now().Add(2 * time.Second)
	var due []savedEntry
	for len(s.chores.saves) > 0 {
		due = append(due, <-s.chores.saves)
	}
	for _, m := range s.memories.Newest() {
		if _, history, _ := m.held(); history != nil && history.unsaved > smallestSave {
			due = append(due, savedEntry{m.id, history})
		}
	}
	for _, entry := range due {
		if time.Now().After(deadline) || !s.save(entry) {
			return
		}
	}
}

func (s *Service) foldAhead(ctx context.Context, id int64) {
	chat, err := s.Open(ctx, id)
	if err == nil {
		_, err = chat.History(ctx, chat.Latest)
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrNotFound) {
		s.options.Log.Warn("could not fold ahead", "workflow", id, "error", err)
	}
}

func (s *Service) save(entry savedEntry) bool {
	if err := s.options.Store.SaveHistory(context.Background(), entry.workflow, encodeHistory(entry.history)); err != nil {
		s.options.Log.Warn("could not save a history", "workflow", entry.workflow, "error", err)
		return false
	}
	s.options.Metrics.HistoriesSaved.Inc()
	return true
}
