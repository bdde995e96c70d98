package lists_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

func list(c *testbed.Client, query string) testbed.Reply {
	c.T.Helper()
	return c.Expect(http.StatusOK, http.MethodGet, query, "")
}

func want(t testing.TB, what string, got gjson.Result, want string) {
	t.Helper()
	if rawjson.Canonical(cmp.Or(got.Raw, "null")) != rawjson.Canonical(want) {
		t.Errorf("%s:\n got %.1000s\nwant %.1000s", what, got.Raw, want)
	}
}

func said(kind, text string) workload.Blob {
	return testbed.Delta(fmt.Sprintf(`[{"message_type":%q,"content":%s}]`, kind, rawjson.Quote(text)))
}

func inBackground(config *node.Config) { config.SummarizeOnDemand = false }

// randomWriter mostly extends its chat, and otherwise does whatever could leave a summary wrong.
type randomWriter struct {
	*rand.Rand
	testbed.Workflow
	parents map[string]string
	names   []string
	latest  string
}

func (w *randomWriter) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

func (w *randomWriter) blob(channel, value string) string {
	action := []fold.Action{fold.Delta, fold.Delta, fold.Delta, fold.Snapshot}[w.IntN(4)]
	blob := workload.NewBlob(channel, w.pick("1", "2"), action, value)
	return gjson.Get(workload.NewWrite("t", "", blob).String(), "channel_blobs.0").Raw
}

func (w *randomWriter) entries() string {
	if w.IntN(30) == 0 {
		return "null"
	}
	var entries []string
	for range w.IntN(3) {
		entries = append(entries, fmt.Sprintf(`{"message_id":%d,"message_type":%q,"content":%q,"secret":1%s}`, w.IntN(8),
			w.pick("user", "agent"), w.pick("", "a", "b", "c"), w.pick("", "", "", "", "", `,"chatfold":{"edit":true}`)))
	}
	return rawjson.List(append(entries, strings.Fields(w.pick("", "", "7"))...))
}

func (w *randomWriter) write(step int) {
	name, parent, namespace := fmt.Sprintf("t%03d", 2*step), w.latest, ""
	switch kind := w.IntN(24); {
	case kind < 2 && step > 0: // a fork
		parent = w.pick(w.names...)
	case kind == 2 && step > 0: // sent again
		name = w.pick(w.names...)
		parent = w.parents[name]
	case kind == 3: // a child that sorts below its parent
		name = fmt.Sprintf("s%03d", step)
	case kind == 4 && step > 0: // a child that comes before its parent
		name, parent = fmt.Sprintf("e%03d", step), fmt.Sprintf("t%03d", 2*step+2)
	case kind < 7:
		name, parent, namespace = fmt.Sprintf("n%03d", step), w.pick("", w.latest), "inner"
	}
	var blobs []string
	for range []int{0, 1, 1, 1, 2}[w.IntN(5)] {
		blobs = append(blobs, w.blob(fold.ChatChannel, w.entries()))
	}
	for range []int{0, 0, 0, 1, 1, 2}[w.IntN(6)] {
		blobs = append(blobs, w.blob(fold.StatusChannel, w.pick(`"a"`, `"b"`, `"c"`, "null", "[1]")))
	}
	w.Post(http.StatusCreated, fmt.Sprintf(
		`{"thread_ts":%q,"parent_ts":%q,"checkpoint_ns":%q,"current_thread":%d,"metadata":{},"checkpoint":{"v":1},"channel_keys":%s,"channel_blobs":%s}`,
		name, parent, namespace, step/9, w.pick("null", "null", `["status"]`, `["status"]`, `["ui_chat_log"]`), rawjson.List(blobs)))
	if name[0] >= 's' {
		w.names, w.parents[name], w.latest = append(w.names, name), parent, max(w.latest, name)
	} else if step == 0 {
		w.write(step)
	}
}

