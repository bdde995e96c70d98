package e2e

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// liveHeap is of the whole process, so the tests that read it run alone.
func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools let go in the second
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// stall subscribes, and stops reading at the start of the first update.
func stall(w testbed.Workflow, folder string, compressed bool, channels ...string) {
	w.T.Helper()
	socket, err := w.DialWith(&websocket.Dialer{EnableCompression: compressed})
	testbed.Must(w.T, err)
	w.T.Cleanup(func() { _ = socket.Close() })
	socket.Send(string(w.Subscription(socket.Copy, folder, channels...)))
	_, _, err = socket.NextReader()
	testbed.Must(w.T, err)
}

func TestUnreadSocketsShareWhatTheyAreSent(t *testing.T) {
	const sockets, size = 10, 7 << 20
	text := noise(size)
	var entries []string
	for i := 0; i < size; i += 1 << 10 {
		entries = append(entries, fmt.Sprintf(`{"message_id":"m%d","content":%q}`, i, text[i:i+1<<10]))
	}
	for name, blob := range map[string]workload.Blob{
		"a snapshot": testbed.Snapshot("[" + strings.Join(entries, ",") + "]"),
		"one entry":  testbed.Delta(`[{"content":"` + text + `"}]`),
		"a channel":  workload.NewBlob("plan", "1", fold.Snapshot, `"`+text+`"`),
	} {
		t.Run(name, func(t *testing.T) {
			w := testbed.Start(t, testbed.SQLite(t), testbed.Scratch).Create()
			w.Write("t1", "", blob)
			reader := w.Reader()
			stall(reader, "client", false, "plan")
			before := liveHeap()
			for i := range sockets {
				stall(reader, []string{"client", "server"}[i%2], i%5 == 0, "plan")
			}
			if each := (liveHeap() - before) / sockets; each > 2<<20 {
				t.Errorf("an unread socket holds %d bytes", each)
			}
			socket := reader.Subscribe(new(testbed.Copy), "client", "plan")
			socket.Next()
			if socket.Copy.Messages() != w.Messages() || len(socket.Copy.Messages())+len(socket.Copy.Values) < size {
				t.Error("beside them, a socket that reads gets something else than the chat")
			}
		})
	}
}

func TestIdleSocketsHoldNoChannel(t *testing.T) {
	const sockets = 100
	w := testbed.Start(t, testbed.SQLite(t), testbed.Scratch).Create()
	reader, before := w.Reader(), 0
	for i := range 1 + sockets {
		if i == 1 {
			before = liveHeap()
		}
		if i%20 == 0 {
			plan := workload.NewBlob("plan", "1", fold.Snapshot, fmt.Sprintf(`"%d%s"`, i, strings.Repeat("x", 200<<10)))
			w.Write(workload.ThreadTS(i/20+1), workload.ThreadTS(i/20), plan)
		}
		socket := reader.Subscribe(new(testbed.Copy), "server", "plan")
		socket.Next()
		socket.Copy = nil // only the server is being weighed
	}
	testbed.Eventually(t, "both ends of an idle socket hold under 40 KB", func() bool { return (liveHeap()-before)/sockets < 40_000 })
}

func TestDraftsPastTheBudgetWaitWhileTheChatGoesOn(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, func(config *node.Config) { config.MaxMemory = 24 << 20 })
	text := strings.Repeat("x", 1_000_000)
	first, second := server.Create().StartRun("a"), server.Create().StartRun("a")
	holder, waiter := first.View(), second.View()
	first.Send(testbed.Text("d", text))
	holder.Shows("d", text)
	second.Send(testbed.Text("d", "x"))
	waiter.Shows("d", "x")
	second.Send(testbed.Text("d", text[1:]))
	waiter.Shows("d", "")
	second.Write("t1", "", testbed.Delta(testbed.Entries("u1")))
	waiter.Until("the message has come", func() bool { return strings.Contains(waiter.Copy.Messages(), "u1") })
	first.End("finished")
	waiter.Shows("d", text)
}
