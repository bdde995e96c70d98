package cli

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestFeedbackComesWithItsConversationAlsoFromACopy(t *testing.T) {
	inEmptyFolder(t)
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch)
	w := server.CreateWith(`{"owner":"ann","key":"k","pinned":true,"archived":true,"title":"Mine","title_by_user":true}`)
	const entry = "{\"message_id\":%[1]q,\"message_type\":%[2]q,\"content\":[\n%[1]q]}"
	w.Write("t1", "", testbed.Delta("["+fmt.Sprintf(entry, "q", "user")+"]"))
	w.Write("t2", "t1", testbed.Delta("["+fmt.Sprintf(entry, "abandoned", "agent")+"]"))
	const answers = 101 // more than a page
	var entries []string
	for i := range answers {
		entries = append(entries, fmt.Sprintf(entry, fmt.Sprintf("a%03d", i), "agent"))
	}
	w.Write("t3", "t1", testbed.Delta("["+strings.Join(entries, ",")+"]"))
	w.ActAs("ann", http.StatusOK, `"type":"feedback","thread_ts":"t2","message_id":"abandoned","score":-1,"comment":"No\nway"`)
	for i := range answers {
		w.ActAs("ann", http.StatusOK, fmt.Sprintf(`"type":"feedback","thread_ts":"t3","message_id":"a%03d","score":1`, i))
	}

	at := []string{"--url", server.URL, "--token", testbed.Token}
	printed := chatfold(t, "", append([]string{"feedback"}, at...)...).output()
	lines := strings.Split(strings.TrimSpace(printed), "\n")
	if len(lines) != answers+1 {
		t.Fatalf("it printed %d lines", len(lines))
	}
	const fetches = `chatfold_request_seconds_count{route="GET ` + api.Base + `/{id}/messages"}`
	if got := server.Metric(fetches); got != 2 {
		t.Errorf("it fetched messages %v times, want once for each attempt", got)
	}
	for i, want := range []string{`[1,"abandoned",-1,"No\u000away",["q","abandoned"]]`, `[1,"a000",1,null,["q","a000"]]`} {
		if got := gjson.Get(lines[i], "[workflow,message_id,score,comment,messages.#.message_id]").Raw; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}

	export := w.Get("/export").Body
	chatfold(t, export, "import").prints("1\n")
	chatfold(t, export, "import").prints("1\n")
	chatfold(t, "", "feedback", "--owner", "ann").prints(printed)
	chatfold(t, "", "feedback", "--owner", "bob").prints("")
	chatfold(t, "", "feedback", "--since", "yesterday").fails("since", "2026-01-31T12:00:00Z")
	if got := gjson.Get(chatfold(t, "", "export", "1").output(), "workflow.[pinned,archived,title_by_user]").Raw; got != "[true,true,true]" {
		t.Errorf("the copy has %s", got)
	}
}

func TestACopyHasAllThatIsAroundItsChatButShares(t *testing.T) {
	inEmptyFolder(t)
	w := testbed.Start(t, testbed.SQLite(t), testbed.Scratch).CreateWith(`{"owner":"ann","key":"k"}`)
	w.Write("t1", "", testbed.Delta(`[{"message_id":"a","message_type":"agent","content":"Zanzibar"}]`))
	for _, action := range []string{`"feedback","thread_ts":"t1","message_id":"a","score":1`, `"pin"`, `"archive"`, `"rename","title":"Mine"`} {
		w.ActAs("ann", http.StatusOK, `"type":`+action)
	}
	w.Expect(http.StatusOK, http.MethodPost, w.Path("/writes"), `{"writes":[{"usage":{"calls":[{"call":"c","model":"m","input_tokens":2}]}}]}`)
	share := w.ActAs("ann", http.StatusOK, `"type":"share","id":"s"`).Get("share.token").Str

	for _, database := range []func(testing.TB) string{testbed.SQLite, testbed.Postgres} {
		other := testbed.Start(t, database(t), testbed.Scratch)
		for range 2 {
			chatfold(t, w.Get("/export").Body, "import", "--url", other.URL, "--token", testbed.Token).prints("1\n")
		}
		w.Via(other.Client).Describe(`{"title":"Generated"}`)
		for _, c := range []struct{ route, path, want string }{
			{"?owner=ann&q=zanzibar", "#.[title,pinned,archived,shared,match.message_id]", `[["Mine",true,true,"a"]]`},
			{"/feedback?owner=ann", "#.score", "[1]"},
			{"/usage?owner=ann", "#.[model,input_tokens]", `[["m",2]]`},
		} {
			if got := other.Expect(http.StatusOK, http.MethodGet, c.route, "").Get(c.path).Raw; got != c.want {
				t.Errorf("%s: got %s, want %s", c.route, got, c.want)
			}
		}
		other.With(share).Expect(http.StatusNotFound, http.MethodGet, w.Path("/messages"), "")
	}
}
