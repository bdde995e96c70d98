package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/gorilla/websocket"
	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

func subscribeWith(w testbed.Workflow, fields ...string) string {
	return strings.Join(append([]string{fmt.Sprintf(`{"type":"subscribe","token":%q`, w.Token)}, fields...), ",") + "}"
}

func socketAfter(w testbed.Workflow, messages ...string) *testbed.Socket {
	w.T.Helper()
	socket := w.Dial()
	for _, message := range messages {
		socket.Send(message)
	}
	return socket
}

// itemKinds has a word for each item: blob or step.
func itemKinds(update testbed.Update) string {
	var kinds []string
	for _, item := range update.Items() {
		kinds = append(kinds, map[bool]string{true: "blob", false: "step"}[item.Get("value").Exists()])
	}
	return strings.Join(kinds, " ")
}

func TestBadSocketMessagesCloseWith4400(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	w.Write("t1", "")
	reader := w.Reader()
	for named, messages := range map[string][]string{
		"JSON object":           {`hello`},
		"with a type":           {`{"type":7}`},
		"first message":         {`{"type":"fold","fold":"client"}`},
		"token has the wrong":   {`{"type":"subscribe","token":7}`},
		"fold must be":          {subscribeWith(w, `"fold":"both"`)},
		"channels has the":      {subscribeWith(w, `"channels":"status"`)},
		"limit of 100":          {subscribeWith(w, `"channels":[`+numbered(101, `"c%d"`)+"]")},
		"1 to 255":              {subscribeWith(w, `"channels":["`+wideName(256)+`"]`)},
		"ui_chat_log":           {subscribeWith(w, `"channels":["ui_chat_log"]`)},
		"--reader-channel":      {subscribeWith(reader, `"channels":["status","conversation_history"]`)},
		"reader token may not":  {subscribeWith(w, `"channels":["secret"]`), fmt.Sprintf(`{"type":"token","token":%q}`, reader.Token)},
		"once subscribed":       {subscribeWith(w), subscribeWith(w)},
		`"client" or "server"`:  {subscribeWith(w), `{"type":"fold"}`},
		"limit of 65536 bytes":  {padded(subscribeWith(w), 64<<10+1)},
		"larger than the limit": {subscribeWith(w), padded(`{"type":"fold","fold":"client"}`, 64<<10+1)},
	} {
		wantNamed(t, socketAfter(w, messages...).Closed(4400), named)
	}
	binary := w.Dial()
	testbed.Must(t, binary.WriteMessage(websocket.BinaryMessage, []byte(subscribeWith(w))))
	wantNamed(t, binary.Closed(4400), "text")

	w = w.Create()
	for _, message := range []string{
		padded(subscribeWith(w), 64<<10),
		subscribeWith(w, `"channels":[`+numbered(99, `"c%d"`)+`,"`+wideName(255)+`"]`),
		subscribeWith(w, `"cursor":"malformed"`, `"unknown":1`),
	} {
		wantJSON(t, "an empty chat", socketAfter(w, message).Next()[0],
			`{"type":"update","keep":0,"items":[],"features":["edits","runs","attempts","attachments","owners"],`+
				`"alternatives":{},"channel_values":{},"incomplete":false,"cursor":null}`)
	}
}

func TestSocketMessageThatInflatesPastItsCapCostsLittle(t *testing.T) {
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	bomb, socket := []byte(padded(subscribeWith(w), 48<<20)), w.Dial()
	testbed.Must(t, socket.SetCompressionLevel(6)) // which makes it less than 64 KiB
	allocated := bytesAllocated(func() {
		_ = socket.WriteMessage(websocket.TextMessage, bomb) // the server need not wait for all of it
		wantNamed(t, socket.Closed(4400), "limit of 65536 bytes")
	})
	if allocated > 8<<20 {
		t.Errorf("both ends allocated %d bytes", allocated)
	}
}

func TestMessagesOfUnknownTypesAreIgnored(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	const unknown = `{"type":"typing","token":7,"fold":"sideways"}`
	socket := socketAfter(w, unknown, subscribeWith(w, `"features":["later",{"v":2}]`), unknown)
	socket.Next()
	w.Write("t1", "")
	if socket.Next().Get("features").Exists() {
		t.Error("the features came again")
	}
	socket.Send(`{"type":"token","token":"wrong"}`)
	socket.Closed(4401) // and not 4400, which would have come first
}

