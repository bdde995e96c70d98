//go:build linux

package cluster

import (
	"net"
	"net/http"
	"syscall"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestSIGTERMLetsRequestsFinishAndSendsSubscribersOn(t *testing.T) {
	t.Parallel()
	database := testbed.Postgres(t)
	leaving, staying := startTwo(t, database)
	w := leaving.Create()
	say(w, 1, "u1")
	socket, silent := watch(w, leaving), w.Dial()
	release := holdWrites(t, database)
	replied := begin(w, http.MethodPost, "/checkpoints", step(2, "a1"))
	awaitWaitingWrites(t, database, 1)

	leaving.signal(syscall.SIGTERM)
	socket.Closed(websocket.CloseServiceRestart)
	silent.Closed(websocket.CloseServiceRestart)
	testbed.Eventually(t, "the port is closed", func() bool {
		conn, err := net.Dial("tcp", parseURL(t, leaving.URL).Host)
		return err != nil || conn.Close() != nil
	})
	release()
	if reply := <-replied; reply.Status != http.StatusCreated {
		t.Errorf("the write under way got %d %s", reply.Status, reply.Body)
	}
	testbed.Must(t, leaving.exited())
	expectNext(t, w.Via(staying.Client).Subscribe(socket.Copy, "client"), 1, "u1", "a1")
}

func TestDuringTheDrainDelayOnlyReadyzAndSocketsAreRefused(t *testing.T) {
	t.Parallel()
	n := start(t, testbed.SQLite(t), "--drain-delay=1h")
	w := n.Create()
	socket := watch(w, n)
	if status := n.Page("/readyz").Status; status != http.StatusOK {
		t.Fatalf("/readyz: %d", status)
	}

	n.signal(syscall.SIGTERM)
	socket.Closed(websocket.CloseServiceRestart)
	expectRetryLater(t, n.Page("/readyz"))
	expectRetryLater(t, w.Expect(http.StatusServiceUnavailable, http.MethodGet, w.Path("/subscribe"), ""))
	say(w, 1, "u1")
	expectIDs(t, w.Messages(), "u1")
	if status := n.Page("/healthz").Status; status != http.StatusOK {
		t.Errorf("/healthz: %d", status)
	}

	n.signal(syscall.SIGTERM)
	if err := n.exited(); err == nil {
		t.Error("a second signal must end the process without draining")
	}
}
