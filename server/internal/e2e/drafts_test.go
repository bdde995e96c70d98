package e2e

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/server/internal/drafts"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// viaAnotherNode returns a workflow as a reader on a second node sees it. SQLite sends no hints, so
// there it stays on the first.
func viaAnotherNode(t *testing.T, w testbed.Workflow, database string) testbed.Workflow {
	if store.IsPostgres(database) {
		w = w.Via(testbed.Start(t, database).Client)
	}
	return w.Reader()
}

func TestDraftsStreamAndSurviveAReload(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		reader := viaAnotherNode(t, w, database)
		viewer, released := reader.View(), reader.Subscribe(new(testbed.Copy), "server")
		wantJSON(t, "the first message", viewer.Last, `{"type":"run","run":null,"whole":true,"changes":[]}`)
		released.Next()

		run := w.StartRun("a")
		run.Send(testbed.Text("d", "Hé"))
		viewer.Shows("d", "Hé")
		const call = `{"draft":"d","part":1,"type":"tool_call","name":"grep","id":"c1","text":"{\"q"}`
		const running = `{"draft":"t","running":{"type":"tool","name":"ls","id":"c0"}}`
		woken := reader.Metric(`chatfold_wakeups_total{by="hint"}`) + reader.Metric(`chatfold_wakeups_total{by="write"}`)
		run.Send(`{"draft":"d","part":0,"text":"llo\u0000 \ud83d\ude00"}`)
		viewer.Shows("d", "Héllo\x00 😀")
		wantJSON(t, "a token", viewer.Last, `{"type":"run","changes":[{"draft":"d","part":0,"text":"llo\u0000 😀"}]}`)
		if now := reader.Metric(`chatfold_wakeups_total{by="hint"}`) + reader.Metric(`chatfold_wakeups_total{by="write"}`); now != woken {
			t.Error("a token woke the history")
		}
		run.Send(call, running)

		whole := `[{"draft":"d","part":0,"type":"text","text":"Héllo\u0000 😀"},` + call + "," + running + "]"
		wantJSON(t, "a reload", reader.View().Last, `{"type":"run","run":`+w.Get("/run").Get("run").Raw+`,"whole":true,"changes":`+whole+"}")
		wantJSON(t, "a poll", reader.Get("/run").Get("drafts").Raw, whole)

		w.Write("t1", "")
		if _, text, err := released.ReadMessage(); err != nil || !strings.HasPrefix(string(text), `{"type":"update"`) {
			t.Errorf("a socket that did not ask for runs got %s, %v", text, err)
		}
	})
}

func TestADraftGoesOnlyAfterItsMessageHasCome(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		viewer := viaAnotherNode(t, w, database).View()
		for turn := 1; turn <= 10; turn++ {
			run, id := w.StartRun(fmt.Sprint("r", turn)), fmt.Sprint("answer", turn)
			run.Send(testbed.Text(id, "text"))
			viewer.Shows(id, "text")
			w.Write(workload.ThreadTS(turn), workload.ThreadTS(turn-1), testbed.Delta(testbed.Entries(id)))
			if turn%2 == 0 {
				run.Send(testbed.Drop(id))
			}
			run.End("finished")
			viewer.Shows(id, "")
			if !strings.Contains(viewer.Copy.Messages(), id) {
				t.Fatalf("%s shows neither as a draft nor as a message", id)
			}
		}
	})
}

func TestRepeatsAreHarmlessAndGapsAreNoticed(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		run, viewer := w.StartRun("a"), viaAnotherNode(t, w, database).View()
		for _, c := range []struct {
			from, to      int
			text          string
			version, want string
		}{
			{0, 1, "a", "1", "a"}, {0, 1, "a", "1", "a"}, {1, 2, "b", "2", "ab"}, {1, 2, "b", "2", "ab"}, {0, 1, "a", "2", "ab"},
			{3, 4, "d", "2", "ab"}, {0, 5, "abcd", "5", "abcd"}, {2, 3, "c", "5", "abcd"}, {0, 6, "other", "6", "other"},
		} {
			wantJSON(t, fmt.Sprint(c), w.Drafts(run.Item(c.from, c.to, testbed.Text("d", c.text))).Get("0.version").Raw, c.version)
			wantJSON(t, fmt.Sprint(c), w.Get("/run").Get("drafts.0.text").Raw, `"`+c.want+`"`)
			viewer.Shows("d", c.want)
		}
	})
}

