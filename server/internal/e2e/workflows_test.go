package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

func listWorkflows(c *testbed.Client, query string) testbed.Reply {
	c.T.Helper()
	return c.Expect(http.StatusOK, http.MethodGet, query, "")
}

func TestOneKeyGivesOneWorkflow(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database)
		other := server.Expect(http.StatusCreated, http.MethodPost, "", `{"key":"Thread é"}`).Get("id").Raw
		replies := make([]testbed.Reply, 8)
		var callers sync.WaitGroup
		for i := range replies {
			callers.Go(func() {
				replies[i], _ = server.Try(http.MethodPost, "", fmt.Sprintf(`{"key":"thread é","goal":"%d"}`, i))
			})
		}
		callers.Wait()
		statuses := map[int]int{}
		for _, reply := range replies {
			statuses[reply.Status]++
			wantJSON(t, "workflow", reply.Body, replies[0].Body)
		}
		if statuses[http.StatusCreated] != 1 || statuses[http.StatusOK] != 7 {
			t.Errorf("statuses %v, want one 201 and seven 200", statuses)
		}
		wantJSON(t, "by key", listWorkflows(server.Client, "?key=thread+%C3%A9").Get("#.id").Raw, "["+replies[0].Get("id").Raw+"]")
		wantJSON(t, "by the other key", listWorkflows(server.Client, "?key=Thread+%C3%A9").Get("#.id").Raw, "["+other+"]")
		server.Create()
		for _, query := range []string{"?key=unknown", "?key=", "?key=Thread+%C3%A9&page=2"} {
			wantJSON(t, query, listWorkflows(server.Client, query).Body, "[]")
		}
	})
}

func TestListShowsNewestActivityFirst(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database)
		first, second, empty := server.Create(), server.Create(), server.Create()
		second.Write("t1", "", testbed.Delta(`[{"content":"hi","secret":1}]`))
		first.Write("t1", "", testbed.Snapshot(testbed.Entries("a1", "u1")), testbed.Status("input_required"))

		list := listWorkflows(server.Client, "?include=messages")
		wantJSON(t, "rows", list.Get("#.[id,status,last_message.content,messages.#]").Raw,
			fmt.Sprintf(`[[%d,"input_required","text of u1",2],[%d,null,"hi",1],[%d,null,0]]`, first.ID, second.ID, empty.ID))
		wantJSON(t, "history", list.Get("0.messages").Raw, first.Messages())
		wantJSON(t, "last message", list.Get("0.last_message").Raw, first.Get("/messages").Get("messages.1").Raw)
		wantJSON(t, "view", list.Get("1.last_message").Raw, `{"content":"hi","thread_ts":"t1","parent_ts":null}`)

		page := listWorkflows(server.Client, "?per_page=1&page=2")
		wantJSON(t, "second page", page.Body, "["+second.Get("").Body+"]")
		link := func(page int, relation string) string {
			return fmt.Sprintf(`<%s?page=%d&per_page=1>; rel=%q`, api.Base, page, relation)
		}
		for name, want := range map[string]string{
			"X-Page": "2", "X-Per-Page": "1", "X-Prev-Page": "1", "X-Next-Page": "3", "X-Total": "3", "X-Total-Pages": "3",
			"Link": link(1, "prev") + ", " + link(3, "next") + ", " + link(1, "first") + ", " + link(3, "last"),
		} {
			if got := page.Header.Get(name); got != want {
				t.Errorf("%s is %q, want %q", name, got, want)
			}
		}
	})
}

func TestPageOfWorkflowsCostsAFixedNumberOfQueries(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		writer := testbed.Start(t, database, testbed.Scratch)
		for i := range 20 {
			w := writer.Create()
			w.Write("t1", "", testbed.Snapshot(said("u1", photo(byte(i), 300))), testbed.Status("Execution")) // in a pack
			w.Write("t2", "t1", testbed.Delta(testbed.Entries("a1")))
		}
		costs := func(perPage int) (cold, warm testbed.Cost) {
			server := testbed.Start(t, database)
			read := func() {
				list := listWorkflows(server.Client, fmt.Sprintf("?include=messages&per_page=%d", perPage))
				wantJSON(t, "last row", list.Get(fmt.Sprintf("%d.[status,messages.#.message_id]", perPage-1)).Raw, `["Execution",["u1","a1"]]`)
			}
			return server.Cost(read), server.Cost(read)
		}
		coldOne, warmOne := costs(1)
		cold, warm := costs(20)
		if cold.Queries != coldOne.Queries && !testbed.OnCitus(t) || cold.Blobs != 20*2 {
			t.Errorf("cold, a page of 20 cost %+v and a page of 1 %+v", cold, coldOne)
		}
		if want := (testbed.Cost{Queries: 2}); warm != want || warmOne != want {
			t.Errorf("warm, a page of 20 cost %+v and a page of 1 %+v, want %+v", warm, warmOne, want)
		}
	})
}

