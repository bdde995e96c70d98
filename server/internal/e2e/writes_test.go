package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

func listOfWrites(writes ...string) string { return `{"writes":[` + strings.Join(writes, ",") + "]}" }

// checkpointOfRun is an item of a list, whose one entry has the checkpoint's name.
func checkpointOfRun(threadTS, parentTS string) string {
	return `{"checkpoint":{"run":"r",` + workload.NewWrite(threadTS, parentTS, testbed.Delta(testbed.Entries(threadTS))).String()[1:] + "}"
}

const (
	pendingOfRun = `{"pending":{"run":"r","thread_ts":"t1","checkpoint_writes":[{"task":"a","idx":0,"channel":"c","write_type":"json","data":"1"}]}}`
	endOfRun     = `{"end":{"format":"langchain.js","run":"r","at":"t2","state":"finished"}}`
)

func TestAListOfWritesIsDoneInOrderUpToARefusal(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database, testbed.Scratch).Create()
		w.StartRun("r")
		expect := func(want string, writes ...string) {
			t.Helper()
			replies := w.Expect(http.StatusOK, http.MethodPost, w.Path("/writes"), listOfWrites(writes...)).Get("replies.#")
			got := fmt.Sprintf("%s replies, %s, %s", replies, w.Get("/messages").Get("messages.#.message_id"), w.Get("/run").Get("run.state"))
			if got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		first, second := checkpointOfRun("t1", ""), checkpointOfRun("t2", "t1")
		expect(`2 replies, ["t1"], running`, first, pendingOfRun, `{"checkpoint":{}}`, second, endOfRun)
		expect(`4 replies, ["t1","t2"], finished`, first, pendingOfRun, second, endOfRun)
		expect(`3 replies, ["t1","t2"], finished`, first, pendingOfRun, second, endOfRun)
		expect(`0 replies, ["t1","t2"], finished`, checkpointOfRun("t3", "t2"), strings.Replace(endOfRun, "t2", "t3", 1))
		if count := w.Get("/checkpoints/by_thread_ts?thread_ts=t1").Get("checkpoint_writes.#").Int(); count != 1 {
			t.Errorf("t1 has %d pending writes, want 1", count)
		}
	})
}

func TestAMalformedListOfWritesStoresNothing(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), testbed.Scratch).Create()
	w.StartRun("r")
	good := checkpointOfRun("t1", "")
	for _, body := range []string{
		"{}", listOfWrites(), listOfWrites(good, "1"), listOfWrites(good, "{}"), listOfWrites(good, `{"end":[]}`),
		listOfWrites(good, `{"other":{}}`), listOfWrites(good, `{"end":{},"pending":{}}`), listOfWrites(strings.Repeat(good+",", 100) + good),
	} {
		if message := w.Expect(http.StatusBadRequest, http.MethodPost, w.Path("/writes"), body).Get("message").Str; !strings.HasPrefix(message, "writes") {
			t.Errorf("%q does not name the field", message)
		}
	}
	if count := w.Get("/messages").Get("messages.#").Int(); count != 0 {
		t.Errorf("%d messages were stored", count)
	}
}

func TestABlobMayComeAsPlainText(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, func(c *node.Config) { c.MaxInflated = 1 << 10 }).Create()
	post := func(status int, fields string) string {
		return w.Post(status, `{"thread_ts":"t1","metadata":{},"checkpoint":{"v":1},"channel_blobs":[
			{"channel":"c","version":"1","write_type":"json","step_action":"compaction",`+fields+`}]}`).Get("message").Str
	}
	for fields, status := range map[string]int{
		`"text":"[1"`: http.StatusBadRequest, `"text":[1]`: http.StatusBadRequest, `"text":"1","data":"eJwzBAAAMgAy"`: http.StatusBadRequest,
		`"text":"[` + strings.Repeat("1,", 1<<10) + `1]"`: http.StatusRequestEntityTooLarge,
	} {
		if message := post(status, fields); !strings.HasPrefix(message, "channel_blobs[0].text") {
			t.Errorf("%q does not name the field", message)
		}
	}
	post(http.StatusCreated, `"text":" [\"é\\ud800\", 1.50, NaN]"`)
	if got, want := w.Get("/checkpoints").Get("0.checkpoint.channel_values.c").Raw, `["é\ud800", 1.50, null]`; got != want {
		t.Errorf("the value is %s, want %s", got, want)
	}
}
