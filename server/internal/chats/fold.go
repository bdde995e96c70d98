package chats

import (
	"context"
	"time"

	"github.com/chatfold/chatfold/internal/engine"
	"github.com/chatfold/chatfold/internal/fold"
)

// job is the way from a cached history to a chain's.
type job struct {
	chat  *Chat
	chain *fold.Chain
	base  *History
	keep  int
}

// History returns the history of one of the chat's chains.
func (c *Chat) History(ctx context.Context, chain *fold.Chain) (*History, error) {
	histories, err := c.service.histories(ctx, []*job{{chat: c, chain: chain}})
	if err != nil {
		return nil, err
	}
	return histories[0], nil
}

// Histories returns the latest history of each of some distinct chats, in at most two queries.
func (s *Service) Histories(ctx context.Context, chats []*Chat) ([]*History, error) {
	jobs := make([]*job, len(chats))
	for i, chat := range chats {
		jobs[i] = &job{chat: chat, chain: chat.Latest}
	}
	return s.histories(ctx, jobs)
}

func (s *Service) histories(ctx context.Context, jobs []*job) ([]*History, error) {
	var busy []*memory
	var open []*job
	for _, j := range jobs {
		if j.startFromMemory(); j.keep < len(j.chain.Blobs) {
			busy, open = append(busy, j.chat.memory), append(open, j)
		} else {
			s.count(j)
		}
	}
	if len(open) > 0 {
		release, err := takeTurns(ctx, busy, func(m *memory) turn { return m.folding })
		if err != nil {
			return nil, err
		}
		defer release()
		// Others wait for this fold, so it goes on when its own reader leaves.
		if err := s.fold(context.WithoutCancel(ctx), open); err != nil {
			return nil, err
		}
	}
	histories := make([]*History, len(jobs))
	for i, j := range jobs {
		histories[i] = j.base.cut(j.keep)
	}
	return histories, nil
}

func (j *job) startFromMemory() {
	_, held, _ := j.chat.memory.held()
	j.base, j.keep = &History{}, 0
	if held != nil {
		j.base, j.keep = held, j.chat.Keep(held.cursor, j.chain)
	}
}

func (s *Service) count(j *job) {
	s.options.Metrics.Reads.WithLabelValues("cache", Outcome(len(j.base.steps), j.keep, j.chain)).Inc()
}

// fold completes jobs whose turns are held. It changes no entry unless every blob came.
func (s *Service) fold(ctx context.Context, jobs []*job) error {
	s.folding <- struct{}{}
	defer func() { <-s.folding }()
	started := time.Now()
	for _, j := range jobs {
		j.startFromMemory() // whoever had the turn before may have done the work
	}
	if err := s.startFromSaved(ctx, jobs); err != nil {
		return err
	}
	var session *engine.Session // of one job at a time, so that a long list holds one instance
	closeSession := func() {
		if session != nil {
			session.Close()
		}
	}
	defer closeSession()
	results := make([]*History, len(jobs))
	var demands []*demand
	for i, j := range jobs {
		s.count(j)
		next := j.base.cut(j.keep)
		if j.replacesEntry() && j.keep == len(j.base.steps) {
			// Only the entry's successor grows into its spare room, so appending copies nothing.
			next.steps, next.shown = j.base.steps, j.base.shown
		}
		next.cursor, next.serial, results[i] = j.chain.Cursor, j.chat.serial, next
		if j.keep == len(j.chain.Blobs) {
			continue
		}
		demands = append(demands, &demand{chat: j.chat, blobs: j.chain.Blobs[j.keep:], each: func(blob *fold.Blob, data []byte) error {
			if len(next.steps) == j.keep {
				closeSession()
				session = s.options.Runtime.Resume(next.steps)
			}
			step, err := session.Fold(ctx, blob, data)
			if err == nil {
				next.push(s.options.View, step)
				next.unsaved += refoldCost(blob.StoredSize)
			}
			return err
		}})
	}
	if err := s.load(ctx, demands...); err != nil {
		return err
	}
	if len(demands) > 0 {
		s.options.Metrics.FoldSeconds.Observe(time.Since(started).Seconds())
	}
	for i, j := range jobs {
		if j.replacesEntry() {
			s.remember(j.chat.memory, results[i])
		}
		j.base, j.keep = results[i], len(results[i].steps)
	}
	return nil
}

// replacesEntry is false for an older checkpoint, and for a reader that a later one has overtaken.
func (j *job) replacesEntry() bool { return j.chain == j.chat.Latest && j.chat.serial >= j.base.serial }

func (s *Service) remember(m *memory, history *History) {
	if !s.options.CacheOff && history.unsaved > max(history.savedWeight, smallestSave) && s.chores.save(m.id, history) {
		history.unsaved, history.savedWeight = 0, history.weight()
	}
	s.update(m, func() { m.history, m.unfolded = history, 0 })
}
