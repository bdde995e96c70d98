// Package demo is the scripted agent behind "chatfold demo". It uses the public HTTP API alone, as a
// real agent would.
package demo

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/remote"
)

const maxActionBytes = 16 << 20

// Agent writes the demo's chats. As an http.Handler it takes the actions that the panel posts.
type Agent struct {
	token  string
	long   int64
	server api
	life   context.Context // a turn outlives the request that starts it

	mutex    sync.Mutex
	speakers map[int64]*player
	created  map[string]int64 // by the action's id
}

// Start seeds a few chats, then keeps writing to the long one until ctx ends.
func Start(ctx context.Context, baseURL, token string) (*Agent, error) {
	server := api{&remote.Client{HTTP: http.DefaultClient, URL: baseURL, Token: token}}
	agent := &Agent{token: token, server: server, speakers: map[int64]*player{}, created: map[string]int64{}, life: ctx}
	for _, script := range shortChats() {
		seeded, err := seedShortChat(ctx, server, script)
		if err != nil {
			return nil, fmt.Errorf("seed the demo: %w", err)
		}
		agent.speakers[seeded.chat.workflow] = seeded
	}
	long, err := seedLongChat(ctx, server)
	if err != nil {
		return nil, fmt.Errorf("seed the demo: %w", err)
	}
	turn := seededTurns - 1
	agent.long, agent.speakers[long.workflow] = long.workflow, newPlayer(long)
	go agent.speakers[long.workflow].goOn(ctx, func() []step {
		turn++
		return longChatTurn(turn)
	})
	return agent, nil
}

// Workflow is the id of the long chat.
func (a *Agent) Workflow() int64 { return a.long }

// ServeHTTP answers 202 once an action is accepted. The reply follows in the chat.
func (a *Agent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		respond(w, http.StatusMethodNotAllowed, "use POST")
		return
	}
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+a.token)) != 1 {
		respond(w, http.StatusUnauthorized, "only the demo's service token may talk to the agent")
		return
	}
	var posted action
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxActionBytes)).Decode(&posted); err != nil {
		respond(w, http.StatusBadRequest, "body: "+err.Error())
		return
	}
	var refused *refusal.Error
	switch workflow, err := a.handle(posted); {
	case err == nil:
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusAccepted)
		_, _ = fmt.Fprintf(w, `{"workflow":%d}`, workflow)
	case errors.As(err, &refused):
		respond(w, refused.Status, refused.Message)
	default:
		respond(w, http.StatusBadGateway, err.Error())
	}
}

func (a *Agent) handle(posted action) (workflow int64, err error) {
	if posted.Type == "create" {
		return a.create(posted.ID)
	}
	workflow, _ = posted.Workflow.Int64() // what is no number names no chat
	switch posted.Type {
	case "rename":
		return workflow, a.server.call(a.life, http.MethodPatch, fmt.Sprint("/", workflow), map[string]string{"title": posted.Title}, new(struct{}))
	case "delete":
		return workflow, a.server.Stream(a.life, http.MethodDelete, fmt.Sprint("/", workflow), "", io.Discard)
	}
	a.mutex.Lock()
	addressed := a.speakers[workflow]
	a.mutex.Unlock()
	if addressed == nil {
		return 0, refusal.New(http.StatusNotFound, "workflow: the scripted agent answers only in the chats that it started")
	}
	return workflow, addressed.act(a.life, posted)
}

func (a *Agent) create(actionID string) (int64, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.created[actionID] == 0 || actionID == "" {
		empty, err := newChat(a.life, a.server, "")
		if err != nil {
			return 0, err
		}
		a.created[actionID], a.speakers[empty.workflow] = empty.workflow, newPlayer(empty)
	}
	return a.created[actionID], nil
}

func respond(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"message": message}) // fails only if the visitor left
}
