package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

const spent = "#.[model,input_tokens,output_tokens]"

func reportUsage(w testbed.Workflow, format string, calls ...string) {
	w.T.Helper()
	w.Expect(http.StatusOK, http.MethodPost, w.Path("/writes"), fmt.Sprintf(`{"writes":[{"usage":{"format":%q,"calls":[%s]}}]}`, format, strings.Join(calls, ",")))
}

func modelCall(id any, model string, tokens any) string {
	return fmt.Sprintf(`{"call":"%v","model":%q,"input_tokens":%v,"output_tokens":1}`, id, model, tokens)
}

func TestEveryWayToEraseAChatTakesAllThatIsAroundIt(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.Scratch)
		get := func(path string) testbed.Reply { return server.Expect(http.StatusOK, http.MethodGet, path, "") }
		for _, erase := range []func(testbed.Workflow){
			func(w testbed.Workflow) { server.Expect(http.StatusNoContent, http.MethodDelete, w.Path(""), "") },
			func(w testbed.Workflow) { w.ActAs("ann", http.StatusOK, `"type":"delete"`) },
			func(testbed.Workflow) { server.Expect(http.StatusNoContent, http.MethodDelete, "?owner=ann", "") },
			func(testbed.Workflow) {
				testbed.Start(t, database, func(c *node.Config) { c.Retention = time.Hour })
				testbed.Eventually(t, "retention has run", func() bool { return get("").Body == "[]" })
			},
		} {
			w := answered(server, "ann")
			// None of what follows is activity, which would keep the chat from retention.
			testbed.Exec(t, database, "UPDATE chatfold_workflows SET updated_at = 1")
			for _, action := range []string{rating("a1", 1, `"fine"`), `"type":"pin"`, `"type":"archive"`, `"type":"rename","title":"Mine"`} {
				w.ActAs("ann", http.StatusOK, action)
			}
			reportUsage(w, "langchain.js", modelCall(1, "m", 2))
			shared, _ := shareOf(w)
			socket := shared.Subscribe(new(testbed.Copy), "server")
			socket.Next()
			counts := func() string {
				return get("?owner=ann&q=thus").Get("#").Raw + get("/feedback").Get("#").Raw + get("/usage").Get("#").Raw
			}
			wantText(t, "matches, feedback and usage", counts(), "111")

			erase(w)
			wantText(t, "after erasing", counts(), "000")
			shared.Expect(http.StatusNotFound, http.MethodGet, w.Path("/messages"), "")
			socket.Closed(4404)
			for _, table := range []string{"words", "feedback", "usage", "shares", "done_actions"} {
				testbed.Eventually(t, table+" is empty", func() bool { return queryNumber(t, database, "SELECT count(*) FROM chatfold_"+table) == 0 })
			}
		}
	})
}

func TestUsageKeepsWithinItsLimits(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database, testbed.Scratch).Create()
		reportUsage(w, "langchain.js", modelCall("a", "gpt-4ogpt-4ogpt-4o", 1<<40), modelCall("b", "gpt-4o", -5), modelCall("c", "aaaaaa", 1), "7")
		reportUsage(w, "other", modelCall("d", "nano-nano-", 1))
		many := make([]string, store.MaxUsage+1)
		for i := range many {
			many[i] = modelCall(i, "many", 1)
		}
		reportUsage(w, "langchain.py", many...)
		wantText(t, "usage", w.Expect(http.StatusOK, http.MethodGet, "/usage", "").Get(spent).Raw,
			fmt.Sprintf(`[["aaaaaa",1,1],["gpt-4o",%d,2],["many",%d,%[2]d],["nano-nano-",1,1]]`, store.MaxTokens, store.MaxUsage))
	})
}
