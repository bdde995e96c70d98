// Package demo is the scripted agent behind "chatfold demo". It uses the public HTTP API alone, as a
// real agent would.
package demo

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/remote"
)

const maxSayBytes = 1 << 20

// Agent writes the demo's chats. As an http.Handler it serves POST /demo/say, whose body is the detail
// of the panel's chatfold-send or chatfold-retry event.
type Agent struct {
	token    string
	long     int64
	speakers map[int64]*speaker
	stopped  <-chan struct{}
}

// Start seeds a few chats, then keeps writing to the long one until ctx ends.
func Start(ctx context.Context, baseURL, token string) (*Agent, error) {
	server := api{&remote.Client{HTTP: http.DefaultClient, URL: baseURL, Token: token}}
	agent := &Agent{token: token, speakers: map[int64]*speaker{}, stopped: ctx.Done()}
	for _, script := range shortChats() {
		seeded, err := seedShortChat(ctx, server, script)
		if err != nil {
			return nil, fmt.Errorf("seed the demo: %w", err)
		}
		agent.speakers[seeded.workflow] = newSpeaker(seeded, nil)
	}
	long, err := seedLongChat(ctx, server)
	if err != nil {
		return nil, fmt.Errorf("seed the demo: %w", err)
	}
	turn := seededTurns - 1
	agent.long = long.workflow
	agent.speakers[long.workflow] = newSpeaker(long, func() []step {
		turn++
		return longChatTurn(turn)
	})
	for _, each := range agent.speakers {
		go each.run(ctx)
	}
	return agent, nil
}

// Workflow is the id of the long chat.
func (a *Agent) Workflow() int64 { return a.long }

// ServeHTTP answers 202 once the visitor's message is stored. The reply follows in the chat.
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
	var said struct {
		Workflow     json.Number `json:"workflow"`
		Text         string      `json:"text"`
		ForkThreadTS string      `json:"forkThreadTs"`
	}
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxSayBytes)).Decode(&said); err != nil {
		respond(w, http.StatusBadRequest, "body: "+err.Error())
		return
	}
	if strings.TrimSpace(said.Text) == "" {
		respond(w, http.StatusBadRequest, "text is empty")
		return
	}
	workflow, err := said.Workflow.Int64()
	if err != nil || a.speakers[workflow] == nil {
		respond(w, http.StatusNotFound, "workflow: the scripted agent answers only in the chats that it started")
		return
	}
	visited := visit{text: said.Text, fork: said.ForkThreadTS, stored: make(chan error, 1)}
	select {
	case a.speakers[workflow].visits <- visited:
	case <-a.stopped:
		respond(w, http.StatusServiceUnavailable, "the agent has stopped")
		return
	}
	var refused *refusal.Error
	switch err := <-visited.stored; {
	case err == nil:
		respond(w, http.StatusAccepted, "the agent is answering")
	case errors.As(err, &refused):
		respond(w, refused.Status, refused.Message)
	default:
		respond(w, http.StatusBadGateway, err.Error())
	}
}

func respond(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"message": message}) // fails only if the visitor left
}