func TestALongRunKeepsAShortLog(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		run, viewer, want := w.StartRun("a"), w.View(), ""
		for i := range 30 {
			want += fmt.Sprint(i, " ")
			run.Send(testbed.Text("d", fmt.Sprint(i, " ")), testbed.Text("passing", strings.Repeat("x", 30_000)), testbed.Drop("passing"))
		}
		viewer.Shows("d", want)
		if size := queryNumber(t, database, "SELECT sum(length(changes)) FROM chatfold_drafts"); size > 70_000 {
			t.Errorf("the log of %d bytes of drafts takes %d", len(want), size)
		}

		run.Send(testbed.Text("d", strings.Repeat("y", 3*drafts.MaxText)))
		run.Send(testbed.Text("d", "z"))
		want += strings.Repeat("y", drafts.MaxText-len(want))
		viewer.Shows("d", want)
		if got := w.Get("/run").Get("drafts.0.text").Str; got != want {
			t.Errorf("past the limit the draft has %d bytes, want %d", len(got), len(want))
		}
	})
}

func TestASlowViewerGetsThePresentAndNoBacklog(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), testbed.Scratch).Create()
	uncompressed := func() *testbed.Viewer { // which fills the network's buffers at no cost
		socket, err := w.DialWith(websocket.DefaultDialer)
		testbed.Must(t, err)
		t.Cleanup(func() { _ = socket.Close() })
		return socket.View()
	}
	run, slow, quick := w.StartRun("a"), uncompressed(), uncompressed()
	const messages, size = 40, 1_000_000
	text := noise(size)
	for i := range messages {
		run.Send(testbed.Drop(fmt.Sprint(i-1)), testbed.Text(fmt.Sprint(i), text))
		quick.Shows(fmt.Sprint(i), text)
	}
	seen := 0
	slow.Until("it shows the last", func() bool {
		seen++
		return slow.Drafts[fmt.Sprint(messages-1)] == text
	})
	// What it gets beyond two messages was in the network's buffers.
	if seen > messages/2 || len(slow.Drafts) != 1 {
		t.Errorf("it took %d messages, and shows %d drafts", seen, len(slow.Drafts))
	}
}

func TestTransactionsDoNotGrowWithRunsOrWriters(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.Scratch)
		const writers, rounds = 40, 5
		runs, items := make([]*testbed.Run, writers), make([]string, writers)
		for i := range runs {
			runs[i] = server.Create().StartRun("a")
			runs[i].Version, items[i] = 1, runs[i].Item(0, 1, testbed.Text("d", "x"))
		}
		if cost := server.Cost(func() { server.Drafts(items...) }); cost.Queries > 3 && !testbed.OnCitus(t) {
			t.Errorf("one request for %d runs took %d statements", writers, cost.Queries)
		}
		started := time.Now()
		var all sync.WaitGroup
		for _, run := range runs {
			all.Go(func() {
				for range rounds {
					run.Send(testbed.Text("d", "x"))
				}
			})
		}
		all.Wait()
		// A slow machine allows more, but never more than 250 a second.
		if commits, allowed := server.Metric("chatfold_draft_commits_total"), 2+250*time.Since(started).Seconds(); commits > allowed {
			t.Errorf("%d requests took %.0f transactions, want at most %.0f", writers*rounds, commits, allowed)
		}
	})
}

func TestALockedRunHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	database := testbed.Postgres(t)
	server := testbed.Start(t, database)
	locked, free := server.Create().StartRun("a"), server.Create().StartRun("a")
	tx, err := testbed.SQL(t, database).Begin()
	testbed.Must(t, err)
	_, err = tx.Exec("DELETE FROM chatfold_workflows WHERE id = $1", locked.ID)
	testbed.Must(t, err)
	both := []string{locked.Item(0, 1, testbed.Text("d", "x")), free.Item(0, 1, testbed.Text("d", "x"))}
	wantJSON(t, "beside a long delete", server.Drafts(both...).Raw, `[{"version":0},{"version":1}]`)
	testbed.Must(t, tx.Rollback())
	wantJSON(t, "after it", server.Drafts(both...).Raw, `[{"version":1},{"version":1}]`)
}

// noise is text that hardly compresses.
func noise(size int) string {
	data := make([]byte, size*3/4)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return base64.StdEncoding.EncodeToString(data)
}
