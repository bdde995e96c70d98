package demo

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

const (
	tick         = 50 * time.Millisecond
	runesPerTick = 9
	ticksPerTool = 12

	keptByCompaction = 4
)

// Agent is an AG-UI endpoint that follows a script.
type Agent struct {
	// Token is the one that it takes.
	Token string

	mutex sync.Mutex
	// cued are the turns that the demo has asked for itself, by run.
	cued map[string]turn
	// answered has the places in threads where a visitor has spoken, and replies counts those by thread.
	answered  map[string]bool
	replies   map[string]int
	lastVisit time.Time
}

type turn struct {
	steps     []step
	isInstant bool
}

// NewAgent returns an agent with a random token.
func NewAgent() *Agent {
	return &Agent{Token: rand.Text(), cued: map[string]turn{}, answered: map[string]bool{}, replies: map[string]int{}}
}

type input struct {
	ThreadID, RunID string
	Messages        []json.RawMessage
	Resume          []struct {
		InterruptID string
		Payload     struct{ Approved bool }
	}
}

func (a *Agent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var given input
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+a.Token)) != 1 {
		w.WriteHeader(http.StatusUnauthorized)
		return
	} else if json.NewDecoder(r.Body).Decode(&given) != nil || len(given.Messages) == 0 {
		http.Error(w, "The input has no messages.", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	(&performance{w, r.Context(), given, a.turnFor(given)}).play()
	if r.Context().Err() != nil {
		a.noteVisit() // someone has pressed Stop
	}
}

func (a *Agent) noteVisit() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.lastVisit = time.Now()
}

func (a *Agent) turnFor(given input) turn {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if cued, isCued := a.cued[given.RunID]; isCued {
		return cued
	}
	a.lastVisit = time.Now()
	if len(given.Resume) > 0 {
		return turn{steps: decidedReply(given.Resume[0].InterruptID, given.Resume[0].Payload.Approved)}
	}
	last, place := len(given.Messages)-1, given.ThreadID
	if last > 0 {
		place += gjson.GetBytes(given.Messages[last-1], "id").Str
	}
	steps := reply(gjson.GetBytes(given.Messages[last], "content").String(), a.replies[given.ThreadID])
	if a.answered[place] {
		steps = append([]step{forkRemark()}, steps...)
	}
	a.answered[place] = true
	a.replies[given.ThreadID]++
	return turn{steps: steps}
}

// performance is one run.
type performance struct {
	out http.ResponseWriter
	ctx context.Context
	input
	turn
}

func (p *performance) emit(kind string, event object) {
	event["type"] = kind
	text, _ := json.Marshal(event) // it has only strings, and JSON that was just read
	_, _ = fmt.Fprintf(p.out, "data: %s\n\n", text)
	_ = http.NewResponseController(p.out).Flush() // these fail only once the context has ended
}

func (p *performance) pause(ticks time.Duration) {
	if !p.isInstant {
		select {
		case <-time.After(ticks * tick):
		case <-p.ctx.Done():
		}
	}
}

func (p *performance) play() {
	p.emit("RUN_STARTED", object{"threadId": p.ThreadID, "runId": p.RunID})
	outcome := object{"type": "success"}
	for _, next := range p.steps {
		message, call := rand.Text(), rand.Text()
		if next.compacts {
			p.emit("MESSAGES_SNAPSHOT", object{"messages": p.Messages[max(0, len(p.Messages)-keptByCompaction):]})
		}
		for rest := []rune(next.text); len(rest) > 0; rest = rest[min(runesPerTick, len(rest)):] {
			p.pause(1)
			p.emit("TEXT_MESSAGE_CHUNK", object{"messageId": message, "delta": string(rest[:min(runesPerTick, len(rest))])})
		}
		if next.tool != "" {
			p.emit("TOOL_CALL_START", object{"toolCallId": call, "toolCallName": next.tool, "parentMessageId": message})
			p.emit("TOOL_CALL_ARGS", object{"toolCallId": call, "delta": next.arguments()})
			p.emit("TOOL_CALL_END", object{"toolCallId": call})
		}
		switch {
		case next.waits:
			schema := object{"type": "object", "properties": object{"approved": object{"type": "boolean"}, "editedArgs": object{"type": "object"}}}
			outcome = object{"type": "interrupt", "interrupts": []object{{"id": call, "reason": "tool_call", "toolCallId": call, "responseSchema": schema}}}
		case next.answers != "":
			p.emit("TOOL_CALL_RESULT", object{"messageId": rand.Text(), "toolCallId": next.answers, "content": next.output})
		case next.tool != "":
			p.pause(ticksPerTool)
			p.emit("TOOL_CALL_RESULT", object{"messageId": rand.Text(), "toolCallId": call, "content": next.output})
		}
	}
	p.emit("RUN_FINISHED", object{"threadId": p.ThreadID, "runId": p.RunID, "outcome": outcome})
}