func TestDeleteRemovesEveryRowAndItsIDNeverReturns(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database)
		kept := server.Create()
		kept.Write("t1", "", testbed.Delta(testbed.Entries("a1")))
		w := testbed.Workflow{Client: server.Client, ID: server.Expect(http.StatusCreated, http.MethodPost, "", `{"key":"k"}`).Get("id").Int()}
		w.WriteAll(workload.OneGroup(12, 10, 10)).Messages()
		postPending(w, http.StatusOK, "not yet written", pendingWrite("task", 0, `"x"`))
		reader := w.Reader()
		rows := func(table string) int {
			return queryNumber(t, database, "SELECT count(*) FROM chatfold_"+table+" WHERE workflow_id = $1", w.ID)
		}

		w.Expect(http.StatusNoContent, http.MethodDelete, w.Path(""), "")
		for _, table := range []string{"checkpoints", "blobs", "pending_writes"} {
			if left := rows(table); left > 0 {
				t.Errorf("%d rows are left in %s", left, table)
			}
		}
		for _, route := range routeCalls {
			wantRefusal(t, route.send(w, http.StatusNotFound), "workflow not found")
		}
		reader.Expect(http.StatusNotFound, http.MethodGet, w.Path("/messages"), "")
		wantMessageIDs(kept, "", `["a1"]`)

		server.Stop()
		if id := testbed.Start(t, database).Expect(http.StatusCreated, http.MethodPost, "", `{"key":"k"}`).Get("id").Int(); id <= w.ID {
			t.Errorf("after workflow %d was deleted, the next is %d", w.ID, id)
		}
	})
}

func TestADamagedChatDoesNotHideTheList(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	server := testbed.Start(t, database)
	sound, damaged := threeTurns(server, "a"), threeTurns(server, "b")
	testbed.Exec(t, database, "UPDATE chatfold_blobs SET data = zeroblob(stored_size) WHERE workflow_id = $1", damaged.ID)
	list := listWorkflows(server.Client, "?include=messages")
	wantJSON(t, "the ids", list.Get("#.id").Raw, fmt.Sprintf("[%d,%d]", damaged.ID, sound.ID))
	if list.Get("0.messages").Exists() || list.Get("0.last_message").Raw != "null" || list.Get("1.messages.#").Int() != 3 {
		t.Errorf("list = %s", list.Body)
	}
	damaged.Expect(http.StatusInternalServerError, http.MethodGet, damaged.Path("/messages"), "")
}

func TestAReaderGetsNoStatusThatItMayNotSubscribeTo(t *testing.T) {
	t.Parallel()
	w := threeTurns(testbed.Start(t, testbed.SQLite(t), func(c *node.Config) { c.ReaderChannel = []string{"plan"} }), "a")
	if service, reader := w.Get("").Get("status").Raw, w.Reader().Get("").Get("status").Raw; service != `"Execution"` || reader != "null" {
		t.Errorf("the service token reads %s, and a reader %s", service, reader)
	}
}

func TestAListWithMessagesShowsWhatEachChatDoes(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		writer, reader := testbed.Start(t, database, testbed.Scratch), testbed.Start(t, database)
		short, long, old := writer.Create().WriteAll(workload.OneGroup(8, 10, 20_000)), writer.Create(), threeTurns(writer, "a")
		long.Write("t1", "", testbed.Delta(said("u1", strings.Repeat("long ", 500_000))))
		old.Unshare(database)
		for _, change := range []func(){
			func() { writer.Create() },
			func() { old.Write("t4", "t2", testbed.Delta(said("u4", secret+photo(1, 300)))) },
			func() { old.Redact(secret) },
			func() { short.Describe(`{"title":"A title"}`) },
		} {
			change()
			for _, row := range listWorkflows(reader.Client, "?include=messages").Get("@this").Array() {
				wantJSON(t, "messages", row.Get("messages").Raw, testbed.Workflow{Client: writer.Client, ID: row.Get("id").Int()}.Messages())
			}
		}
	})
}

func TestTheLinksOfAnOwnersWholeRowsRepeatNoneThatMoves(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch)
	for range 4 {
		server.CreateWith(`{"owner":"ann"}`)
	}
	first := listWorkflows(server.Client, "?owner=ann&per_page=2")
	server.CreateWith(`{"owner":"ann"}`)
	next, _, _ := strings.Cut(strings.TrimPrefix(first.Header.Get("Link"), "<"+api.Base), ">")
	wantJSON(t, "the second page", listWorkflows(server.Client, next).Get("#.id").Raw, "[2,1]")
	wantJSON(t, "the total", first.Header.Get("X-Total"), "4")
}
