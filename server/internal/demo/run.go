package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// errStopped means that someone pressed Stop.
var errStopped = errors.New("stopped")

// lease is a run that the agent holds, with a small writer of its drafts. It sends one change at a time
// and fails with its server, which shares its process. docs/api.md has what a real writer adds.
type lease struct {
	api      api
	workflow int64
	id       string
	version  int
}

type change map[string]any

func (a api) startRun(ctx context.Context, workflow int64, id string) (*lease, error) {
	body := map[string]string{"id": id, "holder": rand.Text()}
	return &lease{api: a, workflow: workflow, id: id}, a.call(ctx, http.MethodPost, fmt.Sprintf("/%d/runs", workflow), body, new(struct{}))
}

// stopRun asks the run with this id to stop, or any if it is empty.
func (a api) stopRun(ctx context.Context, workflow int64, id string) error {
	return a.call(ctx, http.MethodPost, fmt.Sprintf("/%d/runs/stop", workflow), map[string]string{"run": id}, new(struct{}))
}

// send makes changes, or without any only renews the lease. It returns errStopped if the run should stop.
func (l *lease) send(ctx context.Context, changes ...change) error {
	from := l.version
	if len(changes) > 0 {
		l.version++
	}
	var reply struct{ Runs [1]struct{ Stop, Ended bool } }
	item := map[string]any{"workflow": l.workflow, "run": l.id, "from": from, "to": l.version, "changes": changes}
	err := l.api.call(ctx, http.MethodPost, "/drafts", map[string]any{"runs": []any{item}}, &reply)
	switch {
	case err != nil:
		return err
	case reply.Runs[0].Ended:
		return errors.New("the run was ended from outside")
	case reply.Runs[0].Stop:
		return errStopped
	}
	return nil
}

const (
	tick         = 50 * time.Millisecond
	runesPerTick = 9
	ticksPerTool = 12
)

// write streams a text into a draft, and returns as much of it as readers have been sent.
func (l *lease) write(ctx context.Context, draft, text string) (string, error) {
	runes := []rune(text)
	for sent := 0; sent < len(runes); {
		next := min(sent+runesPerTick, len(runes))
		time.Sleep(tick)
		err := l.send(ctx, change{"draft": draft, "part": 0, "type": "text", "text": string(runes[sent:next])})
		if err != nil {
			return string(runes[:next]), err
		}
		sent = next
	}
	return text, nil
}

// use shows a tool as running for a moment.
func (l *lease) use(ctx context.Context, draft, tool string) error {
	err := l.send(ctx, change{"draft": draft, "running": change{"type": "tool", "name": tool}})
	for i := 0; i < ticksPerTool && err == nil; i++ {
		time.Sleep(tick)
		err = l.send(ctx)
	}
	return err
}

func (l *lease) end(ctx context.Context, state, threadTS string, interrupts ...any) error {
	body := map[string]any{"run": l.id, "state": state, "thread_ts": threadTS, "interrupts": interrupts}
	return l.api.call(ctx, http.MethodPost, fmt.Sprintf("/%d/runs/end", l.workflow), body, new(struct{}))
}

const approvalID = "approval"

// approvalOf is an interrupt as LangChain's human-in-the-loop middleware spells it.
func approvalOf(command string) any {
	return map[string]any{"id": approvalID, "value": map[string]any{
		"actionRequests": []any{map[string]any{"name": "run_command", "args": map[string]string{"command": command}}},
		"reviewConfigs":  []any{map[string]any{"actionName": "run_command", "allowedDecisions": []string{"approve", "edit", "reject"}}},
	}}
}
