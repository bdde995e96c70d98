package cli

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// sampleLines has blobs, a whole state, pending writes and a fork.
var sampleLines = []string{
	workload.NewWrite("t1", "", testbed.Snapshot(testbed.Entries("u1"))).String(),
	`{"thread_ts":"t2","parent_ts":"t1","metadata":{"é":NaN},"checkpoint":{"channel_values":{"ui_chat_log":` + testbed.Entries("u1", "a1") + "}}}",
	`{"thread_ts":"t2","checkpoint_writes":[{"task":"a","idx":0,"channel":"c","write_type":"json","data":"pending"}]}`,
	workload.NewWrite("t3", "t2", testbed.Delta(testbed.Entries("u2"))).String(),
	workload.NewWrite("t4", "t2", testbed.Delta(testbed.Entries("u3"))).String(),
}

var sample = strings.Join(sampleLines, "\n") + "\n"

// printsWritesOf compares two exports without their workflows' keys and times.
func (o outcome) printsWritesOf(other outcome) {
	o.t.Helper()
	o.stdout = testbed.WithoutDescription(o.stdout)
	o.prints(testbed.WithoutDescription(other.output()))
}

func TestAnExportCarriesItsWorkflowsDescription(t *testing.T) {
	inEmptyFolder(t)
	from, to := testbed.Start(t, testbed.SQLite(t)), testbed.Start(t, testbed.SQLite(t))
	t.Setenv("CHATFOLD_TOKEN", testbed.Token)
	titled := from.CreateWith("{\"key\":\"k\",\"goal\":\"g\",\"owner\":\"ann\",\"title\":\"T\",\"metadata\":{\n\"n\":9007199254740993}}")
	titled.Write("t1", "", testbed.Delta(testbed.Entries("u1")))
	titled.Describe(`{"created_at":"2020-01-01T00:00:00Z","updated_at":"2021-01-01T00:00:00Z","status_event":"stop"}`)
	empty := from.CreateWith(`{"key":"empty","owner":"bob"}`)
	var file string
	for _, w := range []testbed.Workflow{empty, titled} {
		file = w.Get("/export").Body
		for range 2 {
			id := strings.TrimSpace(chatfold(t, file, "import", "--url", to.URL).output())
			const fields = "[key,goal,owner,title,metadata.n,created_at,updated_at,status,last_message]"
			if got, want := to.Expect(http.StatusOK, http.MethodGet, "/"+id, "").Get(fields).Raw, w.Get("").Get(fields).Raw; got != want {
				t.Errorf("imported as %s, want %s", got, want)
			}
		}
	}

	if got := to.Expect(http.StatusOK, http.MethodGet, "?owner=ann&q=text+u1", "").Get("#.[id,match.message_id]").Raw; got != `[[2,"u1"]]` {
		t.Errorf("a search finds %s", got)
	}
	imported := testbed.Workflow{Client: to.Client, ID: 2}
	imported.Write("t2", "t1")
	chatfold(t, file, "import", "--url", to.URL).prints("2\n")
	if got := imported.Get("").Get("updated_at").Str; strings.HasPrefix(got, "2021") {
		t.Errorf("a chat that has gone on was dated back to %s", got)
	}
	imported.Describe(`{"key":null}`)
	to.CreateWith(`{"key":"k"}`)
	chatfold(t, file, "import", "--url", to.URL).fails("workflow 3 has the file's key, but is another chat")
	chatfold(t, `{"workflow":{"owner":7}}`, "import", "--url", to.URL).fails("line 1: workflow.owner must be a string")
}

func TestImportExportAndMessagesAgree(t *testing.T) {
	inEmptyFolder(t)
	messages := chatfold(t, "", "messages", saved(t, sample), "--json").output()
	if got := gjson.Get(messages, "#.[message_id,alternative_count]").Raw; got != `[["u1",0],["a1"],["u3",1]]` {
		t.Fatalf("messages are %s", messages)
	}
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		t.Setenv("CHATFOLD_DATABASE", database)
		chatfold(t, "", "import", saved(t, sample), "--goal", "A goal").prints("1\n")
		chatfold(t, "", "messages", "1", "--json").prints(messages)
		exported := chatfold(t, "", "export", "1").output()

		server := testbed.Start(t, database)
		t.Setenv("CHATFOLD_DATABASE", "unused.db")
		t.Setenv("CHATFOLD_URL", server.URL)
		t.Setenv("CHATFOLD_TOKEN", testbed.Token)
		chatfold(t, exported, "import", "--key", "copy").prints("2\n")
		chatfold(t, "", "messages", "2", "--json").prints(messages)
		chatfold(t, "", "export", "2").prints(regexp.MustCompile(`import:\w+`).ReplaceAllString(exported, "copy"))

		if got := server.Expect(http.StatusOK, http.MethodGet, "/2", "").Get("[key,goal]").Raw; got != `["copy","A goal"]` {
			t.Errorf("key and goal are %s", got)
		}
		row := testbed.Workflow{Client: server.Client, ID: 2}.Get("/checkpoints/by_thread_ts?thread_ts=t2")
		if got := row.Get("[metadata,checkpoint_writes.#.data,checkpoint.channel_values.ui_chat_log.#]").Raw; got != `[{"é":null},["pending"],2]` {
			t.Errorf("the copy's t2 is %s", row.Body)
		}
	})
}

