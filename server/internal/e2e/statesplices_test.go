package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

func packedParts(parts string) string { return base64.StdEncoding.EncodeToString(workload.Pack(parts)) }

func splicedWrite(index int, parts, more string) string {
	return fmt.Sprintf(`{"task":"a","idx":%d,"channel":"c","write_type":"json","splice":%q%s}`, index, packedParts(parts), more)
}

func splicedBatch(fields string, writes ...string) string {
	return `{` + fields + `,"checkpoint_writes":[` + strings.Join(writes, ",") + `]}`
}

func digestField(text string) string {
	return fmt.Sprintf(`,"sha256":"%x"`, sha256.Sum256([]byte(text)))
}

func TestASplicedPendingWriteReadsBackAsIfSentWhole(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database)
		w := server.Create()
		picture := `"` + photo(1, 60_000) + `"`
		w.Write("t1", "", snapshotOf("messages", `["old",`+picture+`,"é\n\ud800"]`), snapshotOf("files", `{"a":1.50}`))
		const parts = `["{\"kept\":[", {"path":["messages",1],"count":2}, "],\"files\":", {"path":["files"]}, "}"]`
		whole := `{"kept":[` + picture + `,"é\n\ud800"],"files":{"a":1.50}}`
		before := storedText(t, database)
		for _, fields := range []string{`"thread_ts":"t1"`, `"thread_ts":"t2","base":"t1"`} {
			body := splicedBatch(fields, pendingWrite("a", 0, `"small"`), splicedWrite(1, parts, digestField(whole)))
			w.Expect(http.StatusOK, http.MethodPost, w.Path("/checkpoint_writes_batch"), body)
		}
		if added := storedText(t, database) - before; added > 1000 {
			t.Errorf("the splices added %d bytes", added)
		}
		w.Write("t2", "t1")
		writes := `["small",` + strconv.Quote(whole) + `]`
		wantJSON(t, "the data", w.Get("/checkpoints?channels=none").Get("#.checkpoint_writes.#.data").Raw, "["+writes+","+writes+"]")
		wantSameAfterExport(t, w, server)
	})
}

func TestABatchWithASpliceThatCannotBeJoinedStoresNothing(t *testing.T) {
	t.Parallel()
	const secret = "sk-live-0123456789"
	w := testbed.Start(t, testbed.SQLite(t), func(config *node.Config) { config.MaxBody = 4000 }).Create()
	w.Write("t1", "", snapshotOf("c", `["`+secret+`","`+strings.Repeat("x", 2500)+`"]`))
	w.Expect(http.StatusOK, http.MethodPost, w.Path("/redactions"), `{"text":"`+secret+`"}`)
	path, first, long := w.Path("/checkpoint_writes_batch"), `[{"path":["c",0]}]`, `[{"path":["c",1]}]`
	batch := func(fields, parts, more string) string {
		return splicedBatch(`"thread_ts":"t1"`+fields, splicedWrite(0, `["text"]`, ""), splicedWrite(1, parts, more))
	}
	for body, code := range map[string]string{
		batch(`,"base":"lost"`, first, ""):            "no_base",
		batch("", `[{"path":["other"]}]`, ""):         "no_base",
		batch("", `[{"path":["\u0000"]}]`, ""):        "no_base",
		batch("", `[{"path":["c",2]}]`, ""):           "no_base",
		batch("", first, digestField(`"`+secret+`"`)): "no_base",
		batch(`,"epoch":0`, first, ""):                "redacted",
	} {
		wantJSON(t, "the code", w.Expect(http.StatusConflict, http.MethodPost, path, body).Get("code").Raw, strconv.Quote(code))
	}
	for body, named := range map[string]string{
		batch("", `{}`, ""): "list of parts", batch("", `[{"path":[]}]`, ""): "channel's name",
		batch("", `[{"path":[0]}]`, ""): "channel's name", batch("", `[{"path":["c"],"count":1}]`, ""): "count",
		batch("", `["\ud800"]`, ""): "UTF-8", batch("", first, `,"sha256":"abc"`): "sha256",
	} {
		wantRefusal(t, w.Expect(http.StatusBadRequest, http.MethodPost, path, body), "checkpoint_writes[1]", named)
	}
	twice := splicedBatch(`"thread_ts":"t1"`, splicedWrite(0, long, ""), splicedWrite(1, long, ""))
	wantRefusal(t, w.Expect(http.StatusRequestEntityTooLarge, http.MethodPost, path, twice), "--max-body")
	wantJSON(t, "the writes", w.Get("/checkpoints?channels=none").Get("#.checkpoint_writes").Raw, `[[]]`)
}

func TestABlobsSpliceMayReferToAnyCheckpointOfItsWorkflow(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t))
	w, other := server.Create(), server.Create()
	w.Write("t1", "", snapshotOf("messages", `["a","b"]`))
	nested := func(meant string) string {
		return fmt.Sprintf(`{"thread_ts":"t2","checkpoint_ns":"sub:1","checkpoint":{"v":4},"metadata":{},"channel_blobs":[`+
			`{"channel":"input","version":1,"write_type":"splice","step_action":"compaction","base":"t1","data":%q%s}]}`,
			packedParts(`["{\"messages\":", {"path":["messages"]}, "}"]`), digestField(meant))
	}
	const input = `{"messages":["a","b"]}`
	wantJSON(t, "in another workflow", other.Post(http.StatusConflict, nested(input)).Get("code").Raw, `"no_base"`)
	wantJSON(t, "for another text", w.Post(http.StatusConflict, nested(`{"messages":["a"]}`)).Get("code").Raw, `"no_base"`)
	w.Post(http.StatusCreated, nested(input))
	wantJSON(t, "the state", stateAt(w, "t2"), `{"input":`+input+`}`)
}