func TestSocketThatNeverSubscribesIsToldToComeBack(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), func(config *node.Config) { config.SubscribeTimeout = time.Second }).Create()
	var subscribed *testbed.Socket
	testbed.Eventually(t, "a socket subscribes in time", func() bool {
		subscribed = w.Subscribe(new(testbed.Copy), "server")
		_, err := subscribed.TryNext()
		return err == nil
	})
	wantNamed(t, w.Dial().Closed(websocket.CloseTryAgainLater), "limit of 1s")
	w.Write("t1", "")
	subscribed.Next()
}

func TestOpenSocketsAreCapped(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), func(config *node.Config) { config.MaxSockets = 2 }).Create()
	w.Expect(http.StatusBadRequest, http.MethodGet, w.Path("/subscribe"), "") // a failed handshake gives its place back
	first, second := w.Subscribe(new(testbed.Copy), "server"), w.Subscribe(new(testbed.Copy), "server")
	second.Next()
	full := w.Expect(http.StatusServiceUnavailable, http.MethodGet, w.Path("/subscribe"), "")
	wantRefusal(t, full, "limit of 2", "--max-sockets")
	if status := handshakeStatus(w, w.URL); status != http.StatusServiceUnavailable || full.Header.Get("Retry-After") == "" {
		t.Errorf("a third socket got %d, and Retry-After is %q", status, full.Header.Get("Retry-After"))
	}
	testbed.Must(t, first.Close())
	testbed.Eventually(t, "there is room", func() bool { return handshakeStatus(w, w.URL) == http.StatusSwitchingProtocols })
}

func TestCloseCodesSayWhetherToComeBack(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t))
	w, deleted := server.Create(), server.Create()
	live := func(w testbed.Workflow) *testbed.Socket {
		socket := w.Subscribe(new(testbed.Copy), "server")
		socket.Next()
		return socket
	}
	renewed := func(token string) *testbed.Socket {
		socket := live(w.Reader())
		socket.Send(fmt.Sprintf(`{"type":"token","token":%q}`, token))
		return socket
	}
	wantNamed(t, renewed("wrong").Closed(4401), "not valid")
	wantNamed(t, renewed(deleted.Reader().Token).Closed(4404), "not found")
	wantNamed(t, renewed(signedToken(t, jwt.SigningMethodHS256, []byte(testbed.Token), readerClaims(time.Second, w.ID))).Closed(4401), "expired")

	watching := live(deleted)
	deleted.Expect(http.StatusNoContent, http.MethodDelete, deleted.Path(""), "")
	wantNamed(t, watching.Closed(4404), "not found")
	wantNamed(t, deleted.Subscribe(new(testbed.Copy), "server").Closed(4404), "not found")

	watching = live(w)
	go server.Stop()
	wantNamed(t, watching.Closed(websocket.CloseServiceRestart), "restarting")
}

func TestChannelsAndAlternativesComeWholeWhenTheyChange(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	plan := func(action fold.Action, value string) workload.Blob {
		return workload.NewBlob("plan", "1", action, value)
	}
	w.Write("t1", "", testbed.Status("Execution"), plan(fold.Snapshot, `{"steps":[1]}`), workload.NewBlob("secret", "1", fold.Snapshot, "1"))
	socket := w.Reader().Subscribe(new(testbed.Copy), "client", "status", "plan")
	want := func(fields string) {
		t.Helper()
		wantJSON(t, "update", socket.Next().Get("{alternatives,channel_values}").Raw, fields)
	}
	want(`{"alternatives":{},"channel_values":{"status":"Execution","plan":{"steps":[1]}}}`)
	w.Write("t2", "t1", testbed.Delta(testbed.Entries("u1")), testbed.Status("Execution"))
	want(`{}`)
	w.Write("t3", "t2", plan(fold.Delta, `{"steps":[2]}`))
	want(`{"channel_values":{"status":"Execution","plan":{"steps":[1,2]}}}`)
	w.Write("t4", "t1", testbed.Delta(testbed.Entries("u2")))
	want(`{"alternatives":{"t4":1},"channel_values":{"status":"Execution","plan":{"steps":[1]}}}`)
	w.Post(http.StatusCreated, checkpointBody("t5", "t4", `"channel_keys":["secret"]`))
	want(`{"channel_values":{}}`)
	wantJSON(t, "with the service token", w.Subscribe(new(testbed.Copy), "server", "secret", "unknown").Next().Get("channel_values").Raw, `{"secret":1}`)
}

