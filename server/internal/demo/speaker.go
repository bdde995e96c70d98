package demo

import (
	"context"
	"log/slog"
	"time"
)

const (
	scriptPace = 2 * time.Second        // between steps that nobody asked for
	replyPace  = 700 * time.Millisecond // between the steps of a reply
	politeness = 2 * time.Minute        // of silence after a reply, before the script goes on
)

// visit is a visitor's message.
type visit struct {
	text   string
	fork   string     // the checkpoint to go on from; the head when empty
	stored chan error // buffered
}

// speaker owns a chat once it is seeded, and writes one step at a time.
type speaker struct {
	chat   *chat
	visits chan visit
	script func() []step // the next turn, in a chat that goes on by itself; else nil

	queue   []step
	pace    time.Duration
	replies int
}

func newSpeaker(seeded *chat, script func() []step) *speaker {
	return &speaker{chat: seeded, visits: make(chan visit), script: script}
}

func (s *speaker) run(ctx context.Context) {
	timer := time.NewTimer(scriptPace)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case visited := <-s.visits:
			err := s.hear(ctx, visited)
			visited.stored <- err
			if err == nil {
				timer.Reset(replyPace)
			}
		case <-timer.C:
			if len(s.queue) == 0 && s.script != nil {
				s.queue, s.pace = s.script(), scriptPace
			}
			if len(s.queue) > 0 {
				timer.Reset(s.speak(ctx))
			}
		}
	}
}

// hear stores a visitor's message, and drops whatever was still to be said in favour of a reply.
func (s *speaker) hear(ctx context.Context, visited visit) error {
	before := s.chat.head
	if visited.fork != "" {
		forked, err := s.chat.api.resume(ctx, s.chat.workflow, visited.fork)
		if err != nil {
			return err
		}
		s.chat.head = forked
	}
	steps := reply(visited, s.chat.head.log, s.replies)
	asked := ask("")
	asked.entries[0].Content = visited.text // as typed, accents and all
	if err := s.chat.write(ctx, asked, time.Now()); err != nil {
		s.chat.head = before
		return err
	}
	s.queue, s.pace = steps, replyPace
	s.replies++
	return nil
}

// speak writes the next step, and returns how long to stay quiet after it.
func (s *speaker) speak(ctx context.Context) time.Duration {
	if err := s.chat.write(ctx, s.queue[0], time.Now()); err != nil {
		if ctx.Err() == nil {
			slog.Warn("the demo agent will try again", "error", err)
		}
		return scriptPace
	}
	s.queue = s.queue[1:]
	if len(s.queue) == 0 && s.pace == replyPace {
		return politeness
	}
	return s.pace
}
