//go:build linux

package cluster

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

func TestMetricsCountWhatHappened(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, testbed.SQLite(t)) // which reads no chat in the background, as a process does for its lists
	w := n.Create()
	held, sent := new(testbed.Copy), 0
	visit := func() {
		w.Messages()
		socket := w.Subscribe(held, "client")
		sent += len(socket.Next()[0])
		if open := n.Metric("chatfold_sockets"); open != 1 {
			t.Errorf("%v sockets, want 1", open)
		}
		_ = socket.Close()
		testbed.Eventually(t, "the socket is gone", func() bool { return n.Metric("chatfold_sockets") == 0 })
	}
	say(w, 1, "u1")
	visit() // miss
	visit() // hit
	say(w, 2, "a1")
	visit() // resume
	w.Write(workload.ThreadTS(3), workload.ThreadTS(1), testbed.Delta(testbed.Entries("retry")))
	visit() // rewind
	w.Write(workload.ThreadTS(4), "", testbed.Delta(testbed.Entries("anew")))
	visit() // reset
	n.With("wrong").Expect(http.StatusUnauthorized, http.MethodGet, "", "")
	w.Via(n.With("wrong")).Subscribe(held, "client").Closed(4401)

	want := map[string]int{
		"chatfold_fold_seconds_count": 4, `chatfold_sent_bytes_total{transport="socket"}`: sent,
		`chatfold_refusals_total{code="401"}`: 1, `chatfold_refusals_total{code="4401"}`: 1,
		`chatfold_request_seconds_count{route="GET /api/v4/ai/duo_workflows/workflows/{id}/messages"}`: 5,
	}
	for _, result := range []string{"miss", "hit", "resume", "rewind", "reset"} {
		for _, cursor := range []string{"cache", "socket"} {
			want[fmt.Sprintf(`chatfold_reads_total{cursor=%q,result=%q}`, cursor, result)] = 1
		}
	}
	for series, value := range want {
		if got := n.Metric(series); got != float64(value) {
			t.Errorf("%s = %v, want %d", series, got, value)
		}
	}
	const overHTTP = `chatfold_sent_bytes_total{transport="http"}`
	before := n.Metric(overHTTP)
	size := len(w.Get("/messages").Body)
	testbed.Eventually(t, "the reply's bytes are counted", func() bool { return n.Metric(overHTTP) == before+float64(size) })

	manual, err := os.ReadFile("../../../docs/operations.md")
	testbed.Must(t, err)
	for _, name := range regexp.MustCompile(`# TYPE (chatfold_\w+)`).FindAllStringSubmatch(n.Page("/metrics").Body, -1) {
		if !strings.Contains(string(manual), "`"+name[1]+"`") {
			t.Errorf("docs/operations.md does not list %s", name[1])
		}
	}
}

// Every node's log is checked when its test ends. This one puts secrets wherever a request has room for them.
func TestTheLogHoldsNoContentAndNoToken(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		const secret = "text of a secret"
		n := start(t, database)
		w := testbed.Workflow{Client: n.Client}
		w.ID = n.Expect(http.StatusCreated, http.MethodPost, "", fmt.Sprintf(`{"goal": %q, "key": %[1]q}`, secret)).Get("id").Int()
		w.Write(secret, "", testbed.Delta(testbed.Entries("u1")), testbed.Status(secret))
		w.Post(http.StatusBadRequest, secret)
		w.Post(http.StatusBadRequest, workload.NewWrite("2", secret, testbed.Delta(secret)).String())
		w.Post(http.StatusConflict, workload.NewWrite(secret, secret+"'s parent").String())
		reader := w.Reader()
		reader.Get("/messages?token=" + reader.Token)
		reader.Expect(http.StatusForbidden, http.MethodGet, w.Path("/trace"), "")
		n.With(token+"x").Expect(http.StatusUnauthorized, http.MethodGet, "/"+token, "")
		n.Page("/" + token)
		socket := reader.Subscribe(new(testbed.Copy), "server", "status")
		socket.Next()
		socket.Send(secret)
		socket.Closed(4400)

		// A damaged blob makes the fold itself fail.
		testbed.Exec(t, database, "UPDATE chatfold_blobs SET data = $1, stored_size = $2", []byte(secret), len(secret))
		cold := start(t, database)
		cold.Expect(http.StatusInternalServerError, http.MethodGet, w.Path("/messages"), "")
		cold.stop()
		if failed := cold.records("request failed"); len(failed) != 1 || failed[0].Get("workflow").Int() != w.ID || failed[0].Get("error").Str == "" {
			t.Errorf("the failure is logged as %v", failed)
		}
		n.stop()
		requests := n.records("request")
		if len(requests) != 10 || requests[1].Get("status").Int() != http.StatusCreated || requests[1].Get("workflow").Int() != w.ID {
			t.Errorf("the requests are logged as %v", requests)
		}
	})
}
