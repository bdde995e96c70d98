package lists

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/chatfold/chatfold/server/internal/feed"
)

// Run makes the summaries that are behind before a list asks for them, until ctx ends: those that this node's
// writes leave behind, and once all others, as after an upgrade or a crash. It does the same for the search index.
func (s *Service) Run(ctx context.Context, changes *feed.Feed) {
	changes.Watch(func(change feed.Change) {
		if change.SummaryBehind {
			s.behind.Add(change.Workflow)
		}
		if !change.Remote && slices.Contains([]feed.Kind{feed.Created, feed.Checkpoint, feed.Described, feed.Redacted}, change.Kind) {
			s.written.Add(change.Workflow)
			s.writes.Add(1)
		}
	})
	var scan sync.WaitGroup
	defer scan.Wait()
	for _, task := range []func(context.Context){s.catchUpOnAll, s.keepIndexing} {
		scan.Go(func() {
			Pause(ctx, 250*time.Millisecond) // readers who have waited for the node come first
			task(ctx)
		})
	}
	for {
		select {
		case <-s.behind.Filled:
			s.catchUp(ctx, s.behind.Take())
			Pause(ctx, time.Second) // a writer of snapshots leaves its summary behind with every write
		case <-ctx.Done():
			return
		}
	}
}

// catchUpOnAll goes through the workflows, newest first.
func (s *Service) catchUpOnAll(ctx context.Context) {
	const batchSize = 1000
	for below := int64(math.MaxInt64); below > 0 && ctx.Err() == nil; {
		started := time.Now()
		ids, lowest, err := s.options.Store.Unsummarized(ctx, below, batchSize)
		if err != nil {
			Pause(ctx, time.Minute)
			continue
		}
		restAfter(ctx, started)
		s.catchUp(ctx, ids)
		below = lowest
	}
}

// catchUp leaves a summary that it cannot make to the next list that needs it.
func (s *Service) catchUp(ctx context.Context, ids []int64) {
	for _, id := range ids {
		if ctx.Err() != nil {
			return
		}
		started := time.Now()
		if row, err := s.options.Store.Row(ctx, id); err == nil {
			_ = s.Summarize(ctx, &row)
		}
		restAfter(ctx, started)
	}
}

// restAfter leaves most of the time to requests.
func restAfter(ctx context.Context, started time.Time) {
	Pause(ctx, min(4*time.Since(started), time.Second))
}

// Pause waits for a time, or until ctx ends.
func Pause(ctx context.Context, wait time.Duration) {
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
}
