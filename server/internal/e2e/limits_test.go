package e2e

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// limitCase makes a request of a given size, which passes at the limit and is refused one past it.
type limitCase struct {
	limit, status int
	named         string
	request       func(size int) (route, body string) // a GET if it has no body
}

func wantBothSides(t *testing.T, server *testbed.Server, cases []limitCase) {
	for _, c := range cases {
		w := server.Create()
		send := func(size int) testbed.Reply {
			route, body := c.request(size)
			reply, err := w.Try(map[bool]string{true: "GET", false: "POST"}[body == ""], strings.Replace(route, "/{id}", w.Path(""), 1), body)
			testbed.Must(t, err)
			return reply
		}
		if past := send(c.limit + 1); past.Status != c.status {
			t.Errorf("%s: past the limit, %d %.200s; want %d", c.named, past.Status, past.Body, c.status)
		} else {
			wantRefusal(t, past, c.named, "limit of "+strconv.Itoa(c.limit))
		}
		if at := send(c.limit); at.Status >= http.StatusMultipleChoices {
			t.Errorf("%s: at the limit, %d %s", c.named, at.Status, at.Body)
		}
		w.Messages()
		wantSameAfterExport(t, w, server)
	}
}

func writing(field func(size int) string) func(int) (string, string) {
	return func(size int) (string, string) { return "/{id}/checkpoints", checkpointBody("t1", "", field(size)) }
}

// wideName has so many characters of four bytes each, in an order that does not compress.
func wideName(length int) string {
	name := make([]rune, length)
	for i := range name {
		name[i] = rune(0x20000 + i*i*7919%40000)
	}
	return string(name)
}

func numbered(count int, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func nestedLists(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func blobOf(data []byte) workload.Blob {
	return workload.Blob{Channel: fold.ChatChannel, WriteType: "json", Action: fold.Snapshot, Data: data}
}

func TestFixedLimitsOnBothSides(t *testing.T) {
	t.Parallel()
	name := func(format string) func(int) (string, string) {
		return writing(func(n int) string { return fmt.Sprintf(format, wideName(n)) })
	}
	pending := func(field string) func(int) (string, string) {
		return func(n int) (string, string) {
			return "/{id}/checkpoint_writes_batch", fmt.Sprintf(`{"thread_ts":%q,"checkpoint_writes":[`+
				`{"task":"a","idx":0,"channel":"c","write_type":"json","data":"",%q:%q}]}`, wideName(255), field, wideName(n))
		}
	}
	blob := `"write_type":"json","step_action":"compaction","data":` + packed("1")
	cases := []limitCase{
		{255, 400, "thread_ts", name(`"thread_ts":%q`)},
		{255, 400, "parent_ts", name(`"parent_ts":%q`)},
		{4096, 400, "checkpoint_ns", name(`"checkpoint_ns":%q`)},
		{255, 400, "channel_keys[0]", name(`"channel_keys":[%q]`)},
		{255, 400, "checkpoint.channel_values", name(wholeState(`{%q:1}`))},
		{255, 400, "channel_blobs[0].channel", name(`"channel_blobs":[{"channel":%q,"version":"` + wideName(255) + `",` + blob + "}]")},
		{255, 400, "channel_blobs[0].version", name(`"channel_blobs":[{"channel":"c","version":%q,` + blob + "}]")},
		{255, 400, "checkpoint_writes[0].task", pending("task")},
		{255, 400, "checkpoint_writes[0].channel", pending("channel")},
		{255, 400, "checkpoint_writes[0].write_type", pending("write_type")},
		{100, 400, "channel_keys", writing(func(n int) string { return `"channel_keys":[` + numbered(n, `"c%d"`) + "]" })},
		{100, 400, "checkpoint.channel_values", writing(func(n int) string { return wholeState("{" + numbered(n, `"c%d":1`) + "}") })},
		{100, 400, "channel_blobs", writing(func(n int) string {
			return `"channel_blobs":[` + numbered(n, `{"channel":"c","version":%d,`+blob+"}") + "]"
		})},
		{255, 400, "key", func(n int) (string, string) { return "", fmt.Sprintf(`{"key":%q}`, wideName(n)) }},
		{65536, 413, "goal", func(n int) (string, string) { return "", fmt.Sprintf(`{"goal":%q}`, strings.Repeat("g", n)) }},
		{366 * 24 * 3600, 400, "ttl_seconds", func(n int) (string, string) { return "/{id}/tokens", fmt.Sprintf(`{"ttl_seconds":%d}`, n) }},
		{100, 400, "channels", func(n int) (string, string) { return "/{id}/checkpoints?channels=" + numbered(n, "c%d"), "" }},
		{255, 400, "channels", func(n int) (string, string) { return "/{id}/trace?channels[]=" + url.QueryEscape(wideName(n)), "" }},
		{512, 400, "--max-depth", writing(func(n int) string { return `"metadata":{"a":` + nestedLists(n-1) + "}" })},
		{512, 400, "--max-depth", writing(func(n int) string {
			return blobsField(testbed.Snapshot(`[{"content":` + nestedLists(n-2) + "}]"))
		})},
		{512, 400, "--max-depth", writing(func(n int) string {
			return `"checkpoint":null,"compressed_checkpoint":` + packed(`{"a":`+nestedLists(n-1)+"}")
		})},
	}
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		wantBothSides(t, testbed.Start(t, database, testbed.Scratch), cases)
	})
}

func padded(value string, size int) string { return value + strings.Repeat(" ", size-len(value)) }

