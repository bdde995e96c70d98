package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// tripCounter keeps the fewest round trips that each kind of request took. That leaves out a node's background work,
// and the first use of a statement on a connection.
type tripCounter struct {
	*testbed.Server
	database string
	proxy    *testbed.RoundTrips
	fewest   map[string]int
}

func countTrips(t *testing.T) tripCounter {
	database := testbed.Postgres(t)
	proxy := testbed.CountRoundTrips(t, database)
	server := testbed.Start(t, proxy.URL, testbed.Scratch, func(c *node.Config) { c.Notify = "off" })
	return tripCounter{server, database, proxy, map[string]int{}}
}

func (c tripCounter) count(name string, request func()) {
	trips := c.proxy.During(request)
	if before, seen := c.fewest[name]; !seen || trips < before {
		c.fewest[name] = trips
	}
}

func (c tripCounter) expect(want map[string]int) {
	c.T.Helper()
	if !maps.Equal(c.fewest, want) {
		c.T.Errorf("round trips: %v, want %v", c.fewest, want)
	}
}

func longText(seed int) string { return strings.Repeat(fmt.Sprint("words of ", seed, ". "), 30) }

func TestTheRoundTripsOfEachRequest(t *testing.T) {
	t.Parallel()
	c := countTrips(t)
	other := testbed.Start(t, c.database, testbed.Scratch, func(c *node.Config) { c.Notify = "off" }) // a hint might come in time
	for chat := range 5 {
		var w testbed.Workflow
		c.count("create, and its row", func() { w = c.CreateWith(fmt.Sprintf(`{"key":"k%d"}`, chat)) })
		socket := w.Subscribe(new(testbed.Copy), "server")
		socket.Next()
		write := func(step int) {
			w.Write(workload.ThreadTS(step), workload.ThreadTS(step-1), testbed.Delta(said(fmt.Sprint(step), longText(step))))
		}
		c.count("checkpoint, and its push", func() {
			write(1)
			socket.Next()
		})
		_ = socket.Close()
		c.count("pending writes", func() {
			postPending(w, http.StatusOK, workload.ThreadTS(1), pendingWrite("a", 0, `"`+longText(0)+`"`))
		})
		write(2)
		c.count("latest state", func() { w.Get("/checkpoints?checkpoint_ns=&per_page=1&count=false") })
		w.Via(other.Client).Write(workload.ThreadTS(3), workload.ThreadTS(2))
		c.count("checkpoint after another node's", func() { write(4) })
		w.Via(other.Client).Write(workload.ThreadTS(5), workload.ThreadTS(4))
		c.count("latest state after another node's", func() { w.Get("/checkpoints?checkpoint_ns=&per_page=1&count=false") })
		var run *testbed.Run
		c.count("start of a run", func() { run = w.StartRun("r") })
		c.count("drafts", func() { run.Send(testbed.Text("d", "token")) })
		c.count("end of a run", func() { run.End("finished") })
	}
	c.expect(map[string]int{
		"create, and its row": 3, "checkpoint, and its push": 2, "pending writes": 1, "latest state": 1, "start of a run": 1, "drafts": 1, "end of a run": 1,
		"latest state after another node's": 2,
		"checkpoint after another node's":   4, // the try, its rollback, the workflow with its last writes, and the write
	})
}

func TestATurnTakesTwoRoundTripsInShortChatsAndThreeInLongOnes(t *testing.T) {
	t.Parallel()
	c := countTrips(t)
	countTurns(c, c.Client)
	c.expect(map[string]int{"action, short": 1, "writes, short": 1, "action, long": 1, "writes, long": 2})
}

// These nodes get no hints, so each first has to find out that what it remembers is stale.
func TestATurnTakesFewRoundTripsThoughEachRequestGoesToAnotherNode(t *testing.T) {
	t.Parallel()
	c := countTrips(t)
	countTurns(c, testbed.Start(t, c.proxy.URL, testbed.Scratch, func(c *node.Config) { c.Notify = "off" }).Client)
	c.expect(map[string]int{"action, short": 5, "writes, short": 3, "action, long": 6, "writes, long": 4})
}

// countTurns posts the actions to the counter's node, and the writes through a client.
func countTurns(c tripCounter, writer *testbed.Client) {
	step := 0
	for turn := range 40 {
		length := map[bool]string{true: "short", false: "long"}[turn < 20]
		var w testbed.Workflow
		run := fmt.Sprint("run", turn)
		c.count("action, "+length, func() {
			body := fmt.Sprintf(`{"format":"langchain.js","key":"k","holder":%[1]q,"action":{"type":"send","id":%[1]q,"text":%q}}`, run, longText(turn))
			w = testbed.Workflow{Client: writer, ID: c.Expect(http.StatusOK, http.MethodPost, "/turns", body).Get("workflow").Int()}
		})
		var writes []string
		for range 3 {
			step++
			parent := workload.ThreadTS(step - 1)
			writes = append(writes, fmt.Sprintf(`{"checkpoint":{"run":%q,"thread_ts":%q,"parent_ts":%q,"metadata":{},
				"checkpoint":{"chatfold":{"key":"k"},"channel_versions":{},"versions_seen":{}},"turn":{"format":"langchain.js","ran":["node"]}}}`,
				run, workload.ThreadTS(step), parent),
				fmt.Sprintf(`{"pending":{"run":%q,"thread_ts":%q,"checkpoint_writes":[%s]}}`, run, parent+"0", pendingWrite("a", 0, `"`+longText(step)+`"`)))
		}
		writes = append(writes, fmt.Sprintf(`{"end":{"format":"langchain.js","run":%q,"at":%q,"state":"finished"}}`, run, workload.ThreadTS(step)))
		c.count("writes, "+length, func() {
			if reply := w.Expect(http.StatusOK, http.MethodPost, w.Path("/writes"), listOfWrites(writes...)); reply.Get("replies.#").Int() != 7 {
				c.T.Fatalf("turn %d: %s", turn, reply.Body)
			}
		})
	}
}
