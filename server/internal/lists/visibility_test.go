package lists_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/lists"
	"github.com/chatfold/chatfold/server/internal/metrics"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/visibility"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// writeState stores a checkpoint with these fields in its header, and with three channels.
func writeState(w testbed.Workflow, threadTS, parentTS, fields string) {
	w.T.Helper()
	write := workload.NewWrite(threadTS, parentTS, said("user", threadTS), testbed.Status("busy"),
		workload.NewBlob("plan", "1", fold.Snapshot, `"p"`), workload.NewBlob("todos", "1", fold.Snapshot, `"t"`))
	write.Checkpoint = gjson.Parse(`{"v":4,` + fields + "}").Value().(map[string]any)
	w.Post(http.StatusCreated, write.String())
}

// wantStatus checks every way by which ann, and a reader of her only workflow, get its status.
func wantStatus(t *testing.T, w testbed.Workflow, status string) {
	t.Helper()
	ann := w.With(w.OwnerToken("ann"))
	want(t, "the list", list(ann, "").Get("0.status"), status)
	want(t, "the list's socket", openSidebar(t, ann, "").next().Get("rows.0.status"), status)
	for _, reader := range []testbed.Workflow{w.Reader(), w.Via(ann)} {
		for _, route := range []string{"", "/attempts", "/attempts?leaf=t1"} {
			want(t, "GET /:id"+route, reader.Get(route).Get("status"), status)
		}
	}
	want(t, "the service's row", w.Get("").Get("status"), `"busy"`)
	want(t, "the service's brief row", list(w.Client, "?brief=true&owner=ann").Get("0.status"), `"busy"`)
}

func TestReadersOfASaversThreadGetOnlyTheChannelsThatItNames(t *testing.T) {
	t.Parallel()
	large := `"` + strings.Repeat("x", 300<<10) + `"`
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		usual := testbed.Start(t, database, testbed.Scratch)
		strict := testbed.Start(t, database, func(c *node.Config) { c.ReaderChannel = []string{"plan"} })
		w := usual.CreateWith(`{"owner":"ann"}`)
		parent := ""
		for i, each := range []struct{ fields, values string }{
			{`"chatfold":{"key":"k"}`, `{}`},
			{`"chatfold":{"reader_channels":["todos","status"]}`, `{"status":"busy","todos":"t"}`},
			{`"chatfold_py":{}`, `{}`},
			{`"chatfold_py":{"reader_channels":["status"]}`, `{"status":"busy"}`},
			{`"chatfold_turn":{"reader_channels":["plan",7]}`, `{"plan":"p"}`},
			{`"chatfold":{"reader_channels":"status"}`, `{}`},
			{`"chatfold":{"inline":` + large + `,"reader_channels":["todos"]}`, `{"todos":"t"}`},
		} {
			threadTS := fmt.Sprint("t", i+1)
			writeState(w, threadTS, parent, each.fields)
			parent = threadTS
			for _, server := range []*testbed.Server{usual, strict} {
				w := w.Via(server.Client)
				socket := w.Reader().Subscribe(new(testbed.Copy), "server", "status", "plan", "todos", "messages")
				want(t, threadTS, socket.Next().Get("channel_values"), each.values)
				wantStatus(t, w, gjson.Get(each.values, "[status,!null].0").Raw)
				testbed.Exec(t, database, "DELETE FROM chatfold_summaries") // the second is made from the chat
			}
			w.Get("") // so that the next write advances a summary
		}
		want(t, "the service's socket", w.Subscribe(new(testbed.Copy), "server", "plan").Next().Get("channel_values"), `{"plan":"p"}`)
	})
}

func TestASubscriptionFollowsWhatTheLatestCheckpointNames(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	socket := w.Reader().Subscribe(new(testbed.Copy), "server", "status", "todos")
	want(t, "while it is empty", socket.Next().Get("channel_values"), `{}`)
	writeState(w, "t1", "", `"chatfold":{"reader_channels":["todos"]}`)
	want(t, "once named", socket.Next().Get("channel_values"), `{"todos":"t"}`)
	writeState(w, "t2", "t1", `"chatfold":{}`)
	want(t, "no longer named", socket.Next().Get("channel_values"), `{}`)
}

func TestAnotherWritersWorkflowGoesByTheServersChannels(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).CreateWith(`{"owner":"ann"}`)
	early := w.Reader().Subscribe(new(testbed.Copy), "server", "todos")
	early.Next()
	writeState(w, "t1", "", `"chatfold":"no object","reader_channels":["todos"]`)
	early.Closed(4400)
	want(t, "values", w.Reader().Subscribe(new(testbed.Copy), "server", "status", "plan").Next().Get("channel_values"), `{"plan":"p","status":"busy"}`)
	wantStatus(t, w, `"busy"`)
}

func TestASummaryFromBeforeTheRuleShowsNoStatusUntilItIsMadeAgain(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	w := testbed.Start(t, database).CreateWith(`{"owner":"ann"}`)
	writeState(w, "t1", "", `"chatfold":{"key":"k"}`)
	testbed.Exec(t, database, `REPLACE INTO chatfold_summaries
		(workflow_id, revision, rules, unforked, latest, first_words, searchable_words, preview, status, last_message)
		SELECT workflow_id, revision, rules + 1, unforked, latest, first_words, searchable_words, preview, status, last_message
		FROM chatfold_summaries`)
	// A list that cannot wait for the new summary shows this one.
	stored, err := store.Open(t.Context(), store.Options{Database: database, Connections: 2, Metrics: metrics.New(), Feed: feed.New()})
	testbed.Must(t, err)
	defer stored.Close()
	rows, err := stored.Rows(t.Context(), store.Filter{}, store.Page{Limit: 1}, store.Brief)
	testbed.Must(t, err)
	want(t, "the old summary", gjson.Get(lists.Brief(rows[0], visibility.Viewer{ServerChannels: []string{"status"}}), "status"), "null")
	wantStatus(t, w, "null")
}
