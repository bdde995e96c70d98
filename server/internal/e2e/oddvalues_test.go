package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

func TestWhatRealToolsWriteComesBackOnEveryRoute(t *testing.T) {
	t.Parallel()
	const (
		kept = `{"\u0000":"a\u0000b","\udc00":["\ud800","x\udfffy","\ud83d\ude42","🙂"],"NaN":"-Infinity \" NaN",` +
			`"numbers":[9007199254740993,-123456789012345678901234567890,1.0,1E+400,-0],"python":`
		sent, want = kept + `[NaN,Infinity,-Infinity]}`, kept + `[null,null,null]}`
	)
	entries := func(ids ...string) string {
		for i, id := range ids {
			ids[i] = fmt.Sprintf(`{"message_id":%s,"content":%s}`, id, sent)
		}
		return rawjson.List(ids)
	}
	// These would be equal to a decoder that rounds numbers or replaces surrogates.
	const a, b, c, d = `"\ud800"`, `"\ud801"`, `9007199254740992`, `9007199254740993`
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		sockets := []*testbed.Socket{w.Subscribe(new(testbed.Copy), "client", "plan"), w.Subscribe(new(testbed.Copy), "server", "plan")}
		state := func(ids ...string) string { return `{"ui_chat_log":` + entries(ids...) + `,"plan":` + sent + "}" }
		for step, field := range []string{
			blobsField(testbed.Delta(entries(a))),
			blobsField(testbed.Snapshot(entries(a, b))),
			wholeState(state(a, b, c)),
			`"checkpoint":null,"compressed_checkpoint":` + packed(`{"odd":`+sent+`,"channel_values":`+state(a, b, c, d)+"}"),
		} {
			w.Post(http.StatusCreated, checkpointBody(workload.ThreadTS(step+1), workload.ThreadTS(step), field, `"metadata":`+sent))
		}
		exactly := func(what, got, want string) {
			t.Helper()
			if got != want {
				t.Errorf("%s:\n got %s\nwant %s", what, got, want)
			}
		}
		four := rawjson.List([]string{want, want, want, want})
		for _, w := range []testbed.Workflow{w, w.Via(testbed.Start(t, database).Client)} {
			exactly("ids", w.Get("/messages").Get("messages.#.message_id").Raw, rawjson.List([]string{a, b, c, d}))
			exactly("messages", w.Get("/messages").Get("messages.#.content").Raw, four)
			exactly("trace", w.Get("/trace").Get("ui_chat_log.#.content").Raw, four)
			exactly("last message", w.Get("").Get("last_message.content").Raw, want)
			exactly("metadata", w.Get("/checkpoints").Get("#.metadata").Raw, four)
			checkpoint := unpacked(t, w.Get("/checkpoints?accept_compressed=true").Get("0.compressed_checkpoint").Raw)
			exactly("checkpoint", gjson.Get(checkpoint, "[odd,channel_values.plan]").Raw, rawjson.List([]string{want, want}))
			exactly("state", gjson.Get(checkpoint, "channel_values.ui_chat_log.#.content").Raw, four)
		}
		for _, socket := range sockets {
			for gjson.Get(socket.Copy.Cursor, "thread_ts").Str != workload.ThreadTS(4) {
				if frames := strings.Join(socket.Next(), ""); !utf8.ValidString(frames) {
					t.Errorf("a text frame is not UTF-8: %q", frames)
				}
			}
			exactly("a socket's copy", socket.Copy.Messages(), w.Messages())
			exactly("a socket's channel", gjson.Get(socket.Copy.Values, "plan").Raw, want)
		}
		goal := `"\u0000\ud800é"`
		exactly("goal", w.Expect(http.StatusCreated, http.MethodPost, "", `{"goal":`+goal+"}").Get("goal").Raw, goal)
	})
}

// The server checks only what a large snapshot adds to the one before it.
func TestSnapshotThatSharesAPrefixIsCheckedLikeAnyOther(t *testing.T) {
	t.Parallel()
	author := workload.NewAuthor(7)
	var log []string
	for range 60 {
		log = append(log, author.Message("agent", 6000))
	}
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	step := 0
	write := func(status int, tail string) testbed.Reply {
		t.Helper()
		snapshot := testbed.Snapshot("[" + strings.Join(log, ", ") + tail)
		if len(snapshot.Data) < 64<<10 {
			t.Fatalf("a snapshot of %d bytes is too small to be remembered", len(snapshot.Data))
		}
		reply := w.Post(status, workload.NewWrite(workload.ThreadTS(step+1), workload.ThreadTS(step), snapshot).String())
		if status == http.StatusCreated {
			step++
		}
		return reply
	}
	for tail, named := range map[string]string{
		`, ]`: "not valid JSON", `, {"a":1}`: "not valid JSON", `]]`: "not valid JSON", ` {}]`: "not valid JSON",
		", \"\xff\"]": "not valid UTF-8", ", " + nestedLists(512) + "]": "--max-depth",
	} {
		write(http.StatusCreated, "]")
		for range 2 { // the refused one must not count as checked
			wantRefusal(t, write(http.StatusBadRequest, tail), named)
		}
	}
	// Each of these keeps the NaN before it in its prefix.
	for i, value := range []string{"NaN", "1", "-Infinity", "2"} {
		log = append(log, fmt.Sprintf(`{"message_id":%d,"content":%s}`, i, value), author.Message("agent", 50))
		write(http.StatusCreated, "]")
	}
	const contents = ".#.content|[60,62,64,66]"
	wantJSON(t, "messages", w.Get("/messages").Get("messages"+contents).Raw, `[null,1,null,2]`)
	wantJSON(t, "state", gjson.Get(stateAt(w, workload.ThreadTS(step)), "ui_chat_log"+contents).Raw, `[null,1,null,2]`)
}
