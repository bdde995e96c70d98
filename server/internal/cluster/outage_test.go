//go:build linux

package cluster

import (
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

const pendingWrite = `{"thread_ts": "1",
	"checkpoint_writes": [{"task": "t", "idx": 0, "channel": "c", "write_type": "json", "data": "text of a write"}]}`

// expectUnavailable calls every route at once. Each must give up by itself, whatever the node remembers.
func expectUnavailable(t *testing.T, w testbed.Workflow) {
	t.Helper()
	named := "?thread_ts=" + workload.ThreadTS(1)
	var calls sync.WaitGroup
	for _, call := range [][3]string{
		{"POST", "", `{"goal": "text of a goal"}`}, {"GET", ""}, {"GET", w.Path("")}, {"DELETE", "/999"},
		{"POST", w.Path("/checkpoints"), step(1, "u1")}, {"GET", w.Path("/checkpoints")},
		{"GET", w.Path("/checkpoints/by_thread_ts" + named)}, {"POST", w.Path("/checkpoint_writes_batch"), pendingWrite},
		{"GET", w.Path("/messages")}, {"GET", w.Path("/branches" + named)}, {"GET", w.Path("/trace")},
		{"GET", w.Path("/export")}, {"POST", w.Path("/tokens")},
	} {
		calls.Go(func() {
			if reply, err := w.Try(call[0], call[1], call[2]); err != nil || !asksToRetry(reply) {
				t.Errorf("%s %s: %d %s (%v), want 503 with Retry-After", call[0], call[1], reply.Status, reply.Body, err)
			}
		})
	}
	var answered atomic.Bool
	go func() {
		calls.Wait()
		answered.Store(true)
	}()
	socket := w.Subscribe(new(testbed.Copy), "client")
	expectRetryLater(t, w.Page("/readyz"))
	socket.Closed(websocket.CloseTryAgainLater)
	if status := w.Page("/healthz").Status; status != http.StatusOK {
		t.Errorf("/healthz: %d, but a restart would not help", status)
	}
	testbed.Eventually(t, "every request is answered", answered.Load)
}

// survive checks a node during an outage, and that a subscriber's socket outlasts it.
func survive(t *testing.T, database string, outage func() (end func())) {
	t.Helper()
	n := start(t, database)
	w := n.Create()
	say(w, 1, "u1")
	socket := watch(w, n)
	expectIDs(t, w.Messages(), "u1")
	func() {
		defer outage()()
		expectUnavailable(t, w)
	}()
	insist(w, http.StatusCreated, http.MethodPost, "/checkpoints", step(2, "a1"))
	expectNext(t, socket, 1, "u1", "a1")
	testbed.Eventually(t, "the node is ready", func() bool { return n.Page("/readyz").Status == http.StatusOK })
}

func TestWhileTheDatabaseIsDownRepliesAre503(t *testing.T) {
	t.Parallel()
	cluster := startPostgres(t, "")
	survive(t, cluster.url, func() func() {
		cluster.crash()
		return func() { cluster.ctl("start") }
	})
}

func TestWhileTheDatabaseHangsRepliesAre503(t *testing.T) {
	t.Parallel()
	network := startRelay(t, testbed.Postgres(t))
	survive(t, network.url, network.freeze)
}

// A host that vanishes closes no connection, so PostgreSQL would keep its transaction's lock for hours. A batch
// has been sent whole and commits without its node. A delete takes several round trips, and is rolled back.
func TestANodeThatFreezesWithinAWriteDoesNotBlockTheWorkflow(t *testing.T) {
	t.Parallel()
	database := testbed.Postgres(t)
	frozen, other := startTwo(t, database)
	calls := [][3]string{{"POST", "/checkpoints", step(1, "u1")}, {"POST", "/checkpoint_writes_batch", pendingWrite}, {"DELETE"}}
	workflows := []testbed.Workflow{frozen.Create(), frozen.Create(), frozen.Create()}
	release := holdWrites(t, database)
	var replies []<-chan testbed.Reply
	for i, call := range calls {
		replies = append(replies, begin(workflows[i], call[0], call[1], call[2]))
	}
	awaitWaitingWrites(t, database, len(calls))
	frozen.freeze()
	release()
	testbed.Eventually(t, "the frozen node holds the locks", func() bool {
		return count(t, database, ofThisDatabase+"wait_event_type = 'Lock'") == 0
	})

	for _, w := range workflows {
		insist(w.Via(other.Client), http.StatusCreated, http.MethodPost, "/checkpoints", step(1, "u1"))
	}
	frozen.signal(syscall.SIGCONT)
	for i, w := range workflows {
		if reply := <-replies[i]; calls[i][0] == "DELETE" || reply.Status >= 300 { // its time may have run out meanwhile
			expectRetryLater(t, reply)
		}
		expectIDs(t, insist(w, http.StatusOK, http.MethodGet, "/messages", "").Get("messages").Raw, "u1")
	}
}
