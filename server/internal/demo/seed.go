package demo

import (
	"context"
	"time"
)

const (
	seededTurns = 172 // about 800 messages
	turnLength  = 9 * time.Minute
	retryEvery  = 34 // turns
)

// newChat starts with a checkpoint that holds no message, so that the first message can be retried too.
func newChat(ctx context.Context, server api, goal string) (*chat, error) {
	workflow, err := server.createWorkflow(ctx, goal)
	if err != nil {
		return nil, err
	}
	created := &chat{api: server, workflow: workflow}
	return created, created.write(ctx, step{status: statusWaiting}, "", time.Now())
}

func seedShortChat(ctx context.Context, server api, script shortChat) (*player, error) {
	seeded, err := newChat(ctx, server, script.goal)
	if err != nil {
		return nil, err
	}
	at := time.Now().Add(-time.Hour)
	for _, next := range script.steps {
		at = at.Add(20 * time.Second)
		if err := seeded.write(ctx, next, "", at); err != nil {
			return nil, err
		}
	}
	s, last := newPlayer(seeded), script.steps[len(script.steps)-1]
	if last.awaits == "" {
		return s, nil
	}
	held, err := server.startRun(ctx, seeded.workflow, "seeded")
	if err != nil {
		return nil, err
	}
	return s, s.conclude(ctx, held, last)
}

func seedLongChat(ctx context.Context, server api) (*chat, error) {
	seeded, err := newChat(ctx, server, longChatGoal)
	if err != nil {
		return nil, err
	}
	for turn := range seededTurns {
		at := time.Now().Add(time.Duration(turn-seededTurns) * turnLength)
		steps := longChatTurn(turn)
		// Counted from the end, so that a visitor meets a retry without scrolling.
		if (seededTurns-1-turn)%retryEvery == 0 {
			before := seeded.head
			if err := seedTurn(ctx, seeded, abandonedAttempt(steps[0].entries[0].Content), at.Add(-2*time.Minute)); err != nil {
				return nil, err
			}
			seeded.head = before
		}
		if err := seedTurn(ctx, seeded, steps, at); err != nil {
			return nil, err
		}
	}
	return seeded, nil
}

// seedTurn writes the question, then all the rest as one checkpoint: fewer writes start the demo sooner.
func seedTurn(ctx context.Context, seeded *chat, steps []step, at time.Time) error {
	if err := seeded.write(ctx, steps[0], "", at); err != nil {
		return err
	}
	var rest step
	for _, next := range steps[1:] {
		rest = step{entries: append(rest.entries, next.entries...), status: next.status, write: max(rest.write, next.write)}
	}
	return seeded.write(ctx, rest, "", at.Add(time.Minute))
}