func TestFileIsTheSameHoweverItWasSaved(t *testing.T) {
	inEmptyFolder(t)
	chatfold(t, sample, "import").prints("1\n")
	exported := chatfold(t, "", "export", "1")
	fromPowerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	testbed.Must(t, err)
	for _, file := range []string{
		strings.Join(sampleLines, "\r\n"), "\n" + strings.Join(sampleLines, " \n\n\t"),
		"\ufeff" + strings.Join(sampleLines, "\n\ufeff"), fromPowerShell,
	} {
		chatfold(t, "", "import", saved(t, file)).prints("1\n")
	}
	for _, number := range []string{`0.0`, `"0"`} {
		respelled := strings.ReplaceAll(sample, `"current_thread":0`, `"current_thread":`+number)
		id := strings.TrimSpace(chatfold(t, respelled, "import").output())
		chatfold(t, "", "export", id).printsWritesOf(exported)
	}
	chatfold(t, "", "export", "1").printsWritesOf(exported)
}

func TestBadLineIsNamedByNumberAndCause(t *testing.T) {
	inEmptyFolder(t)
	for line, cause := range map[string]string{
		sampleLines[0][:40]:                                        "it is not valid JSON (a workflow file has one whole JSON object on each line",
		"[[" + sampleLines[0] + "]]":                               "it must be a JSON object",
		`{"thread_ts":"caf` + "\xe9" + `"}`:                        "it is not valid UTF-8",
		`{"thread_ts":"t5"}`:                                       "metadata is missing",
		`{"thread_ts":"t5","checkpoint_writes":[{}]}`:              "checkpoint_writes[0].idx is missing",
		workload.NewWrite("t5", "t4", testbed.Delta("[")).String(): "channel_blobs[0].data is not valid JSON",
		`{"a":"` + strings.Repeat("x", 5000) + `"}`:                "larger than the limit of 4096 bytes (--max-body)",
	} {
		file := saved(t, sample+"\n"+line+"\n")
		chatfold(t, "", "import", file, "--max-body", "4KiB").fails("chat.jsonl, line 7: "+cause, "nothing was imported")
		chatfold(t, "", "messages", file, "--max-body", "4KiB").fails("chat.jsonl, line 7: " + cause)
	}
	chatfold(t, "["+sampleLines[0]+",", "import").fails("the file ends inside an array", "nothing was imported")
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("refused files left %v behind", left)
	}
	chatfold(t, sample+workload.NewWrite("t4", "t3").String(), "import").fails("line 6: parent_ts differs", "nothing was imported")
	chatfold(t, "", "export", "1").fails("not found")
	chatfold(t, sample, "import", "--key", "k").prints("2\n")
	chatfold(t, workload.NewWrite("t4", "t3").String(), "import", "--key", "k").fails("parent_ts differs", "workflow 2 was there before")
	chatfold(t, "", "export", "2").output()
}

// refusesLists is a variable that has the proxy refuse lists of writes, and not count them.
const refusesLists = "TEST_PROXY_REFUSES_LISTS"