func TestARowAlwaysAgreesWithTheFoldedChat(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.Scratch)
		var checks, withoutFolding int
		for _, seed := range []uint64{0, 1, 2, 3, 4, 5, 6, 7, 55, 120} { // the last two add a status to an older current_thread
			w := &randomWriter{Rand: rand.New(rand.NewPCG(seed, 0)), Workflow: server.Create(), parents: map[string]string{}}
			for step := 0; step < 25 && !t.Failed(); step++ {
				w.write(step)
				if w.IntN(8) == 0 {
					w.Describe(`{"owner":"ann"}`)
				}
				if w.IntN(5) == 0 {
					continue // so that some writes meet a summary that is behind
				}
				checks++
				withoutFolding += currentSummaries(t, database, w.ID)
				row, messages := list(server.Client, "?per_page=1").Get("0"), w.Get("/messages").Get("messages")
				at := fmt.Sprintf("seed %d, step %d: ", seed, step)
				want(t, at+"last_message", row.Get("last_message"), cmp.Or(messages.Get("@reverse.0").Raw, "null"))
				want(t, at+"title", row.Get("title"), cmp.Or(messages.Get(`#(message_type=="user")#|#(content!="").content`).Raw, "null"))
				want(t, at+"status", row.Get("status"), cmp.Or(w.Get("/checkpoints?per_page=1&checkpoint_ns=&channels=status").Get("0.checkpoint.channel_values.status").Raw, "null"))
			}
		}
		if !t.Failed() && (withoutFolding < checks/5 || withoutFolding > checks*4/5) {
			t.Errorf("%d of %d summaries came from the write itself, so one of the two ways was hardly tried", withoutFolding, checks)
		}
	})
}

func currentSummaries(t *testing.T, database string, id int64) (count int) {
	db := testbed.SQL(t, database)
	defer db.Close()
	testbed.Must(t, db.QueryRow(`SELECT count(*) FROM chatfold_workflows w
		JOIN chatfold_summaries s ON s.workflow_id = w.id AND s.revision = w.revision AND NOT last_hidden WHERE w.id = $1`, id).Scan(&count))
	return count
}

func TestAListLoadsNoBlob(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		writer, reader := testbed.Start(t, database, testbed.Scratch, inBackground), testbed.Start(t, database)
		plain, forked, upgraded := writer.Create(), writer.Create(), writer.Create()
		for _, w := range []testbed.Workflow{upgraded, forked, plain} {
			w.Write("t1", "", testbed.Snapshot(testbed.Entries("u1", "a1")), testbed.Status("running"))
			w.Write("t2", "t1", testbed.Delta(testbed.Entries("u2")))
		}
		if loaded := writer.Metric("chatfold_blobs_loaded_total"); loaded > 0 {
			t.Errorf("plain writes loaded %v blobs", loaded)
		}
		for _, w := range []testbed.Workflow{upgraded, forked, plain} {
			w.Describe(`{"owner":"ann"}`) // only now, as a node that has just started indexes owners' chats, which loads them
		}
		forked.Write("t3", "t1", testbed.Delta(testbed.Entries("u3")))
		testbed.Eventually(t, "the fork is summarized", func() bool { return currentSummaries(t, database, forked.ID) == 1 })
		writer.Stop()
		testbed.Exec(t, database, "DELETE FROM chatfold_summaries WHERE workflow_id = $1", upgraded.ID)
		testbed.Start(t, database, inBackground)
		testbed.Eventually(t, "a start has summarized the rest", func() bool { return currentSummaries(t, database, upgraded.ID) == 1 })

		owner := reader.With(reader.OwnerToken("ann"))
		whole := reader.Cost(func() {
			want(t, "rows", list(reader.Client, "").Get("#.[status,last_message.message_id,last_message.alternative_count]"),
				`[["running","u3",1],["running","u2",0],["running","u2",0]]`)
		})
		brief := reader.Cost(func() {
			want(t, "previews", list(owner, "").Get("#.preview"), `["text of u3","text of u2","text of u2"]`)
		})
		if whole != (testbed.Cost{Queries: 2}) || brief != (testbed.Cost{Queries: 1}) {
			t.Errorf("the service token's page cost %+v, and an owner's %+v", whole, brief)
		}
	})
}

func TestAChatThatBeginsWithAFileIsTitledByItsName(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	server := testbed.Start(t, database)
	server.CreateWith(`{"owner":"ann"}`).Write("t1", "", testbed.Delta(
		`[{"message_type":"user","content":"[file]","chatfold":{"parts":[{"type":"attachment","name":"lease.pdf"}]}}]`))
	ann := server.With(server.OwnerToken("ann"))
	want(t, "from the write", list(ann, "").Get("#.[title,preview]"), `[["lease.pdf","lease.pdf"]]`)

	const rulesOfFormat2 int64 = -799822721170397458 // under the standard view
	testbed.Exec(t, database, "UPDATE chatfold_summaries SET rules = $1, first_words = $2, searchable_words = $2, preview = $2", rulesOfFormat2, "[file]")
	want(t, "made again", list(ann, "?search=lease").Get("#.[title,preview]"), `[["lease.pdf","lease.pdf"]]`)
}

