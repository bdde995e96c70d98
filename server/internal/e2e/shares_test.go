package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// shareOf returns the workflow as the holder of a new share has it, and that share's id.
func shareOf(w testbed.Workflow) (testbed.Workflow, string) {
	w.T.Helper()
	made := w.Expect(http.StatusCreated, http.MethodPost, w.Path("/shares"), "")
	return w.Via(w.With(made.Get("token").Str)), made.Get("id").Str
}

func userSays(text string, files ...string) workload.Blob {
	parts := make([]string, len(files))
	for i, id := range files {
		parts[i] = fmt.Sprintf(`{"type":"attachment","attachment":%q}`, id)
	}
	return testbed.Delta(fmt.Sprintf(`[{"message_id":%q,"message_type":"user","content":%[1]q,"chatfold":{"parts":[%s]}}]`, text, strings.Join(parts, ",")))
}

func TestAShareShowsTheChatAsItStood(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database)
		w := answered(server, "hidden-owner")
		w.Describe(`{"title":"On hunter2hunter2","goal":"hidden goal"}`)
		w.Write("t2", "t1", userSays("hidden attempt", "kept", "dropped"), attachment("kept", "text/plain", "a"), attachment("dropped", "text/plain", "b"))
		w.Write("t3", "t1", userSays("hunter2hunter2", "kept", "own", "future"), attachment("own", "text/plain", "c"),
			workload.NewBlob(fold.StatusChannel, "1", fold.Snapshot, `"hidden status"`))
		w.ActAs("hidden-owner", http.StatusOK, rating("a1", 1, `"hidden comment"`))
		shared, _ := shareOf(w)
		messages, row := shared.Messages(), shared.Get("").Body
		wantText(t, "messages", shared.Get("/messages").Get("messages.#.content").Raw, `["Why?","So.","Thus.","hunter2hunter2"]`)
		wantText(t, "alternatives", shared.Get("/messages").Get("messages.3.alternative_count").Raw, "0")
		wantText(t, "row", shared.Get("").Get("[title,last_message.content]").Raw, `["On hunter2hunter2","hunter2hunter2"]`)

		// A blob that joins the shared checkpoint, a later turn, another attempt, and a run with a draft.
		w.Write("t3", "t1", workload.NewBlob(fold.ChatChannel, "late", fold.Delta, `[{"message_id":"l","content":"hidden late blob"}]`))
		w.Write("t4", "t3", userSays("hidden later"), attachment("future", "text/plain", "d"), attachment("own", "text/plain", "hidden"))
		w.Write("t5", "t1", userSays("hidden retry"))
		w.StartRun("hidden-run").Send(testbed.Text("d", "hidden draft"))
		wantText(t, "later messages", shared.Messages(), messages)
		wantText(t, "later row", shared.Get("").Body, row)
		for _, route := range []string{"/messages?thread_ts=t2", "/messages?thread_ts=t4", "/attachments/dropped", "/attachments/future"} {
			shared.Expect(http.StatusNotFound, http.MethodGet, w.Path(route), "")
		}
		wantText(t, "files", shared.Get("/attachments/kept").Body+shared.Get("/attachments/own").Body, "ac")

		// A copy that a reader of the whole chat has left is cut back.
		var held testbed.Copy
		w.Subscribe(&held, "server").Next()
		socket := shared.Subscribe(&held, "server", "status")
		sent := row + messages + strings.Join(socket.Next(), "") + strings.Join(shared.Subscribe(new(testbed.Copy), "client", "*").Next(), "")
		wantText(t, "socket", held.Messages(), messages)
		withRuns := shared.Dial()
		withRuns.Send(string(shared.RunSubscription()))
		sent += strings.Join(withRuns.Next(), "")

		w.Expect(http.StatusOK, http.MethodPost, w.Path("/redactions"), `{"text":"hunter2hunter2"}`)
		socket.Next()
		wantText(t, "after the first update", withRuns.Next().Get("[type,epoch]").Raw, `["update",1]`)
		wantText(t, "redacted socket", held.Messages(), shared.Messages())
		wantText(t, "redacted row", shared.Get("").Get("[title,last_message.content]").Raw, `["On [redacted]","[redacted]"]`)
		w.Describe(`{"title":"hidden title"}`)
		wantText(t, "renamed", shared.Get("").Get("title").Str, "Why?")
		if strings.Contains(sent+shared.Messages(), "hidden") {
			t.Errorf("the share got %s", sent)
		}
	})
}

