//go:build linux

package cluster

import (
	"strconv"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

func TestASubscriberThatNeverReadsHasNoBacklogAndDelaysNobody(t *testing.T) {
	t.Parallel()
	const writes, planSize, stuckCount = 200, 256 << 10, 4
	n := start(t, testbed.SQLite(t))
	w := n.Create()
	var stuck []*testbed.Socket
	for range stuckCount {
		socket := subscribeWith(new(websocket.Dialer), w, "plan") // without compression, to fill the buffers
		socket.Next()
		stuck = append(stuck, socket)
	}
	reading := watch(w, n)
	// The collector's goal follows what is live, whatever garbage there is at the moment.
	const heapGoal = "go_memstats_next_gc_bytes"
	var heapBefore float64
	for i := 1; i <= writes; i++ {
		id := strconv.Itoa(i)
		plan := workload.NewBlob("plan", "1", fold.Snapshot, strconv.Quote(id+strings.Repeat(" ", planSize)))
		w.Write(workload.ThreadTS(i), workload.ThreadTS(i-1), testbed.Delta(testbed.Entries(id)), plan)
		if keep := reading.Next().Keep(); keep != i-1 {
			t.Fatalf("after write %d, keep = %d", i, keep)
		}
		if i == writes/4 {
			heapBefore = n.Metric(heapGoal)
		}
	}
	if grown, written := n.Metric(heapGoal)-heapBefore, float64(writes*3/4*planSize); grown > written {
		t.Errorf("the heap's goal grew by %.0f bytes while %.0f were written", grown, written)
	}

	updates := 0
	for woken := stuck[0]; woken.Copy.Cursor != reading.Copy.Cursor; updates++ {
		woken.Next()
	}
	if stuck[0].Copy.Messages() != w.Messages() || !strings.HasPrefix(gjson.Get(stuck[0].Copy.Values, "plan").Str, strconv.Itoa(writes)) {
		t.Error("the subscriber missed something")
	}
	if updates > writes/2 {
		t.Errorf("%d updates waited for the subscriber, which is more than the kernel's buffers hold", updates)
	}
	n.stop() // nor do the others hold up a drain
}

func subscribeWith(dialer *websocket.Dialer, w testbed.Workflow, channels ...string) *testbed.Socket {
	w.T.Helper()
	socket, err := w.DialWith(dialer)
	testbed.Must(w.T, err)
	w.T.Cleanup(func() { _ = socket.Close() })
	socket.Send(string(w.Subscription(socket.Copy, "client", channels...)))
	return socket
}

func TestSubscribersOfOneChatEachGetTheUpdateThatIsTheirs(t *testing.T) {
	t.Parallel()
	n := start(t, testbed.SQLite(t))
	w, author := n.Create(), workload.NewAuthor(1)
	channels := []string{"a", "b", "c", "d", "e", "f"} // more kinds of update than share their frames
	sockets := map[*testbed.Socket]string{}
	var blobs []workload.Blob
	for _, channel := range channels {
		blobs = append(blobs, workload.NewBlob(channel, "1", fold.Snapshot, strconv.Quote(channel)))
		for _, compressed := range []bool{true, true, false} {
			socket := subscribeWith(&websocket.Dialer{EnableCompression: compressed}, w, channel)
			socket.Next()
			sockets[socket] = `{"` + channel + `":"` + channel + `"}`
		}
	}
	w.Write("1", "", append(blobs, testbed.Delta("["+author.Message("agent", 2000)+"]"))...)
	for socket, values := range sockets {
		socket.Next()
		if socket.Copy.Values != values || socket.Copy.Messages() != w.Messages() {
			t.Errorf("the subscriber of %s holds %s and %s", values, socket.Copy.Values, socket.Copy.Messages())
		}
	}
}
