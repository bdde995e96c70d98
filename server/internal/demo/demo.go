// Package demo is what "chatfold demo" adds to a server: a scripted AG-UI endpoint, and a user who fills a few chats
// through the public API.
package demo

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/chatfold/chatfold/server/internal/remote"
)

// Owner has the demo's chats, since only an owner's are searched by what was said.
const Owner = "demo"

const (
	seededTurns  = 172             // about 950 entries
	scriptPause  = 2 * time.Second // between turns that nobody asked for
	visitorPause = 2 * time.Minute // of silence after a visitor's action, before the script goes on
)

// user talks to a server whose agent is the demo's.
type user struct {
	server *remote.Client
	agent  *Agent
}

// Start seeds a few chats and returns the id of the long one, which goes on until ctx ends.
func Start(ctx context.Context, server *remote.Client, agent *Agent) (int64, error) {
	u := user{server, agent}
	long, err := u.seed(ctx)
	if err != nil {
		return 0, fmt.Errorf("seed the demo: %w", err)
	}
	go u.goOn(ctx, long)
	return long, nil
}

func (u user) seed(ctx context.Context) (long int64, err error) {
	for _, chat := range shortChats() {
		if _, err := u.seedChat(ctx, chat.title, chat.steps); err != nil {
			return 0, err
		}
	}
	var steps []step
	for turn := range seededTurns {
		steps = append(steps, longChatTurn(turn)...)
	}
	// The last question is asked twice, so that a visitor meets a fork without scrolling.
	last := longChatTurn(seededTurns)
	if long, err = u.seedChat(ctx, longChatTitle, append(steps, abandonedAttempt(last[0].text)...)); err != nil {
		return 0, err
	}
	var read struct{ Messages []object }
	if err := u.server.Call(ctx, http.MethodGet, fmt.Sprintf("/%d/messages?last=4", long), "", &read); err != nil {
		return 0, err
	}
	asked := read.Messages[0]
	edit := object{"type": "edit", "workflow": long, "text": last[0].text, "thread_ts": asked["thread_ts"], "message_id": asked["message_id"]}
	return long, u.act(ctx, edit, turn{steps: last[1:], isInstant: true})
}

// seedChat imports a chat. If that ends with a request for approval, the agent plays its last turn.
func (u user) seedChat(ctx context.Context, title string, steps []step) (int64, error) {
	var played []step
	if steps[len(steps)-1].waits {
		steps, played = steps[:len(steps)-2], slices.Clone(steps[len(steps)-2:])
	}
	var chat struct{ Workflow int64 }
	err := u.call(ctx, http.MethodPost, "/turns/import", object{"format": "ag-ui", "key": rand.Text(), "messages": messagesOf(steps)}, &chat)
	if err == nil {
		err = u.call(ctx, http.MethodPatch, fmt.Sprint("/", chat.Workflow), object{"title": title, "owner": Owner}, new(object))
	}
	if err == nil && played != nil {
		err = u.act(ctx, object{"type": "send", "workflow": chat.Workflow, "text": played[0].text}, turn{steps: played[1:], isInstant: true})
	}
	return chat.Workflow, err
}

// goOn asks the script's questions, except while a visitor has the floor.
func (u user) goOn(ctx context.Context, workflow int64) {
	for next := seededTurns + 1; ; next++ {
		select {
		case <-time.After(scriptPause):
		case <-ctx.Done():
			return
		}
		u.agent.mutex.Lock()
		isQuiet := time.Since(u.agent.lastVisit) > visitorPause
		u.agent.mutex.Unlock()
		if steps := longChatTurn(next); isQuiet {
			// It is refused while the chat is busy, and once it is deleted.
			_ = u.act(ctx, object{"type": "send", "workflow": workflow, "text": steps[0].text}, turn{steps: steps[1:]})
		}
	}
}

// act posts an action that the agent is to answer with a turn, and waits for the end of that.
func (u user) act(ctx context.Context, action object, answer turn) error {
	id := rand.Text()
	u.agent.mutex.Lock()
	action["id"], u.agent.cued = id, map[string]turn{id: answer}
	u.agent.mutex.Unlock()
	err := u.call(ctx, http.MethodPost, "/actions", action, new(object))
	for isOver := false; err == nil && !isOver; {
		time.Sleep(tick)
		var present struct{ Run struct{ ID, State string } }
		err = u.server.Call(ctx, http.MethodGet, fmt.Sprintf("/%d/run", action["workflow"]), "", &present)
		isOver = present.Run.ID != id || present.Run.State != "running"
	}
	return err
}

func (u user) call(ctx context.Context, method, path string, body object, reply any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return u.server.Call(ctx, method, path, string(text), reply)
}
