package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

func writeOf(step int, blobs ...workload.Blob) string {
	return workload.NewWrite(workload.ThreadTS(step), workload.ThreadTS(step-1), blobs...).String()
}

func TestTheWriteThatWouldPassAChatsLimitIsRefused(t *testing.T) {
	t.Parallel()
	for flag, limit := range map[string]func(*node.Config){
		"--max-chat-entries": func(c *node.Config) { c.MaxChatEntries = 10 },
		"--max-chat-size":    func(c *node.Config) { c.MaxChatSize = node.Size(10*len(testbed.Entries("a00")) + 5) },
		"--max-chat-rows":    func(c *node.Config) { c.MaxChatRows = 20 },
	} {
		database := testbed.SQLite(t)
		nodes := []*testbed.Server{testbed.Start(t, database, limit, testbed.Scratch), testbed.Start(t, database, limit, testbed.Scratch)}
		w := nodes[0].Create()
		next := func(step int) string {
			return writeOf(step, testbed.Delta(testbed.Entries(fmt.Sprintf("a%02d", step))))
		}
		for step := 1; step <= 10; step++ {
			w.Via(nodes[step/3%2].Client).Post(http.StatusCreated, next(step))
		}
		for _, n := range nodes {
			wantRefusal(t, w.Via(n.Client).Post(http.StatusRequestEntityTooLarge, next(11)), "limit", flag)
		}
		if total := w.Get("/messages").Get("total").Int(); total != 10 {
			t.Errorf("%s: the chat has %d messages", flag, total)
		}
	}
}

func TestResendsCountAgainstAChatWithoutALookAtIt(t *testing.T) {
	t.Parallel()
	const limit = 200
	w := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, testbed.CacheOff, func(c *node.Config) { c.MaxChatEntries = limit }).Create()
	resend := func(n int) string {
		return writeOf(1, workload.NewBlob(fold.ChatChannel, fmt.Sprint(n), fold.Delta, testbed.Entries(fmt.Sprint("a", n))))
	}
	for n := range limit {
		w.Post(http.StatusCreated, resend(n))
	}
	// A look at each resend loads limit*limit/2. Remaking the summary in the background may load some.
	if loaded := w.Metric("chatfold_blobs_loaded_total"); loaded > limit*limit/10 {
		t.Errorf("%d resends loaded %v blobs", limit, loaded)
	}
	wantRefusal(t, w.Post(http.StatusRequestEntityTooLarge, resend(limit)), "--max-chat-entries")
}

func TestWhatSnapshotsRepeatDoesNotCountAgainstAChat(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, func(c *node.Config) { c.MaxChatEntries = 10 }).Create()
	for step := 1; step <= 30; step++ {
		w.Post(http.StatusCreated, writeOf(step, testbed.Snapshot(testbed.Entries("u1", "a1", "u2"))))
	}
	wantMessageIDs(w, "", `["u1","a1","u2"]`)
}

func TestASmallWriteOfMillionsOfEntriesIsRefused(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	empty := "[{}" + strings.Repeat(",{}", 999_998) + "]"
	first := workload.NewBlob(fold.ChatChannel, "1", fold.Delta, empty)
	second := first
	second.Version = "2"
	wantRefusal(t, w.Post(http.StatusRequestEntityTooLarge, writeOf(1, first, second)), "limit of 1000000 entries")
}

func TestAnObjectOfTooManyKeysIsRefused(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	keys := strings.Repeat(`"a":1,`, 50_000)
	for field, body := range map[string]string{
		"body":                        `{` + keys + `"thread_ts":"t1"}`,
		"checkpoint":                  `{"thread_ts":"t1","metadata":{},"checkpoint":{` + keys + `"v":1}}`,
		"checkpoint.channel_values":   checkpointBody("t1", "", wholeState(`{`+keys+`"v":1}`)),
		"checkpoint.channel_versions": checkpointBody("t1", "", `"checkpoint":{"channel_values":{},"channel_versions":{`+keys+`"v":1}}`),
		"channel_blobs[0]":            checkpointBody("t1", "", wholeState("{}"), `"channel_blobs":[{`+keys+`"v":1}]`),
	} {
		wantRefusal(t, w.Post(http.StatusBadRequest, body), field+" has more than the limit of 50000 keys")
	}
}

func TestAStateOfTooManyKeysToReadIsRefused(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), testbed.Scratch).Create()
	object := func(keys int) string { return "{" + strings.Repeat(`"a":1,`, keys-1) + `"b":2}` }
	wantRefusal(t, w.Post(http.StatusBadRequest, checkpointBody("t1", "", wholeState(`{"c":`+object(1_000_001)+"}"))), "limit of 1000000 keys")
	wantRefusal(t, w.Post(http.StatusBadRequest, writeOf(1, snapshotOf("c", object(999_999)), snapshotOf("d", object(2)))), "limit of 1000000 keys")
	w.Write("t1", "", snapshotOf("c", object(1_000_000)))
	wantJSON(t, "the state", stateAt(w, "t1"), `{"c":{"a":1,"b":2}}`)
}

func TestAWorkflowHasALimitOfPendingWrites(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), func(c *node.Config) { c.MaxChatRows = 2 }).Create()
	w.Write("t1", "")
	postPending(w, http.StatusOK, "t1", pendingWrite("a", 0, `"x"`), pendingWrite("a", 1, `"x"`))
	wantRefusal(t, postPending(w, http.StatusRequestEntityTooLarge, "t1", pendingWrite("a", 2, `"x"`)), "limit of 2 pending writes", "--max-chat-rows")
}

func TestAStateCannotGrowPastTheLimit(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, func(c *node.Config) { c.MaxChatSize = 10_000 }).Create()
	list := `["` + strings.Repeat("x", 3000) + `"]`
	for step, channel := range []string{"a", "b", "a"} {
		w.Post(http.StatusCreated, writeOf(step+1, workload.NewBlob(channel, "1", fold.Delta, list)))
	}
	more := workload.NewBlob("b", "1", fold.Delta, list)
	wantRefusal(t, w.Post(http.StatusRequestEntityTooLarge, writeOf(4, more)), "state", "--max-chat-size")
	w.Post(http.StatusRequestEntityTooLarge, writeOf(4, snapshotOf("c", list)))
	w.Post(http.StatusCreated, writeOf(4, more, snapshotOf("a", "[]")))
}
