package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// importedCopy sends each line of a workflow's export to a new one, as a program of its own would.
func importedCopy(original testbed.Workflow, server *testbed.Server) testbed.Workflow {
	original.T.Helper()
	imported := server.Create()
	sendLines(imported, original.Get("/export").Body)
	return imported
}

func sendLines(to testbed.Workflow, file string) {
	to.T.Helper()
	for line := range strings.Lines(file) {
		if gjson.Get(line, "checkpoint_writes").Exists() {
			to.Expect(http.StatusOK, http.MethodPost, to.Path("/checkpoint_writes_batch"), line)
		} else if gjson.Get(line, "thread_ts").Exists() {
			to.Post(http.StatusCreated, line)
		}
		if gjson.Get(line, "past_runs").Exists() || gjson.Get(line, "latest_run").Exists() {
			to.Expect(http.StatusOK, http.MethodPost, to.Path("/records"), line)
		}
	}
}

func wantSameAfterExport(t *testing.T, original testbed.Workflow, server *testbed.Server) testbed.Workflow {
	t.Helper()
	file, imported := testbed.WithoutDescription(original.Get("/export").Body), importedCopy(original, server)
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

func TestAnExportGrowsAsTheStoredSizeDoes(t *testing.T) {
	t.Parallel()
	const steps = 120
	pending := func(w testbed.Workflow, step int, data string) {
		postPending(w, http.StatusOK, workload.ThreadTS(step), pendingWrite("task", 0, data))
	}
	snapshot := func(w testbed.Workflow, step int, value string) {
		w.Write(workload.ThreadTS(step), workload.ThreadTS(step-1), snapshotOf("messages", value), snapshotOf("copy", " "+value+"\n"))
	}
	for name, write := range map[string]func(w testbed.Workflow, step int, list string){
		"snapshots":  snapshot,
		"one string": func(w testbed.Workflow, step int, list string) { snapshot(w, step, rawjson.Quote(list)) },
		"pending JSON": func(w testbed.Workflow, step int, list string) {
			pending(w, step, strings.ReplaceAll(rawjson.Quote(list), "é", `\u00e9`))
		},
		"pending text": func(w testbed.Workflow, step int, list string) { pending(w, step, rawjson.Quote("Text: "+list)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			database, copies := testbed.SQLite(t), testbed.SQLite(t)
			server, author := testbed.Start(t, database, testbed.Scratch, testbed.CacheOff), workload.NewAuthor(1)
			w, list := server.Create(), []string{`"é"`}
			for step := 1; step <= steps; step++ {
				list = append(list, author.Message("user", 1500))
				list[1+step/3] = author.Message("agent", 1500)
				write(w, step, rawjson.List(list))
			}
			var file string
			cost := server.Cost(func() { file = w.Get("/export").Body })
			imported := testbed.Start(t, copies, testbed.Scratch).Create()
			sendLines(imported, file)

			stored := storedText(t, database)
			t.Logf("stored %d bytes, loaded %d, exported %d; the copy stores %d", stored, cost.BlobBytes, len(file), storedText(t, copies))
			if len(file) > 2*stored || cost.BlobBytes > stored || storedText(t, copies) > stored*21/20 {
				t.Error("that is too much")
			}
			if !slices.Equal(imported.ExportedTexts(), w.ExportedTexts()) {
				t.Error("the copy has other texts")
			}
		})
	}
}

func TestAPatchNeverGivesOtherTextOrUndoesARedaction(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.Scratch)
		w, log := server.Create(), said("u1", photo(1, 3000)+" "+secret)
		w.Write("t1", "", testbed.Snapshot(log))
		w.Write("t2", "t1", testbed.Snapshot(log))
		postPending(w, http.StatusOK, "t2", pendingWrite("a", -1, rawjson.Quote(log)))
		file := w.Get("/export").Body
		second := slices.Collect(strings.Lines(file))[1]
		wantJSON(t, "without its source", server.Create().Post(http.StatusConflict, second).Get("code").Raw, `"no_base"`)

		inFormat1 := server.Create()
		inFormat1.Write("t1", "", testbed.Snapshot(log))
		inFormat1.Unshare(database)
		sendLines(inFormat1, file)
		if !slices.Equal(inFormat1.Via(testbed.Start(t, database).Client).ExportedTexts(), w.ExportedTexts()) {
			t.Error("a copy that began in format 1 has other texts")
		}

		redacted := importedCopy(w, server)
		redacted.Redact(secret)
		before := redacted.ExportedTexts()
		sendLines(redacted, file)
		redacted.Post(http.StatusConflict, strings.Replace(second, `"t2"`, `"t3"`, 1))
		if !slices.Equal(redacted.ExportedTexts(), before) {
			t.Error("importing again changed a redacted copy")
		}
	})
}

func TestACopyHasTheRunsOfItsOriginal(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.Scratch, func(c *node.Config) { c.MaxBody = 2 << 10 })
		start := func(w testbed.Workflow, status int, id, more string) string {
			return w.Expect(status, http.MethodPost, w.Path("/runs"), fmt.Sprintf(`{"id":%q,"holder":"other"%s}`, id, more)).Get("state").Str
		}
		w := server.Create()
		w.Write("t1", "", testbed.Delta(testbed.Entries("u1")))
		const past = 60 // more than a line holds
		for i := range past {
			w.StartRun(fmt.Sprint("past", i)).End("stopped", `"thread_ts":"t1"`)
		}
		run := w.StartRun("asking")
		run.Send(testbed.Text("d1", "half a sentence"))
		midway := w.Get("/export").Body
		early := importedCopy(w, server)
		wantJSON(t, "a run under way", early.Get("/run").Body, strings.Replace(w.Get("/run").Body, "running", "lost", 1))
		viewer := early.View()
		viewer.Shows("d1", "half a sentence")

		run.End("waiting", `"thread_ts":"t1"`, `"error":"e"`, "\"interrupts\":[{\"id\":\"i\",\"value\":{\n\"n\":9007199254740993}}]")
		waiting := w.Get("/export").Body
		sendLines(early, waiting)
		viewer.Sees("waiting")
		_ = viewer.Close()
		for _, imported := range []testbed.Workflow{importedCopy(w, server), early} {
			sendLines(imported, midway)
			wantJSON(t, "a waiting run", imported.Get("/run").Body, strings.ReplaceAll(w.Get("/run").Body, "\n", " "))
			for i := range past {
				if state := start(imported, http.StatusOK, fmt.Sprint("past", i), ""); state != "stopped" {
					t.Errorf("a past run is %s", state)
				}
			}
		}

		wentOn := importedCopy(w, server)
		start(wentOn, http.StatusCreated, "answer", `,"after":"asking"`)
		w.StartRun("later").End("finished")
		for _, imported := range []testbed.Workflow{early, wentOn} {
			sendLines(imported, w.Get("/export").Body)
			sendLines(imported, waiting)
		}
		wantJSON(t, "a copy that was behind", early.Get("/run").Body, w.Get("/run").Body)
		wantJSON(t, "a copy that went on", wentOn.Get("/run").Get("run.[id,state]").Raw, `["answer","running"]`)
	})
}
