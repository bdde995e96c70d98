//go:build linux

package cluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// neighbour is the worst that one chat or one reader can do to a node. Prepare fills the database, and
// returns what then goes on until ctx ends, beside a node that has just started. That says what it got.
type neighbour struct {
	name    string
	prepare func(n *node) (disturb func(ctx context.Context, n *node) string)
}

const neighbourSockets = 400

var neighbours = []neighbour{
	{"a list of 20 long chats", listLongChats},
	{"batches of pending writes", floodPendingWrites},
	{"four deeply nested 60 MB entries", readDeepEntries},
	{"one token that wants all sockets", hoardSockets},
}

// BenchmarkNeighbours times a small chat's write, read and push while the node is quiet, and then beside
// each neighbour.
func BenchmarkNeighbours(b *testing.B) {
	const goal, period = 5, 2 * time.Second
	// The neighbour's clients are in this process too, and must not hold up the one that measures.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(8, runtime.NumCPU())))
	flags := []string{quiet, fmt.Sprint("--max-sockets=", neighbourSockets)}
	for _, kind := range testbed.Stores {
		fmt.Printf("\na small chat on %s: median ms quiet / beside the neighbour, their ratio (goal %d), and the longest beside it\n", kind.Name, goal)
		for _, each := range neighbours {
			nodes := startFleet(b, 1, kind.New(b), flags...)
			disturb := each.prepare(nodes.get(0))
			nodes.replace(0, (*node).kill)
			small := newSmallChat(nodes.get(0))
			calm := small.measure(period / 2)

			ctx, stop := context.WithCancel(b.Context())
			outcome := make(chan string)
			go func() { outcome <- disturb(ctx, nodes.get(0)) }()
			time.Sleep(period / 10)
			disturbed := small.measure(period)
			stop()
			fmt.Printf("  %s (%s)\n", each.name, <-outcome)
			for i, what := range []string{"write", "read", "push"} {
				before, after := calm[i][len(calm[i])/2], disturbed[i][len(disturbed[i])/2]
				fmt.Printf("    %-6s %5.1f / %5.1f  %4.1fx   longest %.0f\n", what, before, after, after/before, slices.Max(disturbed[i]))
			}
			nodes.get(0).kill()
		}
	}
	b.ReportMetric(0, "ns/op")
}

type smallChat struct {
	testbed.Workflow
	reader testbed.Workflow
	steps  int
}

func newSmallChat(n *node) *smallChat {
	w := n.Create()
	return &smallChat{Workflow: w, reader: w.Reader()}
}

// measure returns the sorted milliseconds of writes, reads and pushes. It opens a socket of its own, so
// it fails if a neighbour has left none.
func (c *smallChat) measure(period time.Duration) (times [3][]float64) {
	socket := c.reader.Subscribe(new(testbed.Copy), "server")
	defer socket.Close()
	socket.Next()
	since := func(start time.Time) float64 { return time.Since(start).Seconds() * 1000 }
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		c.steps++
		began := time.Now()
		say(c.Workflow, c.steps, fmt.Sprint("a", c.steps))
		times[0] = append(times[0], since(began))
		socket.Next()
		times[2] = append(times[2], since(began))
		began = time.Now()
		c.reader.Get("/messages?last=10")
		times[1] = append(times[1], since(began))
	}
	for _, each := range times {
		slices.Sort(each)
	}
	return times
}

// hammer repeats a request on each path at once until ctx ends, and counts the statuses. Its callers leave
// in mid-request, as impatient ones do.
func hammer(ctx context.Context, n *node, method, body string, paths ...string) string {
	var mutex sync.Mutex
	var callers sync.WaitGroup
	statuses := map[string]int{}
	for _, path := range paths {
		callers.Go(func() {
			for ctx.Err() == nil {
				status := "unanswered"
				request, _ := http.NewRequestWithContext(ctx, method, n.URL+api.Base+path, strings.NewReader(body))
				request.Header.Set("Authorization", "Bearer "+n.Token)
				if response, err := http.DefaultClient.Do(request); err == nil {
					status = fmt.Sprint(response.StatusCode)
					_, _ = io.Copy(io.Discard, response.Body)
					_ = response.Body.Close()
				}
				mutex.Lock()
				statuses[status]++
				mutex.Unlock()
			}
		})
	}
	callers.Wait()
	return strings.TrimPrefix(fmt.Sprint(statuses), "map")
}

func listLongChats(n *node) func(context.Context, *node) string {
	author := workload.NewAuthor(1)
	messages := make([]string, 2000)
	for i := range messages {
		messages[i] = author.Message("agent", 1000)
	}
	chat := testbed.Snapshot("[" + strings.Join(messages, ",") + "]")
	for range 20 {
		n.Create().Write("t1", "", chat)
	}
	return func(ctx context.Context, n *node) string { return hammer(ctx, n, http.MethodGet, "", "?per_page=100") }
}

// floodPendingWrites sends a batch of a million, and beside it the largest that the node takes.
func floodPendingWrites(n *node) func(context.Context, *node) string {
	w := n.Create()
	batchOf := func(size int) string {
		writes := make([]string, size)
		for i := range writes {
			writes[i] = fmt.Sprintf(`{"task":"t","idx":%d,"channel":"c","write_type":"json","data":"1"}`, i)
		}
		return `{"thread_ts":"t1","checkpoint_writes":[` + strings.Join(writes, ",") + "]}"
	}
	const size = 10_000
	route, million, taken := w.Path("/checkpoint_writes_batch"), batchOf(1_000_000), batchOf(size)
	w.Expect(http.StatusOK, http.MethodPost, route, taken)
	return func(ctx context.Context, n *node) string {
		var huge string
		var sending sync.WaitGroup
		sending.Go(func() { huge = hammer(ctx, n, http.MethodPost, million, route) })
		largest := hammer(ctx, n, http.MethodPost, taken, route)
		sending.Wait()
		return fmt.Sprintf("of a million %s, of %d %s", huge, size, largest)
	}
}

func readDeepEntries(n *node) func(context.Context, *node) string {
	const depth = 500
	entry := testbed.Delta(`[{"content":` + strings.Repeat(`{"a":`, depth) + `"` + strings.Repeat("x", 60e6) + `"` + strings.Repeat("}", depth) + "}]")
	var paths []string
	for range 4 {
		w := n.Create()
		w.Write("t1", "", entry)
		paths = append(paths, w.Path("/messages"))
	}
	return func(ctx context.Context, n *node) string { return hammer(ctx, n, http.MethodGet, "", paths...) }
}

func hoardSockets(n *node) func(context.Context, *node) string {
	reader := n.Create().Reader()
	return func(ctx context.Context, n *node) string {
		w, held, refused := reader.Via(n.With(reader.Token)), 0, 0
		for ctx.Err() == nil {
			socket, err := w.TryDial()
			if err != nil {
				refused++
				continue
			}
			context.AfterFunc(ctx, func() { _ = socket.Close() })
			_ = socket.WriteMessage(websocket.TextMessage, w.Subscription(socket.Copy, "server"))
			if _, err := socket.TryNext(); err == nil {
				held++
			} else {
				refused++
				_ = socket.Close()
			}
		}
		return fmt.Sprintf("it held %d of %d, and was refused %d times", held, neighbourSockets, refused)
	}
}