func TestEveryRouteWithASharesToken(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t))
	w, other := server.Create(), server.Create()
	empty, _ := shareOf(w)
	w.Write("t1", "", userSays("Look", attachmentID), attachment(attachmentID, "text/plain", "notes"))
	wantText(t, "shared while empty", empty.Get("/messages").Get("messages").Raw, "[]")
	shared, _ := shareOf(w)
	wrong := w.Via(w.With(shared.Token[:len(shared.Token)-26] + strings.Repeat("A", 26)))
	moved := other.Via(w.With(strings.Replace(shared.Token, fmt.Sprint(w.ID), fmt.Sprint(other.ID), 1)))
	strangers := []testbed.Workflow{wrong, moved, other.Via(shared.Client)}
	for _, call := range slices.Concat(baseCalls, routeCalls) {
		if call.method != http.MethodGet || !slices.Contains([]string{"/{id}", "/{id}/messages", "/{id}/attachments/{attachment}"}, call.path) {
			call.send(shared, http.StatusForbidden)
			continue
		}
		call.send(shared, http.StatusOK)
		for _, stranger := range strangers {
			call.send(stranger, http.StatusNotFound)
		}
	}
	for _, stranger := range strangers {
		stranger.Subscribe(new(testbed.Copy), "server").Closed(4404)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+api.GraphQLPath, strings.NewReader(testbed.GraphQLBody(testbed.PanelQuery, w.Variables())))
	testbed.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+shared.Token)
	response, err := http.DefaultClient.Do(request)
	testbed.Must(t, err)
	defer response.Body.Close()
	wantText(t, "GraphQL", response.Status, "403 Forbidden")

	list, _, err := websocket.DefaultDialer.Dial(strings.Replace(w.SocketURL(), w.Path("/subscribe"), "/subscribe", 1), nil) //nolint:bodyclose // the socket has it
	testbed.Must(t, err)
	defer list.Close()
	testbed.Must(t, list.WriteJSON(map[string]any{"type": "subscribe", "token": shared.Token, "titles_only": true}))
	if _, _, err := list.ReadMessage(); !websocket.IsCloseError(err, 4401) {
		t.Errorf("a list's socket ended with %v", err)
	}
	for first, second := range map[testbed.Workflow]string{shared: w.Token, w: shared.Token} {
		socket := first.Subscribe(new(testbed.Copy), "server")
		socket.Next()
		socket.Send(fmt.Sprintf(`{"type":"token","token":%q}`, second))
		socket.Closed(4401)
	}
}

func TestRevokingOrDeletingEndsAShareOnEveryNode(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database)
		far := server
		if strings.HasPrefix(database, "postgres") {
			far = testbed.Start(t, database)
		}
		w := answered(server, "ann")
		var id string
		for _, end := range []func(){
			func() { w.Expect(http.StatusNoContent, http.MethodDelete, w.Path("/shares/"+id), "") },
			func() { w.ActAs("ann", http.StatusOK, `"type":"unshare","share":"`+id+`"`) },
			func() { w.ActAs("ann", http.StatusOK, `"type":"unshare"`) },
			func() { w.Expect(http.StatusNoContent, http.MethodDelete, "?owner=ann", "") },
		} {
			var shared testbed.Workflow
			shared, id = shareOf(w)
			shared = w.Via(far.With(shared.Token))
			socket := shared.Subscribe(new(testbed.Copy), "server")
			socket.Next()
			end()
			shared.Expect(http.StatusNotFound, http.MethodGet, w.Path("/messages"), "")
			socket.Closed(4404)
		}
	})
}

