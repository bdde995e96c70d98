package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

// wantSameAfterExport sends a workflow's export to a new one, as the import command does.
func wantSameAfterExport(t *testing.T, original testbed.Workflow, server *testbed.Server) testbed.Workflow {
	t.Helper()
	file, imported := testbed.WithoutDescription(original.Get("/export").Body), server.Create()
	for line := range strings.Lines(file) {
		if gjson.Get(line, "checkpoint_writes").Exists() {
			imported.Expect(http.StatusOK, http.MethodPost, imported.Path("/checkpoint_writes_batch"), line)
		} else {
			imported.Post(http.StatusCreated, line)
		}
	}
	const list = "/checkpoints?per_page=100"
	wantJSON(t, list, pinned(t, "checkpoints", imported.Get(list).Body), pinned(t, "checkpoints", original.Get(list).Body))
	routes := []string{"/messages", "/trace"}
	for _, threadTS := range original.Get(list).Get("#.thread_ts").Array() {
		routes = append(routes, "/messages?thread_ts="+url.QueryEscape(threadTS.Str))
	}
	for _, route := range routes {
		wantJSON(t, route, imported.Get(route).Body, original.Get(route).Body)
	}
	if again := imported.Get("/export").Body; testbed.WithoutDescription(again) != file {
		t.Errorf("the export of the import differs:\n got %s\nwant %s", again, file)
	}
	return imported
}

func TestEveryRecordedCaseSurvivesExportAndImport(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		from, to := testbed.Start(t, database, testbed.Scratch), testbed.Start(t, testbed.SQLite(t), testbed.Scratch)
		for _, c := range recordedCases(t) {
			t.Run(c.name, func(t *testing.T) {
				from.T, to.T = t, t
				w := from.Create()
				for _, step := range c.Steps {
					if step.Get == "" {
						step.send(w)
					}
				}
				wantSameAfterExport(t, w, to)
			})
		}
	})
}

func TestExportKeepsWholeStatesAndEarlyPendingWrites(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t))
	w := server.Create()
	w.Post(http.StatusCreated, checkpointBody("t1", "", `"checkpoint":{"channel_values":{"a":[1]}}`, "\"metadata\":{\r\n\"a\":\n\"\\n\"}"))
	w.Post(http.StatusCreated, checkpointBody("t2", "t1", wholeState(`{"a":[1,2],"ui_chat_log":`+testbed.Entries("u1")+"}")))
	w.Post(http.StatusCreated, checkpointBody("t3", "t2", wholeState(`{}`)))
	w.Post(http.StatusCreated, checkpointBody("t3b", "t2", `"checkpoint":{"channel_values":null}`)) // every channel is live
	early := []string{pendingWrite("z", 3, `"\u0000"`), pendingWrite("a", -1, `"b"`)}
	postPending(w, http.StatusOK, "t4", early...)

	imported := wantSameAfterExport(t, w, server)
	imported.Write("t4", "t3")
	wantJSON(t, "pending writes", imported.Get("/checkpoints").Get("0.checkpoint_writes.#.{task,idx,channel,write_type,data}").Raw, rawjson.List(early))
}

func TestAWriteThatGrewOnTheServerExportsAsLinesThatFit(t *testing.T) {
	t.Parallel()
	const limit = 8 << 10
	server := testbed.Start(t, testbed.SQLite(t), func(c *node.Config) { c.MaxBody = limit })
	w := server.Create()
	compressed := func(checkpoint string) string { return `"checkpoint":{},"compressed_checkpoint":` + packed(checkpoint) }
	// Each channel becomes a blob, which compresses apart from the others.
	w.Post(http.StatusCreated, checkpointBody("t1", "", compressed(`{"channel_values":{`+numbered(10, `"c%d":"`+noise(3000)+`"`)+"}}")))
	w.Post(http.StatusCreated, checkpointBody("t2", "t1", compressed(`{"padding":"`+strings.Repeat("a", 10*limit)+`"}`),
		`"metadata":{"note":"`+noise(4000)+`"}`, blobsField(testbed.Delta(testbed.Entries(noise(1000))))))
	wantSameAfterExport(t, w, server)
}
