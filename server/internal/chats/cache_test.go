package chats_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

const length = 30

var step = workload.ThreadTS

func newChat(server *testbed.Server) testbed.Workflow {
	return server.Create().WriteAll(workload.OneGroup(length, 10, 200))
}

// expectLoads reads messages, which must cost so many blobs and equal a fold from nothing.
func expectLoads(t *testing.T, w testbed.Workflow, uncached *testbed.Server, query string, blobs int) testbed.Cost {
	t.Helper()
	var got string
	cost := w.Cost(func() { got = w.Get("/messages" + query).Body })
	if cost.Blobs != blobs {
		t.Errorf("the read loaded %d blobs, want %d", cost.Blobs, blobs)
	}
	if want := w.Via(uncached.Client).Get("/messages" + query).Body; got != want {
		t.Errorf("cached:   %s\nuncached: %s", got, want)
	}
	return cost
}

func TestAReadLoadsOnlyWhatTheCacheLacks(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server, uncached := testbed.Start(t, database), testbed.Start(t, database, testbed.CacheOff)
		w := newChat(server)
		expectLoads(t, w, uncached, "", length)
		if cost := expectLoads(t, w, uncached, "", 0); cost.Queries != 1 {
			t.Errorf("a hit took %d queries, want 1", cost.Queries)
		}
		w.Write(step(31), step(30), testbed.Snapshot(testbed.Entries("u1")))
		expectLoads(t, w, uncached, "", 1)
		w.Write(step(32), step(20), testbed.Delta(testbed.Entries("u2"))) // a fork
		expectLoads(t, w, uncached, "", 1)
		w.Write(step(10), step(9), testbed.Delta(testbed.Entries("a3"))) // a retry
		expectLoads(t, w, uncached, "", 1)
		w.Write(step(20)+"b", step(20), testbed.Delta(testbed.Entries("u4"))) // a retry on another branch
		expectLoads(t, w, uncached, "", 0)
		if !strings.Contains(w.Messages(), `"alternative_count":2`) {
			t.Errorf("the counts did not follow: %s", w.Messages())
		}
		expectLoads(t, w, uncached, "?thread_ts="+step(25), 6)
		expectLoads(t, w, uncached, "", 0) // the older checkpoint did not replace the entry

		for range 2 {
			if cost := uncached.Cost(func() { w.Via(uncached.Client).Messages() }); cost.Blobs != 22 {
				t.Errorf("with the cache off, a read loaded %d blobs, want all 22", cost.Blobs)
			}
		}
	})
}

func TestParallelFirstReadsFoldOnce(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		writer := testbed.Start(t, database, testbed.CacheOff) // so that nothing is folded ahead
		w := writer.Create().WriteAll(workload.OneGroup(length, 10, 50_000)).Via(testbed.Start(t, database).Client)
		cost := w.Cost(func() {
			var readers sync.WaitGroup
			for range 5 {
				readers.Go(func() {
					if reply, err := w.Try(http.MethodGet, w.Path("/messages"), ""); err != nil || reply.Get("total").Int() != length {
						t.Errorf("status %d, %v", reply.Status, err)
					}
				})
			}
			readers.Wait()
		})
		if cost.Blobs != length {
			t.Errorf("five readers loaded %d blobs, want %d", cost.Blobs, length)
		}
	})
}

func TestSubscribersShareEachLoad(t *testing.T) {
	t.Parallel()
	w := newChat(testbed.Start(t, testbed.SQLite(t)))
	var sockets []*testbed.Socket
	for range 10 {
		sockets = append(sockets, w.Subscribe(new(testbed.Copy), "server", "status"))
		sockets[len(sockets)-1].Next()
	}
	cost := w.Cost(func() {
		w.Write(step(31), step(30), testbed.Delta(testbed.Entries("a")), testbed.Status("idle"))
		for _, socket := range sockets {
			socket.Next()
		}
	})
	if cost.Blobs != 2 {
		t.Errorf("ten subscribers loaded %d blobs, want the chat's and the status's", cost.Blobs)
	}
}

func TestWritesFoldAheadOfTheFirstReader(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		const writes = 40 // of which about 30 outweigh the threshold
		server := testbed.Start(t, database)
		w := server.Create()
		for i := 1; i <= writes; i++ {
			blob := testbed.Delta("[" + workload.NewAuthor(uint64(i)).Message("agent", 128<<10) + "]")
			w.Write(step(i), step(i-1), blob)
		}
		testbed.Eventually(t, "most blobs are folded", func() bool { return server.Metric("chatfold_module_blobs_total") >= writes*3/4 })
		if cost := w.Cost(func() { w.Messages() }); cost.Blobs > writes/4 || w.Get("/messages").Get("total").Int() != writes {
			t.Errorf("the first read loaded %d of %d blobs", cost.Blobs, writes)
		}
	})
}