func TestADeltaAfterASnapshotNeedsNoFold(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t))
	w := server.Create()
	w.Write("t1", "", testbed.Delta(testbed.Entries("u1")))
	w.Write("t2", "t1", testbed.Snapshot(testbed.Entries("u1", "a1")))
	w.Write("t3", "t2", testbed.Delta(testbed.Entries("u2")))
	if cost := server.Cost(func() { want(t, "last", w.Get("").Get("last_message.message_id"), `"u2"`) }); cost.Blobs > 0 {
		t.Errorf("it cost %+v", cost)
	}
}

func TestALargeLastMessageIsWholeForTheServiceAndAPreviewForAnOwner(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	server := testbed.Start(t, database, testbed.Scratch)
	large := strings.Repeat("東京 \"x\" ", 30_000)
	for range 25 {
		w := server.CreateWith(fmt.Sprintf(`{"owner":"ann","goal":%q,"metadata":{"m":%[1]q}}`, large[:22_000]))
		w.Write("t1", "", said("user", large[:11_000]))
		w.Write("t2", "t1", said("tool", large))
	}
	owner := server.With(server.OwnerToken("ann"))
	var page testbed.Reply
	if cost := server.Cost(func() { page = list(owner, "") }); cost.Blobs > 0 || len(page.Body) >= 10_000 || page.Get("#").Int() != 20 {
		t.Errorf("a page of %d rows weighs %d bytes and cost %+v", page.Get("#").Int(), len(page.Body), cost)
	}
	if got := list(server.Client, "?per_page=1").Get("0.last_message.content").Str; got != large {
		t.Errorf("the service token got %d of %d bytes", len(got), len(large))
	}
	var stored int
	testbed.Must(t, testbed.SQL(t, database).QueryRow("SELECT max(length(last_message)) FROM chatfold_summaries").Scan(&stored))
	if stored > 64<<10 {
		t.Errorf("a summary holds %d bytes", stored)
	}
}

func TestARedactionReachesARowAtOnce(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database)
		made, given := server.Create(), server.CreateWith(`{"title":"On hunter22","goal":"hunter22","metadata":{"a":["hunter22"]}}`)
		made.Write("t1", "", said("user", "It is hunter22"), testbed.Status("hunter22"))
		made.Redact("hunter22")
		given.Redact("hunter22")
		want(t, "made", made.Get("").Get("[title,status,last_message.content]"), `["It is [redacted]","[redacted]","It is [redacted]"]`)
		want(t, "given", given.Get("").Get("[title,goal,metadata.a.0]"), `["On [redacted]","[redacted]","[redacted]"]`)
		want(t, "found", list(server.Client, "?search=hunter").Get("#"), "0")
	})
}

func TestASummaryIsOfTheNodesOwnView(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	showing := testbed.Start(t, database, func(config *node.Config) { config.ShowField = []string{"secret"} })
	w := showing.Create()
	w.Write("t1", "", testbed.Delta(`[{"content":"hi","secret":1}]`))
	want(t, "shown", w.Get("").Get("last_message.secret"), "1")
	want(t, "hidden", w.Via(testbed.Start(t, database).Client).Get("").Get("last_message.[content,secret]"), `["hi"]`)
}

func TestAChatThatIsTooLargeToFoldIsListedByItsEnds(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	w := testbed.Start(t, database, testbed.Scratch).Create()
	w.Write("t0", "", said("user", "first"))
	for step := range 8 {
		w.Write(fmt.Sprint("t", step+1), fmt.Sprint("t", step), testbed.Delta("["+strings.Repeat("{},", 20_000)+"{}]"))
	}
	w.Write("t9", "t8", said("agent", "last"))
	testbed.Exec(t, database, "DELETE FROM chatfold_summaries")
	small := testbed.Start(t, database, func(config *node.Config) { config.MaxMemory = 16 << 20 })
	w.Via(small.Client).Expect(http.StatusUnprocessableEntity, http.MethodGet, w.Path("/messages"), "")
	want(t, "the row", list(small.Client, "").Get("0.[title,last_message.content]"), `["first","last"]`)
	if currentSummaries(t, database, w.ID) != 1 {
		t.Error("the summary was not stored")
	}
}
