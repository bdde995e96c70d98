package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chatfold/chatfold/server/internal/refusal"
)

const (
	scriptPause  = 2 * time.Second // between turns that nobody asked for
	visitorPause = 2 * time.Minute // of silence after a visitor's action, before the script goes on
)

// player owns a chat once it is seeded, and plays one turn at a time.
//
// While a turn plays, its goroutine alone uses chat and waiting. Otherwise the mutex guards them.
type player struct {
	mutex      sync.Mutex
	chat       *chat
	latest     *turn
	waiting    *approval // what the latest run waits for, if anything
	accepted   map[string]bool
	replies    int
	quietUntil time.Time
}

// turn is one run of the agent.
type turn struct {
	lease    *lease
	scripted bool        // nobody asked for it, so it gives way to a visitor
	ending   atomic.Bool // readers may already see it as ended
	done     chan struct{}
}

type approval struct{ run, command string }

func newPlayer(seeded *chat) *player { return &player{chat: seeded, accepted: map[string]bool{}} }

// goOn plays a script's turns until ctx ends, except while a visitor has the floor.
func (s *player) goOn(ctx context.Context, script func() []step) {
	for {
		select {
		case <-time.After(scriptPause):
		case <-ctx.Done():
			return
		}
		if started := s.startScripted(ctx, script); started != nil {
			<-started.done
		}
	}
}

func (s *player) startScripted(ctx context.Context, script func() []step) *turn {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if time.Now().Before(s.quietUntil) || s.isBusy() || s.waiting != nil {
		return nil
	}
	if err := s.start(ctx, rand.Text(), plan{from: s.chat.head, steps: script()}); err != nil {
		return nil // the chat was deleted, or the demo is ending
	}
	s.latest.scripted = true
	return s.latest
}

func (s *player) isBusy() bool {
	if s.latest == nil {
		return false
	} else if !s.latest.ending.Load() {
		return true
	}
	<-s.latest.done
	return false
}

// act does what a visitor posted. It returns once their message is stored, and the reply follows until ctx ends.
func (s *player) act(ctx context.Context, a action) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.quietUntil = time.Now().Add(visitorPause)
	if a.Type == "stop" {
		return s.chat.api.stopRun(ctx, s.chat.workflow, a.Run)
	} else if s.accepted[a.ID] {
		return nil
	}
	if s.isBusy() {
		if !s.latest.scripted {
			return refusal.Conflict("run_active", "The agent is still working.")
		} else if err := s.chat.api.stopRun(ctx, s.chat.workflow, ""); err != nil {
			return err
		}
		<-s.latest.done
	}
	next, err := s.planFor(ctx, a)
	if err == nil {
		err = s.start(ctx, a.ID, next)
	}
	if err == nil {
		s.accepted[a.ID] = true
		s.replies++
	}
	return err
}

// start takes the lease, stores the user's message if the plan begins with one, and plays the rest.
func (s *player) start(ctx context.Context, id string, p plan) error {
	held, err := s.chat.api.startRun(ctx, s.chat.workflow, id)
	if err != nil {
		return err
	}
	s.chat.head, s.waiting = p.from, nil
	if first := p.steps[0]; first.entries[0].Type == "user" {
		if err := s.chat.write(ctx, first, held.id, time.Now()); err != nil {
			return errors.Join(err, held.end(ctx, "failed", ""))
		}
		p.steps = p.steps[1:]
	}
	s.latest = &turn{lease: held, done: make(chan struct{})}
	go s.play(ctx, s.latest, p.steps)
	return nil
}

func (s *player) play(ctx context.Context, t *turn, steps []step) {
	defer close(t.done)
	var err error
	for i := 0; i < len(steps) && err == nil; i++ {
		err = s.perform(ctx, t.lease, steps[i])
	}
	t.ending.Store(true)
	switch {
	case errors.Is(err, errStopped):
		err = t.lease.end(ctx, "stopped", s.chat.head.threadTS)
	case err != nil:
		err = errors.Join(err, t.lease.end(ctx, "failed", ""))
	default:
		err = s.conclude(ctx, t.lease, steps[len(steps)-1])
	}
	if err != nil && ctx.Err() == nil {
		slog.Warn("a turn of the demo agent failed", "error", err)
	}
}

// conclude ends a run whose last step is stored.
func (s *player) conclude(ctx context.Context, held *lease, last step) error {
	if last.awaits == "" {
		return held.end(ctx, "finished", s.chat.head.threadTS)
	}
	s.waiting = &approval{run: held.id, command: last.awaits}
	return held.end(ctx, "waiting", s.chat.head.threadTS, approvalOf(last.awaits))
}

// perform shows a step as a draft and then stores it. If it is stopped, it stores as much as was shown.
func (s *player) perform(ctx context.Context, held *lease, next step) error {
	said, draft := next.entries[0], rand.Text()
	said.Chatfold.Draft = draft
	var interruption error
	switch {
	case said.Type == "agent":
		said.Content, interruption = held.write(ctx, draft, said.Content)
	case said.Type == "tool" && said.Status != "rejected":
		interruption = held.use(ctx, draft, said.Tool.Name)
	}
	if errors.Is(interruption, errStopped) {
		said, next = said.stopped(), step{status: statusWaiting}
	} else if interruption != nil {
		return interruption
	}
	next.entries = []entry{said}
	if err := s.chat.write(ctx, next, held.id, time.Now()); err != nil {
		return err
	}
	// A Stop that comes only now is noticed in the next step.
	if err := held.send(ctx, change{"draft": draft, "drop": true}); err != nil && !errors.Is(err, errStopped) {
		return err
	}
	return interruption
}
