//go:build linux

package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// secrets is a workflow in which each message gives a secret away, and is then redacted. Faults cut some
// redactions short, which must leave all of the chat, either with that secret or without.
type secrets struct {
	*traffic
	id    int64
	told  atomic.Int64
	holds atomic.Pointer[string] // a subscriber's messages, as of its last update
}

func (r *traffic) startSecrets(ctx context.Context, writing, subscribing *rand.Rand) *secrets {
	s := &secrets{traffic: r, id: r.nodes.get(0).Create().ID}
	r.writers.Go(func() {
		for n := 1; ctx.Err() == nil && (n == 1 || !r.finishing.Load()); n++ {
			s.tellAndRedact(ctx, n, writing)
			time.Sleep(200 * time.Millisecond)
		}
	})
	held := new(testbed.Copy)
	r.others.Go(func() {
		r.reconnect(ctx, s.id, subscribing, func(w testbed.Workflow, socket *testbed.Socket) error {
			socket.Copy = held
			err := socket.WriteMessage(websocket.TextMessage, w.Subscription(held, "client"))
			for err == nil {
				_, err = socket.TryNext()
				s.holds.Store(new(held.Messages()))
			}
			return err
		})
	})
	return s
}

func (s *secrets) tellAndRedact(ctx context.Context, n int, random *rand.Rand) {
	w, secret := testbed.Workflow{ID: s.id}, fmt.Sprintf("<secret %d>", n)
	entry := testbed.Delta(fmt.Sprintf(`[{"message_id":"m%d","content":"it is %s, %[1]d"}]`, n, secret))
	s.call(ctx, random, http.StatusCreated, http.MethodPost, w.Path("/checkpoints"), workload.NewWrite(workload.ThreadTS(n), workload.ThreadTS(n-1), entry).String())
	s.call(ctx, random, http.StatusOK, http.MethodPost, w.Path("/redactions"), fmt.Sprintf(`{"text":%q}`, secret))
	s.told.Store(int64(n))
	if reply, read := s.call(ctx, random, http.StatusOK, http.MethodGet, w.Path("/messages"), ""); read {
		s.expectRedacted(reply.Get("messages").Raw)
	}
}

func (s *secrets) expectRedacted(messages string) {
	var want []string
	for n := range s.told.Load() {
		want = append(want, fmt.Sprintf(`"it is [redacted], %d"`, n+1))
	}
	if got := gjson.Get(messages, "#.content").Raw; got != "["+strings.Join(want, ",")+"]" {
		s.t.Errorf("after %d redactions the chat shows %s", len(want), got)
	}
}

func (s *secrets) verify(fresh *node) {
	s.t.Helper()
	folded := testbed.Workflow{Client: fresh.Client, ID: s.id}.Messages()
	s.expectRedacted(folded)
	testbed.Eventually(s.t, "a subscriber's copy is redacted", func() bool {
		holds := s.holds.Load()
		return holds != nil && *holds == folded
	})
}