func TestWhoFoldsFollowsFoldAndFoldVersion(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	const hidden = `{"message_id":"h","secret":"HIDDEN","additional_context":[{"category":"orbit_context","content":"HIDDEN"}]}`
	ofSize := func(size int) string { return padded(testbed.Entries(fmt.Sprint("a", size)), size) }
	for i, blob := range []workload.Blob{
		testbed.Delta(`{"HIDDEN":1}`), testbed.Delta(`["HIDDEN",` + hidden + "]"), testbed.Snapshot(ofSize(64 << 10)),
		testbed.Snapshot(ofSize(64<<10 + 1)), testbed.Snapshot(`[{"content":"no id"}]`), testbed.Delta(`[{"content":"no id"}]`),
	} {
		w.Write(workload.ThreadTS(i+1), workload.ThreadTS(i), blob)
	}
	const mixed, steps = "blob blob blob step step blob", "step step step step step step"
	version := func(n int) string { return fmt.Sprintf(`"fold_version":%d`, n) }
	for fields, want := range map[string]string{
		`"fold":"client"`: mixed, `"fold":"client",` + version(fold.Version): mixed, `"fold":"client",` + version(fold.Version+1): steps,
		`"fold":"server"`: steps, `"cursor":null`: steps,
	} {
		socket := socketAfter(w, subscribeWith(w, fields))
		update := socket.Next()
		if got := itemKinds(update); got != want || strings.Contains(update[0], "HIDDEN") {
			t.Errorf("with %s the items are %q, want %q, and nothing hidden: %.1000s", fields, got, want, update[0])
		}
		wantJSON(t, fields, socket.Copy.Messages(), w.Messages())
	}

	socket, step := w.Subscribe(new(testbed.Copy), "server"), 6
	socket.Next()
	for _, c := range [][2]string{
		{`"fold":"client",` + version(fold.Version), "blob"}, {`"fold":"server"`, "step"},
		{`"fold":"client"`, "blob"}, {`"fold":"client",` + version(fold.Version+1), "step"},
		{`"fold":"client"`, "step"}, // the version holds until another is named
		{`"fold":"client",` + version(fold.Version), "blob"},
	} {
		socket.Send(`{"type":"fold",` + c[0] + "}")
		// The switch has no answer, and a write may overtake it.
		testbed.Eventually(t, "items follow "+c[0], func() bool {
			step++
			w.Write(workload.ThreadTS(step), workload.ThreadTS(step-1), testbed.Delta(testbed.Entries(fmt.Sprint("a", step))))
			return itemKinds(socket.Next()) == c[1]
		})
	}
	wantJSON(t, "after switching", socket.Copy.Messages(), w.Messages())
}

func TestLongUpdateIsSplit(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), testbed.Scratch).Create().WriteAll(workload.OneGroup(12, 10, 150_000))
	for _, folder := range []string{"client", "server"} {
		socket := w.Subscribe(new(testbed.Copy), folder, "status")
		update := socket.Next()
		if len(update) < 3 || len(update.Items()) != 12 {
			t.Fatalf("%d items came in %d parts, want 12 in at least 3", len(update.Items()), len(update))
		}
		for i, part := range update {
			first, last := i == 0, i == len(update)-1
			if !gjson.Valid(part) || gjson.Get(part, "keep").Exists() != first ||
				gjson.Get(part, "more").Bool() == last || gjson.Get(part, "cursor").Exists() != last {
				t.Errorf("part %d of %d has the keys %s", i+1, len(update), gjson.Get(part, "@keys").Raw)
			}
		}
		wantJSON(t, "the copy", socket.Copy.Messages(), w.Messages())
	}
}
