//go:build linux

package cluster

import (
	"net/http"
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// step is the write that adds one message to a chat without forks. Steps count from 1.
func step(number int, id string) string {
	return workload.NewWrite(workload.ThreadTS(number), workload.ThreadTS(number-1), testbed.Delta(testbed.Entries(id))).String()
}

// say writes one step per message, from a number on.
func say(w testbed.Workflow, from int, ids ...string) {
	w.T.Helper()
	for i, id := range ids {
		w.Post(http.StatusCreated, step(from+i, id))
	}
}

// watch subscribes through a node, and takes the first update.
func watch(w testbed.Workflow, via *node) *testbed.Socket {
	w.T.Helper()
	socket := w.Via(via.Client).Subscribe(new(testbed.Copy), "client", "status")
	socket.Next()
	return socket
}

func idsOf(messages string) (ids []string) {
	for _, id := range gjson.Get(messages, "#.message_id").Array() {
		ids = append(ids, id.Str)
	}
	return ids
}

func expectIDs(t testing.TB, messages string, want ...string) {
	t.Helper()
	if got := idsOf(messages); !slices.Equal(got, want) {
		t.Fatalf("the chat shows %q, want %q", got, want)
	}
}

// expectNext takes one update, which must keep so many steps and leave these messages.
func expectNext(t testing.TB, socket *testbed.Socket, keep int, want ...string) {
	t.Helper()
	if got := socket.Next().Keep(); got != keep {
		t.Fatalf("keep = %d, want %d", got, keep)
	}
	expectIDs(t, socket.Copy.Messages(), want...)
}

// insist repeats a request until it gets this status, as a caller does after a 503.
func insist(w testbed.Workflow, status int, method, route, body string) (reply testbed.Reply) {
	w.T.Helper()
	testbed.Eventually(w.T, method+" "+route+" works", func() bool {
		var err error
		reply, err = w.Try(method, w.Path(route), body)
		testbed.Must(w.T, err)
		if reply.Status != status {
			expectRetryLater(w.T, reply)
		}
		return reply.Status == status
	})
	return reply
}

func asksToRetry(reply testbed.Reply) bool {
	return reply.Status == http.StatusServiceUnavailable && reply.Header.Get("Retry-After") != "" && reply.Get("message").Str != ""
}

func expectRetryLater(t testing.TB, reply testbed.Reply) {
	t.Helper()
	if !asksToRetry(reply) {
		t.Fatalf("got %d %s with Retry-After %q, want a 503 with both", reply.Status, reply.Body, reply.Header.Get("Retry-After"))
	}
}

// begin sends a request without waiting. A request that fails gives the zero reply.
func begin(w testbed.Workflow, method, route, body string) <-chan testbed.Reply {
	replied := make(chan testbed.Reply, 1)
	go func() {
		reply, _ := w.Try(method, w.Path(route), body)
		replied <- reply
	}()
	return replied
}
