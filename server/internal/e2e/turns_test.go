package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

// sendTo posts a message, whose text is its id, to the thread that some fields name.
func sendTo(c *testbed.Client, status int, thread, id string, workflow int64) testbed.Reply {
	named := ""
	if workflow != 0 {
		named = fmt.Sprintf(`,"workflow":%d`, workflow)
	}
	return c.Expect(status, http.MethodPost, "/turns",
		fmt.Sprintf(`{"format":"langchain.js",%s,"holder":%[2]q,"action":{"type":"send","id":%[2]q,"text":%[2]q%s}}`, thread, id, named))
}

func failRun(w testbed.Workflow, run, at string) {
	w.Expect(http.StatusOK, http.MethodPost, w.Path("/turns/end"), fmt.Sprintf(`{"format":"langchain.js","run":%q,"at":%q,"state":"failed"}`, run, at))
}

func TestAnActionFindsItsThreadWhateverTheNodeRemembers(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		deaf := func(c *node.Config) { c.Notify = "off" }
		server, other := testbed.Start(t, database, testbed.Scratch, deaf), testbed.Start(t, database, testbed.Scratch, deaf)
		turn := func(thread, id string, workflow int64) testbed.Workflow {
			w := testbed.Workflow{Client: other.Client, ID: sendTo(server.Client, http.StatusOK, thread, id, workflow).Get("workflow").Int()}
			failRun(w.Via(server.Client), id, "")
			return w
		}
		expect := func(w testbed.Workflow, want string) {
			t.Helper()
			if got := w.Get("/messages").Get("messages.#.content").Raw; got != want {
				t.Errorf("the chat has %s, want %s", got, want)
			}
		}
		first := turn(`"key":"k"`, "a", 0)
		first.Describe(`{"key":"moved","owner":"ann"}`)
		sendTo(server.Client, http.StatusNotFound, `"key":"k"`, "stale", first.ID)
		second := turn(`"key":"k"`, "b", 0)
		expect(second, `["b"]`)

		second.Expect(http.StatusNoContent, http.MethodDelete, second.Path(""), "")
		expect(turn(`"key":"k"`, "c", 0), `["c"]`)

		turn(`"owner":"ann"`, "d", first.ID)
		first.Describe(`{"owner":"bob"}`)
		sendTo(server.Client, http.StatusNotFound, `"owner":"ann"`, "e", first.ID)
		expect(first, `["a","d"]`)
	})
}

func TestAMessageThatTheStateLacksGoesToTheAgentAgainWithoutARecord(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.Scratch)
		for key, c := range map[string]struct{ ran, want string }{
			"input":    {"[]", `["a","b"]`},
			"consumed": {`["__start__"]`, `["b"]`},
		} {
			thread := fmt.Sprintf(`"key":%q`, key)
			w := testbed.Workflow{Client: server.Client, ID: sendTo(server.Client, http.StatusOK, thread, "a", 0).Get("workflow").Int()}
			w.Post(http.StatusCreated, `{"run":"a","thread_ts":"t1","metadata":{},"checkpoint":{"chatfold":{}},"turn":{"format":"langchain.js","ran":`+c.ran+`}}`)
			failRun(w, "a", "t1")
			var records int
			testbed.Must(t, testbed.SQL(t, database).QueryRow(
				"SELECT count(*) FROM chatfold_blobs WHERE workflow_id = $1 AND channel = 'chatfold:turn'", w.ID).Scan(&records))
			if key == "input" && records != 0 {
				t.Errorf("the everyday start of a turn stored %d records", records)
			}
			elsewhere := testbed.Start(t, database, testbed.CacheOff)
			if got := sendTo(elsewhere.Client, http.StatusOK, thread, "b", 0).Get("plan.messages.#.content").Raw; got != c.want {
				t.Errorf("%s: the plan has %s, want %s", key, got, c.want)
			}
		}
	})
}
