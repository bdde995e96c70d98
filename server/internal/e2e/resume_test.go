package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// threeTurns is a chat of the checkpoints t1, t2 and t3, whose ids start with a prefix.
func threeTurns(server *testbed.Server, prefix string) testbed.Workflow {
	w := server.Create()
	w.Write("t1", "", testbed.Snapshot(testbed.Entries(prefix+"1")), testbed.Status("Execution"))
	w.Write("t2", "t1", testbed.Delta(testbed.Entries(prefix+"2")))
	w.Write("t3", "t2", testbed.Delta(testbed.Entries(prefix+"3")))
	return w
}

func inBothFoldModes(t *testing.T, test func(t *testing.T, database, mode string)) {
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		for _, mode := range []string{"client", "server"} {
			t.Run(mode, func(t *testing.T) { test(t, database, mode) })
		}
	})
}

func expectUpdate(t *testing.T, socket *testbed.Socket, w testbed.Workflow, keep, items int) testbed.Update {
	t.Helper()
	update := socket.Next()
	if update.Keep() != keep || len(update.Items()) != items {
		t.Fatalf("want keep %d and %d items, got %s", keep, items, update)
	}
	if got, want := socket.Copy.Messages(), w.Messages(); got != want {
		t.Fatalf("the client shows %s, and the server %s", got, want)
	}
	return update
}

func TestAClientGetsOnlyWhatItLacks(t *testing.T) {
	t.Parallel()
	inBothFoldModes(t, func(t *testing.T, database, mode string) {
		server := testbed.Start(t, database)
		w, held := threeTurns(server, "u").Reader(), new(testbed.Copy)
		writer := w.Via(server.Client)
		first := w.Subscribe(held, mode, "status")
		if item := expectUpdate(t, first, w, 0, 3).Items()[0]; item.Get("value").Exists() != (mode == "client") {
			t.Errorf("a %s fold got the item %s", mode, item)
		}
		_ = first.Close()

		var socket *testbed.Socket
		var update testbed.Update
		cost := server.Cost(func() { socket = w.Subscribe(held, mode, "status"); update = socket.Next() })
		if len(update) != 1 || len(update[0]) >= 1000 || update.Keep() != 3 || len(update.Items()) != 0 || cost.Blobs != 0 {
			t.Errorf("a reconnect loaded %d blobs and got %s", cost.Blobs, update)
		}

		writer.Write("t4", "t3", testbed.Delta(testbed.Entries("u4")))
		expectUpdate(t, socket, w, 3, 1)
		writer.Write("t5", "t2", testbed.Delta(testbed.Entries("u5")))
		if fork := expectUpdate(t, socket, w, 2, 1); fork.Get("alternatives").Raw != `{"t5":1}` {
			t.Errorf("after a fork: %s", fork)
		}
		writer.Write("t6", "t4")
		expectUpdate(t, socket, w, 2, 2)
	})
}

func TestAWrongCursorGivesOneResetAndNoLoop(t *testing.T) {
	t.Parallel()
	inBothFoldModes(t, func(t *testing.T, database, mode string) {
		server := testbed.Start(t, database)
		elsewhere := threeTurns(testbed.Start(t, testbed.SQLite(t)), "other")
		for name, spoil := range map[string]func(w testbed.Workflow, held *testbed.Copy){
			"count": func(_ testbed.Workflow, held *testbed.Copy) {
				held.Cursor = strings.Replace(held.Cursor, `"blob_count":3`, `"blob_count":2`, 1)
			},
			"digest": func(_ testbed.Workflow, held *testbed.Copy) {
				held.Cursor = strings.Replace(held.Cursor, `"digest":"`, `"digest":"0`, 1)
			},
			"malformed":        func(_ testbed.Workflow, held *testbed.Copy) { held.Cursor = `{"blob_count":"three"}` },
			"another database": func(_ testbed.Workflow, held *testbed.Copy) { elsewhere.Subscribe(held, mode).Next() },
		} {
			t.Log(name)
			w, held := threeTurns(server, "a"), new(testbed.Copy)
			w.Subscribe(held, mode).Next()
			spoil(w, held)
			socket := w.Subscribe(held, mode)
			expectUpdate(t, socket, w, 0, 3)
			w.Write("t4", "t3", testbed.Delta(testbed.Entries("a4")))
			expectUpdate(t, socket, w, 3, 1)
			expectUpdate(t, w.Subscribe(held, mode), w, 4, 0)
		}
	})
}

func TestSnapshotsThatAClientCannotFoldComeAsSteps(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	w.Write("t1", "", testbed.Delta(`[{"content":"same","hidden":1}]`))
	socket := w.Subscribe(new(testbed.Copy), "client")
	expectUpdate(t, socket, w, 0, 1)
	padded := func(size int) string {
		list := testbed.Entries(fmt.Sprint(size))
		return list + strings.Repeat(" ", size-len(list))
	}
	for i, test := range []struct {
		value  string
		isStep bool
	}{{`[{"content":"same","hidden":2}]`, true}, {padded(64 << 10), false}, {padded(64<<10 + 1), true}} {
		w.Write(fmt.Sprint("t", i+2), fmt.Sprint("t", i+1), testbed.Snapshot(test.value))
		if item := expectUpdate(t, socket, w, i+1, 1).Items()[0]; item.Get("entries").Exists() != test.isStep {
			t.Errorf("snapshot %d came as %s", i, item)
		}
	}
}

func TestNothingHiddenReachesAReader(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t), func(c *node.Config) { c.HideCategory = []string{"ours"} })
	values := []string{
		`"SECRET"`, `{"content":"SECRET"}`,
		`["SECRET", ["SECRET"], {"message_id":1,"priv\u0061te":"SECRET","private":"SECRET","content":"SECRET","content":"shown"}]`,
		`[{"additional_context":[{"category":"orbit_context","content":"SECRET"}],"additional_context":[],"content":"shown"}]`,
		`[{"message_id":2,"additional\u005fcontext":[{"category":"file","c\u0061tegory":"\u006furs","content":"SECRET"}],"content":"shown"}]`,
		`[{"message_id":3,"additional_context":{"category":"dashboard_context","content":"SECRET"},"content":"shown"}]`,
	}
	writer := server.Create()
	w := writer.Reader()
	var seen []string
	sockets := []*testbed.Socket{w.Subscribe(new(testbed.Copy), "client", "status"), w.Subscribe(new(testbed.Copy), "server", "status")}
	look := func() {
		for _, socket := range sockets {
			seen = append(seen, socket.Next()...)
		}
		seen = append(seen, w.Get("").Body, w.Get("/messages").Body, server.Expect(200, "GET", "?include=messages", "").Body)
	}
	look()
	writer.Write("t00", "", workload.NewBlob("conversation_history", "1", "compaction", `"SECRET"`))
	look()
	last := ""
	for i, value := range slices.Concat(values, values) { // each a fork, so that each is also a branch
		blob := testbed.Delta(value)
		if i >= len(values) {
			blob = testbed.Snapshot(value)
		}
		last = fmt.Sprintf("t%02d", i+1)
		writer.Write(last, "t00", blob)
		look()
	}
	branches := w.Get("/branches?thread_ts=" + last).Body
	if strings.Count(branches, "shown") != 7 {
		t.Errorf("branches = %s", branches)
	}
	for _, text := range append(seen, branches) {
		if strings.Contains(text, "SECRET") {
			t.Errorf("a reader got %s", text)
		}
	}
}