// behind puts a server behind a proxy that may answer the nth request itself.
func behind(t *testing.T, server *testbed.Server, answers func(n int, w http.ResponseWriter) bool) {
	var count atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if os.Getenv(refusesLists) != "" && strings.HasSuffix(r.URL.Path, "/writes") {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		} else if !answers(int(count.Add(1)), w) {
			server.Node.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	t.Setenv("CHATFOLD_URL", proxy.URL)
	t.Setenv("CHATFOLD_TOKEN", testbed.Token)
}

func TestAnImportThatEndsAtAnyLineLeavesNoHalfChat(t *testing.T) {
	t.Run("in one list", func(t *testing.T) { endImportAtEachOf(t, 1) })
	t.Run("line by line", func(t *testing.T) {
		t.Setenv(refusesLists, "yes")
		endImportAtEachOf(t, len(sampleLines))
	})
}

func endImportAtEachOf(t *testing.T, writingRequests int) {
	inEmptyFolder(t)
	file := `{"workflow":{"key":"k","owner":"ann"}}` + "\n" + sample
	chatfold(t, file, "import").prints("1\n")
	whole := chatfold(t, "", "export", "1")
	const beforeTheLines = 2 // requests, to look for the key and to create
	for last := 1; last <= beforeTheLines+writingRequests; last++ {
		server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch)
		wantListed := func(query string, want int64) {
			t.Helper()
			if listed := server.Expect(http.StatusOK, http.MethodGet, query, ""); listed.Get("#").Int() != want {
				t.Errorf("after %d requests, %q lists %s", last, query, listed.Body)
			}
		}
		ctx, interrupt := context.WithCancel(t.Context())
		behind(t, server, func(n int, _ http.ResponseWriter) bool {
			if n == last {
				interrupt()
			}
			return n == last
		})
		chatfoldUntil(ctx, t, file, "import").fails("nothing was imported")
		wantListed("", 0)

		behind(t, server, func(n int, w http.ResponseWriter) bool {
			if n > last {
				w.WriteHeader(http.StatusBadGateway)
			}
			return n > last
		})
		chatfold(t, file, "import").fails("502")
		wantListed("?key=k", 0)
		wantListed("?owner=ann", 0)
		behind(t, server, func(int, http.ResponseWriter) bool { return false })
		chatfold(t, "", "export", strings.TrimSpace(chatfold(t, file, "import").output())).printsWritesOf(whole)
		wantListed("", 1)
		wantListed("?owner=ann&key=k", 1)
	}
}

func TestImportWaitsForABusyServer(t *testing.T) {
	inEmptyFolder(t)
	behind(t, testbed.Start(t, testbed.SQLite(t)), func(n int, w http.ResponseWriter) bool {
		if n == 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return n == 3
	})
	chatfold(t, sample, "import").prints("1\n")
	if lines := strings.Count(chatfold(t, "", "export", "1").output(), "\n"); lines != len(sampleLines) {
		t.Errorf("%d lines are stored, want %d", lines, len(sampleLines))
	}
}

func TestAnEmptyExportImports(t *testing.T) {
	inEmptyFolder(t)
	imported := chatfold(t, "", "import")
	if imported.code != 0 || imported.stdout != "1\n" || !strings.Contains(imported.stderr, "standard input holds no writes") {
		t.Errorf("%+v", imported)
	}
	chatfold(t, "", "messages", "1", "--json").prints("[]\n")
}

func TestListedCheckpointsImportAsTheSameWorkflow(t *testing.T) {
	inEmptyFolder(t)
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch)
	t.Setenv("CHATFOLD_URL", server.URL)
	t.Setenv("CHATFOLD_TOKEN", testbed.Token)
	chatfold(t, sample, "import").prints("1\n")
	original := testbed.Workflow{Client: server.Client, ID: 1}
	whole := func(w testbed.Workflow) string {
		return w.Get("/checkpoints").Get("#.[thread_ts,parent_ts,metadata,checkpoint,checkpoint_writes.#.data]").Raw + w.Messages()
	}
	rows := original.Get("/checkpoints")
	var lines, prettyLines string
	for _, row := range rows.Get("@this").Array() {
		lines, prettyLines = lines+row.Raw+"\n", prettyLines+row.Get("@pretty").Raw
	}
	for name, file := range map[string]string{
		"lines": lines, "pretty lines": prettyLines, "array": rows.Body, "pretty array": rows.Get("@pretty").Raw,
		"compressed": original.Get("/checkpoints?accept_compressed=true").Body,
		"pages":      original.Get("/checkpoints?per_page=3").Body + original.Get("/checkpoints?per_page=3&page=2").Body,
		"no ids":     strings.ReplaceAll("\n"+lines, "\n{\"id\":", "\n{\"was\":"),
	} {
		id := gjson.Parse(chatfold(t, file, "import", "--key", name).output()).Int()
		got := whole(testbed.Workflow{Client: server.Client, ID: id})
		if want := whole(original); strings.Join(strings.Fields(got), "") != strings.Join(strings.Fields(want), "") {
			t.Errorf("%s: the copy is\n%s\nwant\n%s", name, got, want)
		}
	}
	if partial := chatfold(t, original.Get("/checkpoints?per_page=1").Body, "import"); !strings.Contains(partial.stderr, "without its parent") {
		t.Errorf("one page of several gave %+v", partial)
	}
}
