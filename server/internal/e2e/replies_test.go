package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

// wantJSON compares values, with numbers spelled alike.
func wantJSON(t testing.TB, what, got, want string) {
	t.Helper()
	if !json.Valid([]byte(got)) || !rawjson.Same(got, want) {
		t.Errorf("%s:\n got %.600s\nwant %.600s", what, got, want)
	}
}

func wantNamed(t testing.TB, message string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(message, part) {
			t.Errorf("message %q does not name %q", message, part)
		}
	}
}

func wantRefusal(t testing.TB, reply testbed.Reply, parts ...string) {
	t.Helper()
	wantNamed(t, reply.Get("message").Str, parts...)
}

func wantMessageIDs(w testbed.Workflow, query, want string) {
	w.T.Helper()
	wantJSON(w.T, "messages"+query, w.Get("/messages"+query).Get("messages.#.message_id").Raw, want)
}

// checkpointBody is a valid write with these fields too. Of a repeated field the last counts.
func checkpointBody(threadTS, parentTS string, fields ...string) string {
	start := fmt.Sprintf(`{"thread_ts":%q,"parent_ts":%s,"checkpoint":{"v":4},"metadata":{}`, threadTS, rawjson.QuoteOrNull(parentTS))
	return strings.Join(append([]string{start}, fields...), ",") + "}"
}

func wholeState(values string) string { return `"checkpoint":{"v":4,"channel_values":` + values + "}" }

func stateAt(w testbed.Workflow, threadTS string) string {
	w.T.Helper()
	return w.Get("/checkpoints/by_thread_ts?thread_ts=" + threadTS).Get("checkpoint.channel_values").Raw
}

func pendingWrite(task string, index int, data string) string {
	return fmt.Sprintf(`{"task":%q,"idx":%d,"channel":"c","write_type":"msgpack","data":%s}`, task, index, data)
}

func postPending(w testbed.Workflow, status int, threadTS string, writes ...string) testbed.Reply {
	w.T.Helper()
	body := fmt.Sprintf(`{"thread_ts":%q,"checkpoint_writes":%s}`, threadTS, rawjson.List(writes))
	return w.Expect(status, http.MethodPost, w.Path("/checkpoint_writes_batch"), body)
}

// queryNumber reads one number behind the server's back.
func queryNumber(t testing.TB, database, query string, args ...any) (number int) {
	t.Helper()
	db := testbed.SQL(t, database)
	defer db.Close()
	testbed.Must(t, db.QueryRow(query, args...).Scan(&number))
	return number
}
