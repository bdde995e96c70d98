package released

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestAReleasedDatabaseAnswersAsItDid(t *testing.T) {
	onReleasedDatabases(t, func(t *testing.T, database string, recorded answers) {
		for range 2 { // the first start migrates
			server := testbed.Start(t, database)
			wantReply(t, "the list", server.Expect(http.StatusOK, http.MethodGet, "", "").Body, recorded.List)
			for _, workflow := range recorded.Workflows {
				w := testbed.Workflow{Client: server.Client, ID: workflow.ID}
				for route, want := range workflow.Replies {
					wantReply(t, w.Path(route), w.Get(route).Body, want)
				}
			}
			server.Stop()
		}
	})
}

func TestReleasedChatsGetTitlesAndAreFoldedOnlyOnceForLists(t *testing.T) {
	onReleasedDatabases(t, func(t *testing.T, database string, recorded answers) {
		titles := func(server *testbed.Server) {
			want := `[null,"hello ✓","whole 0","Größe of 東京?"]`
			if recorded.Format != "format1" {
				want = `["Invoices",` + want[1:]
			}
			if got := server.Expect(http.StatusOK, http.MethodGet, "", "").Get("#.title").Raw; got != want {
				t.Errorf("the titles are %s, want %s", got, want)
			}
		}
		titles(testbed.Start(t, database))
		later := testbed.Start(t, database)
		if cost := later.Cost(func() { titles(later) }); cost.Blobs > 0 {
			t.Errorf("a later list cost %+v", cost)
		}
	})
}

func TestReleasedCursorsStillResume(t *testing.T) {
	onReleasedDatabases(t, func(t *testing.T, database string, recorded answers) {
		server := testbed.Start(t, database)
		for _, workflow := range recorded.Workflows {
			reader := testbed.Workflow{Client: server.Client, ID: workflow.ID}.Reader()
			socket := reader.Dial()
			socket.Send(string(reader.Subscription(&testbed.Copy{Cursor: string(workflow.Cursor)}, "server")))
			_, text, err := socket.ReadMessage()
			testbed.Must(t, err)
			update := gjson.ParseBytes(text)
			if !update.Get("keep").Exists() || int(update.Get("keep").Int()) != workflow.Steps || update.Get("items.#").Int() != 0 {
				t.Errorf("workflow %d, held as %d steps, got %s", workflow.ID, workflow.Steps, text)
			}
		}
	})
}

func TestAReleasedDatabaseCanBeWrittenTo(t *testing.T) {
	onReleasedDatabases(t, func(t *testing.T, database string, recorded answers) {
		server := testbed.Start(t, database)
		for _, workflow := range recorded.Workflows {
			w := testbed.Workflow{Client: server.Client, ID: workflow.ID}
			before := gjson.Get(workflow.Replies["/messages"], "total").Int()
			latest := w.Get("/checkpoints?checkpoint_ns=").Get("0.thread_ts").Str
			w.Write("z1", latest, testbed.Delta(testbed.Entries("u-new")))
			w.Write("z2", "z1", testbed.Snapshot(testbed.Entries("u-new", "a-new")), testbed.Status("done"))
			w.Expect(http.StatusOK, http.MethodPost, w.Path("/checkpoint_writes_batch"),
				`{"thread_ts":"z2","checkpoint_writes":[{"task":"t","idx":0,"channel":"c","write_type":"json","data":"1"}]}`)

			if got := w.Get("/messages").Get("total").Int(); got != before+2 {
				t.Errorf("workflow %d has %d messages, want %d", w.ID, got, before+2)
			}
			if got := w.Get("").Get("[status,last_message.message_id]").Raw; got != `["done","a-new"]` {
				t.Errorf("workflow %d ends in %s", w.ID, got)
			}
			if got := w.Get("/checkpoints").Get("0.checkpoint_writes.#").Int(); got != 1 {
				t.Errorf("workflow %d has %d new pending writes, want 1", w.ID, got)
			}
			if latest != "" {
				wantReply(t, "the old chain", w.Get("/messages?thread_ts="+latest).Body, workflow.Replies["/messages?thread_ts="+latest])
			}
		}
		if id := server.Create().ID; id <= recorded.Deleted {
			t.Errorf("a new workflow got the id %d, and %d is that of a deleted one", id, recorded.Deleted)
		}
		server.Expect(http.StatusOK, http.MethodPost, "", `{"key":"forks"}`)
		server.Expect(http.StatusNoContent, http.MethodDelete, "/1", "")
		server.Expect(http.StatusNotFound, http.MethodGet, "/1/messages", "")
	})
}

// importReleased imports a released file, and compares the copy with the workflow that it was exported from.
func importReleased(t *testing.T, format, file string, workflow int) testbed.Workflow {
	server := testbed.Start(t, testbed.SQLite(t))
	id, err := strconv.ParseInt(chatfold(t, "import", fixtures+format+"/"+file, "--url", server.URL, "--token", server.Token), 10, 64)
	testbed.Must(t, err)
	w := testbed.Workflow{Client: server.Client, ID: id}
	ofRows := regexp.MustCompile(`"id":\d+,|"epoch":\d+,|,"epoch":\d+`)
	for route, want := range answersFrom(t, format, "sqlite").Workflows[workflow].Replies {
		if route != "" && route != "/run" { // a released file holds no run, no epoch and no row's id, and format 1 no key or times
			wantReply(t, route, ofRows.ReplaceAllString(w.Get(route).Body, ""), ofRows.ReplaceAllString(want, ""))
		}
	}
	return w
}

func TestAReleasedWorkflowFileImportsWhole(t *testing.T) {
	for _, format := range formats {
		w := importReleased(t, format, "forks.jsonl", 0)
		w.Write("not-written-yet", "w00000008")
		if got := w.Get("/checkpoints/by_thread_ts?thread_ts=not-written-yet").Get("checkpoint_writes.#").Int(); got != 3 {
			t.Errorf("%s: %d pending writes waited for their checkpoint, want 3", format, got)
		}
	}
	const want = `["ann","Invoices",{"team":7}]`
	if got := importReleased(t, "format2", "owned.jsonl", 4).Get("").Get("[owner,title,metadata]").Raw; got != want {
		t.Errorf("the copy has %s, want %s", got, want)
	}
}

func TestTextIsRedactedFromAReleasedDatabase(t *testing.T) {
	onReleasedDatabases(t, func(t *testing.T, database string, recorded answers) {
		server := testbed.Start(t, database)
		hide := strings.NewReplacer("second try", "[redacted]", "answer 3", "[redacted]")
		for _, workflow := range recorded.Workflows {
			w := testbed.Workflow{Client: server.Client, ID: workflow.ID}
			w.Redact("second try")
			w.Redact("answer 3")
			wantReply(t, w.Path("/messages"), w.Get("/messages").Body, hide.Replace(workflow.Replies["/messages"]))
		}
	})
}