func TestSharesAreMadeOnceUpToTheirLimitAndAreNotExported(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t))
	w := answered(server, "ann")
	export := w.Get("/export").Body
	w.ActAs("bob", http.StatusNotFound, `"type":"share","id":"s"`)
	first := w.ActAs("ann", http.StatusOK, `"type":"share","id":"s"`).Get("share")
	var last string
	for range store.MaxShares - 1 {
		_, last = shareOf(w)
	}
	w.ActAs("ann", http.StatusRequestEntityTooLarge, `"type":"share","id":"more"`)
	wantText(t, "repeated", w.ActAs("ann", http.StatusOK, `"type":"share","id":"s"`).Get("share").Raw, first.Raw)
	wantText(t, "export", w.Get("/export").Body, export)

	w.Expect(http.StatusNoContent, http.MethodDelete, w.Path("/shares/"+last), "")
	w.ActAs("bob", http.StatusNotFound, `"type":"unshare"`)
	w.Via(w.With(first.Get("token").Str)).Messages()
	wantText(t, "shared", w.Get("").Get("shared").Raw, "true")
	w.Expect(http.StatusNoContent, http.MethodDelete, w.Path("/shares"), "")
	wantText(t, "no longer shared", w.Get("").Get("shared").Raw, "")
}

func TestAShareGetsNothingThatTheChatNoLongerShowed(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	answer := func(text, own string) string {
		return fmt.Sprintf(`[{"message_id":"a","message_type":"agent","content":%q,"chatfold":{%s}}]`, text, own)
	}
	const namesFile = `"parts":[{"type":"attachment","attachment":"edited"}]`
	w.Write("t1", "", userSays("hidden before the clear", "cleared"), attachment("cleared", "text/plain", "a"))
	w.Write("t2", "t1", testbed.Delta("null"))
	w.Write("t3", "t2", userSays("Why?"), attachment("unnamed", "text/plain", "b"))
	w.Write("t4", "t3", testbed.Delta(answer("hidden original", namesFile)), attachment("edited", "text/plain", "c"))
	w.Write("t5", "t4", testbed.Delta(answer("hidden edit", `"edit":true`)))
	w.Write("t6", "t5", testbed.Delta(answer("So.", `"edit":true`)))
	w.Write("t7", "t6", testbed.Snapshot(answer("hidden in a snapshot", "")))
	shared, _ := shareOf(w)
	wantText(t, "messages", shared.Get("/messages").Get("messages.#.content").Raw, `["Why?","So."]`)

	var held testbed.Copy
	sent := shared.Get("").Body + shared.Messages()
	for _, fold := range []string{"server", "client"} {
		held = testbed.Copy{}
		sent += strings.Join(shared.Subscribe(&held, fold).Next(), "")
		wantText(t, fold, held.Messages(), shared.Messages())
	}
	if strings.Contains(sent, "hidden") {
		t.Errorf("the share got %s", sent)
	}
	for _, id := range []string{"cleared", "unnamed", "edited"} {
		shared.Expect(http.StatusNotFound, http.MethodGet, w.Path("/attachments/"+id), "")
	}
	wantText(t, "items after a reconnect", shared.Subscribe(&held, "client").Next().Get("items").Raw, "[]")

	// The share's steps cannot be rewound to before an edit, so a reader of the whole chat keeps none of them.
	w.Write("t8", "t4", userSays("Again"))
	w.Subscribe(&held, "client").Next()
	wantText(t, "a reader after the share", held.Messages(), w.Messages())
}

func TestAParentThatArrivesLateAddsNothingToAShare(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		w.Write("t1", "", userSays("hidden"))
		w.Write("t3", "t2", userSays("Why?"))
		shared, _ := shareOf(w)
		before := shared.Get("/messages")
		wantText(t, "shared", before.Get("[messages.#.content,incomplete]").Raw, `[["Why?"],true]`)
		w.Write("t2", "t1", userSays("hidden too"))
		wantText(t, "whole", w.Get("/messages").Get("total").Raw, "3")
		wantText(t, "shared afterwards", shared.Get("/messages").Body, before.Body)
		var held testbed.Copy
		shared.Subscribe(&held, "server").Next()
		wantText(t, "socket", held.Messages(), before.Get("messages").Raw)
	})
}

func TestAnOperatorCanKeepUsersFromSharing(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t), withAgent(t, answering), func(config *node.Config) { config.Agent.AgentNoSharing = true })
	w := newChat(actor(server, "ann"), "1")
	act(w, http.StatusForbidden, fmt.Sprintf(`{"workflow":%d,"type":"share","id":"s"}`, w.ID))
	wantText(t, "shared", w.Get("").Get("shared").Raw, "")
	shared, _ := shareOf(w.Via(server.Client))
	act(w, http.StatusOK, fmt.Sprintf(`{"workflow":%d,"type":"unshare"}`, w.ID))
	shared.Expect(http.StatusNotFound, http.MethodGet, w.Path(""), "")
}
