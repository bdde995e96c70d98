package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

func blobsField(blobs ...workload.Blob) string {
	text, _ := json.Marshal(blobs)
	return `"channel_blobs":` + string(text)
}

func TestRefusedWriteStoresNothingAndTheChatStillReads(t *testing.T) {
	t.Parallel()
	good := workload.NewBlob(fold.ChatChannel, "new", fold.Delta, testbed.Entries("lost"))
	afterGood := func(change func(data []byte) []byte) string {
		bad := testbed.Delta(testbed.Entries("bad"))
		bad.Data = change(bad.Data)
		return checkpointBody("t4", "t3", blobsField(good, bad))
	}
	holding := func(text string) string { return afterGood(func([]byte) []byte { return workload.Pack(text) }) }
	with := func(field string) string { return checkpointBody("t4", "t3", blobsField(good), field) }
	const badBlob = "channel_blobs[1].data "
	refusals := []struct {
		status      int
		body, named string
	}{
		{409, checkpointBody("t3", "t1", blobsField(good), `"metadata":{"new":1}`), "parent_ts differs"},
		{409, checkpointBody("t3", "", blobsField(good)), "parent_ts differs"},
		{409, checkpointBody("t3", "t1", wholeState(`{"new":1}`)), "parent_ts differs"},
		{400, checkpointBody("t4", "t4", blobsField(good)), "cycle"},
		{400, checkpointBody("t0", "t1", blobsField(good)), "cycle"},
		{400, checkpointBody("t0", "t3", blobsField(good)), "cycle"},
		{400, afterGood(func([]byte) []byte { return []byte("[]") }), badBlob + "is not a whole zlib stream"},
		{400, afterGood(func(data []byte) []byte { return data[:len(data)-1] }), badBlob + "is not a whole zlib stream"},
		{400, afterGood(func(data []byte) []byte { data[len(data)-1]++; return data }), "checksum"},
		{400, holding(``), badBlob + "is not valid JSON"},
		{400, holding(`[{"a":1},]`), badBlob + "is not valid JSON"},
		{400, holding(`[] []`), badBlob + "is not valid JSON"},
		{400, holding("[\"\x00\"]"), badBlob + "is not valid JSON"},
		{400, holding("[\"caf\xe9\"]"), badBlob + "is not valid UTF-8"},
		{400, holding("[\"\xed\xa0\x80\"]"), badBlob + "is not valid UTF-8"},
		{400, with("\"metadata\":{\"a\":\"\xff\"}"), "body is not valid UTF-8"},
		{400, with(`"checkpoint":null,"compressed_checkpoint":` + packed("{\"a\":\"\xff\"}")), "compressed_checkpoint is not valid UTF-8"},
		{400, with(`"checkpoint":null,"compressed_checkpoint":` + packed("[1]")), "compressed_checkpoint must inflate to an object"},
		{400, with(`"checkpoint":null,"compressed_checkpoint":"!"`), "compressed_checkpoint is not base64"},
		{400, with(`"checkpoint":{}`), "checkpoint is missing or empty"},
		{400, with(`"checkpoint":{"channel_values":[]}`), "checkpoint.channel_values must be an object"},
		{400, with(`"metadata":[]`), "metadata must be an object"},
		{400, with(`"thread_ts":4`), "thread_ts must be a string"},
		{400, with(`"thread_ts":"t\u0000"`), "thread_ts must be Unicode text without NUL"},
		{400, with(`"thread_ts":"t\ud800"`), "thread_ts must be Unicode text without NUL"},
		{400, with(`"current_thread":1.5`), "current_thread must be an integer"},
		{400, with(`"channel_keys":[1]`), "channel_keys[0] must be a string"},
		{400, with(`"channel_blobs":{}`), "channel_blobs must be a list"},
		{400, strings.TrimSuffix(with(`"a":1`), "}"), "body is not valid JSON"},
		{400, `[]`, "body must be a JSON object"},
		{400, ``, "thread_ts is missing"},
	}
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		w.Write("t1", "t0", testbed.Snapshot(testbed.Entries("u1")))
		w.Write("t2", "t1")
		w.Write("t3", "t2", testbed.Delta(testbed.Entries("a1")))
		everything := func() string {
			return w.Get("").Body + w.Get("/export").Body + w.Get("/checkpoints").Body + w.Messages()
		}
		before := everything()
		for _, refusal := range refusals {
			wantRefusal(t, w.Post(refusal.status, refusal.body), refusal.named)
			if after := everything(); after != before {
				t.Fatalf("after %q:\n got %s\nwant %s", refusal.named, after, before)
			}
		}
		w.Write("t4", "t3", testbed.Delta(testbed.Entries("a2")))
		wantMessageIDs(w, "", `["u1","a1","a2"]`)
	})
}

func TestBadParametersAreNamed(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	for route, named := range map[string]string{
		"/messages?last=-1":                    "last must be an integer",
		"/messages?last=many":                  "last must be an integer",
		"/messages?thread_ts=%00":              "thread_ts must be Unicode text",
		"/messages?thread_ts=%ff":              "thread_ts must be Unicode text",
		"/messages?last=%zz":                   "query string is malformed",
		"/branches":                            "thread_ts is missing",
		"/checkpoints/by_thread_ts":            "thread_ts is missing",
		"/checkpoints?page=0":                  "page must be an integer",
		"/checkpoints?per_page=1.5":            "per_page must be an integer",
		"/checkpoints?checkpoint_ns=%ff":       "checkpoint_ns must be Unicode text",
		"/checkpoints?accept_compressed=maybe": "accept_compressed must be true or false",
		"/trace?channels=":                     "channels must have from 1",
		"/trace?channels=a,,b":                 "channels has an empty item",
	} {
		wantRefusal(t, w.Expect(http.StatusBadRequest, http.MethodGet, w.Path(route), ""), named)
	}
	w.Get("/checkpoints?unknown=100%&other=a;b&page=2147483647&per_page=100")
	wantRefusal(t, w.Expect(http.StatusNotFound, http.MethodGet, "/seven/messages", ""), "workflow not found")
	wantRefusal(t, w.Expect(http.StatusNotFound, http.MethodGet, w.Path("/nothing"), ""), "no route")
	wantRefusal(t, w.Expect(http.StatusMethodNotAllowed, http.MethodPut, w.Path(""), "{}"), "no route")
	wantRefusal(t, w.Expect(http.StatusBadRequest, http.MethodGet, w.Path("/subscribe"), ""), "websocket")
}