// storedAs is a zlib stream of exactly so many bytes, up to 64 KiB.
func storedAs(size int) []byte {
	for length := size - 32; ; length++ {
		var data bytes.Buffer
		writer, _ := zlib.NewWriterLevel(&data, zlib.NoCompression)
		_, _ = writer.Write([]byte(padded("[]", length)))
		_ = writer.Close()
		if data.Len() >= size {
			return data.Bytes()
		}
	}
}

func TestLimitsOfFlagsOnBothSides(t *testing.T) {
	t.Parallel()
	const blob, inflated, body = 50_000, 300_000, 1_000_000
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, func(config *node.Config) {
		config.MaxBlob, config.MaxInflated, config.MaxBody = blob, inflated, body
	})
	author := workload.NewAuthor(1)
	large := "[" + author.Message("agent", 200_000) + "]"
	wantBothSides(t, server, []limitCase{
		{blob, 413, "--max-blob", writing(func(n int) string { return blobsField(blobOf(storedAs(n))) })},
		{inflated, 413, "--max-inflated", writing(func(n int) string { return blobsField(testbed.Delta(padded("[]", n))) })},
		{inflated, 413, "--max-inflated", writing(func(n int) string { return blobsField(testbed.Snapshot(padded(large, n))) })},
		{inflated, 413, "--max-inflated", writing(func(n int) string {
			return `"checkpoint":null,"compressed_checkpoint":` + packed(padded(`{"v":4}`, n))
		})},
		{inflated, 413, "checkpoint.channel_values.a", writing(func(n int) string { return wholeState(`{"a":` + padded("[", n-1) + "]}") })},
		{4 * inflated, 413, "channel_blobs together", writing(func(n int) string {
			full := testbed.Delta(padded("[]", inflated))
			return blobsField(full, full, full, testbed.Delta(padded("[]", n-3*inflated-2)), testbed.Delta("[]"))
		})},
		{body, 413, "--max-body", func(n int) (string, string) { return "/{id}/checkpoints", padded(checkpointBody("t1", ""), n) }},
	})
	tooVaried := checkpointBody("t1", "", wholeState(`{"a":`+author.Text(inflated-1000)+"}"))
	wantRefusal(t, server.Create().Post(http.StatusRequestEntityTooLarge, tooVaried), "checkpoint.channel_values.a", "--max-blob")
}

func TestChatBlobHoldsAMillionItems(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	list := func(items int) string { return "[" + strings.Repeat("0,", items-1) + "{}]" }
	for _, field := range []string{
		blobsField(testbed.Delta(list(1_000_001))),
		blobsField(testbed.Snapshot(`[{"\\":{` + strings.Repeat(`"":0,`, 1_000_000) + `"a":1}}]`)),
		wholeState(`{"ui_chat_log":` + list(1_000_001) + "}"),
	} {
		wantRefusal(t, w.Post(http.StatusBadRequest, checkpointBody("t1", "", field)), "limit of 1000000 items")
	}
	w.Write("t1", "", testbed.Snapshot(list(1_000_000)))
	wantJSON(t, "messages", w.Messages(), `[{"thread_ts":"t1","parent_ts":null}]`)
	w.Write("t2", "t1", testbed.Delta(`[{"content":"\"`+list(1_000_001)+`"}]`), workload.NewBlob("other", "1", fold.Delta, list(1_000_001)))
}

// zlibBomb starts a stream of so many MiB of spaces. It has no end, which no reader within a limit sees.
func zlibBomb(mebibytes int) []byte {
	var data bytes.Buffer
	writer, spaces := zlib.NewWriter(&data), bytes.Repeat([]byte(" "), 1<<20)
	var first int
	for range 2 {
		first = data.Len()
		_, _ = writer.Write(spaces)
		_ = writer.Flush()
	}
	return append(data.Bytes(), bytes.Repeat(data.Bytes()[first:], mebibytes-2)...)
}

// bytesAllocated is of the whole process, so the tests that read it are not parallel.
func bytesAllocated(action func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	action()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestBombsAreRefusedInLittleMemory(t *testing.T) {
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	bomb := blobOf(zlibBomb(4 << 10))
	asDelta := bomb
	asDelta.Action = fold.Delta
	oneOfMany := `{"channel":"c","version":%d,"write_type":"json","step_action":"compaction","data":"` +
		base64.StdEncoding.EncodeToString(zlibBomb(1<<8)) + `"}`
	for _, c := range []struct {
		status       int
		field, named string
	}{
		{413, blobsField(bomb), "--max-inflated"},
		{413, blobsField(asDelta), "--max-inflated"},
		{413, `"channel_blobs":[` + numbered(100, oneOfMany) + "]", "--max-inflated"},
		{413, `"checkpoint":null,"compressed_checkpoint":` + rawjson.Quote(base64.StdEncoding.EncodeToString(bomb.Data)), "--max-inflated"},
		{400, blobsField(testbed.Snapshot(nestedLists(1_000_000))), "--max-depth"},
		{400, `"metadata":` + strings.Repeat(`{"a":`, 1_000_000), "--max-depth"},
		{400, `"channel_keys":[` + strings.Repeat("0,", 4_000_000) + "0]", "limit of 100"},
	} {
		body := checkpointBody("t1", "", c.field)
		allocated := bytesAllocated(func() { wantRefusal(t, w.Post(c.status, body), c.named) })
		// The body itself, its blobs decoded, and what is inflated before it is only counted.
		if most := 2*len(body) + 32<<20; allocated > most {
			t.Errorf("%.60s: a body of %d bytes allocated %d, want at most %d", c.field, len(body), allocated, most)
		}
		t.Logf("%.30s: %d bytes sent, %d allocated", c.field, len(body), allocated)
	}
	wantJSON(t, "checkpoints", w.Get("/checkpoints").Body, "[]")
}
