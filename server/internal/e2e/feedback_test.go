package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

// answered is a chat of an owner's, with the question q and the answers a1 and a2 at the checkpoint t1.
func answered(server *testbed.Server, owner string) testbed.Workflow {
	w := server.CreateWith(fmt.Sprintf(`{"owner":%q,"key":%q}`, owner, owner))
	w.Write("t1", "", testbed.Delta(`[{"message_id":"q","message_type":"user","content":"Why?"},
		{"message_id":"a1","message_type":"agent","content":"So."},{"message_id":"a2","message_type":"agent","content":"Thus."}]`))
	return w
}

func rating(message string, score any, comment string) string {
	return fmt.Sprintf(`"type":"feedback","id":"f","thread_ts":"t1","message_id":%q,"score":%v,"comment":%s`, message, score, comment)
}

func wantText(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %s, want %s", what, got, want)
	}
}

const ratings = "#.[message_id,score,comment]"

func TestFeedbackIsGivenChangedAndTakenBackInEveryTab(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database)
		w := answered(server, "ann")
		activity := w.Get("").Get("updated_at").Raw
		tab := w.Reader().Subscribe(&testbed.Copy{}, "server")
		wantText(t, "at first", tab.Next().Get("feedback").Raw, "")
		for _, step := range []struct{ action, want string }{
			{rating("a1", 1, "null"), `[["a1",1,null]]`},
			{rating("a1", -1, `" wrong\u0000 "`), `[["a1",-1,"wrong\u0000"]]`},
			{rating("a1", 0, `"ignored"`), `[]`},
			{rating("a2", 1, `"fine"`), `[["a2",1,"fine"]]`},
		} {
			w.ActAs("ann", http.StatusOK, step.action)
			wantText(t, "live", tab.Next().Get("feedback."+ratings).Raw, step.want)
			wantText(t, "after a reload", w.Reader().Subscribe(&testbed.Copy{}, "server").Next().Get("feedback."+ratings).Raw, step.want)
			wantText(t, "polled", w.Reader().Get("").Get("feedback."+ratings).Raw, step.want)
			wantText(t, "listed", server.Expect(http.StatusOK, http.MethodGet, "/feedback", "").Get(ratings).Raw, step.want)
		}
		wantText(t, "activity", w.Get("").Get("updated_at").Raw, activity)
		w.Write("t2", "t1", testbed.Delta(testbed.Entries("u2")))
		wantText(t, "unchanged", tab.Next().Get("feedback").Raw, "")

		w.ActAs("bob", http.StatusNotFound, rating("a1", 1, "null"))
		w.ActAs("ann", http.StatusNotFound, rating("missing", 1, "null"))
		w.ActAs("ann", http.StatusNotFound, strings.Replace(rating("a1", 1, "null"), "t1", "t9", 1))
		w.ActAs("ann", http.StatusRequestEntityTooLarge, rating("a1", 1, `"`+strings.Repeat("é", 2001)+`"`))
		for _, bad := range []string{rating("q", 1, "null"), rating("a1", 2, "null"), rating("a1", 0.5, "null"), rating("a1", "null", "null"), rating("a1", 1, "7")} {
			w.ActAs("ann", http.StatusBadRequest, bad)
		}
		wantText(t, "after refusals", w.Get("").Get("feedback."+ratings).Raw, `[["a2",1,"fine"]]`)
	})
}

func TestALateResendUndoesNothingNewer(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := answered(testbed.Start(t, database), "ann")
		const rates = `"type":"feedback","thread_ts":"t1","message_id":"a1","score":`
		for _, c := range []struct{ older, newer, field, want string }{
			{rates + "1", rates + "-1", "feedback.#.score", "[-1]"},
			{rates + `1,"comment":"Good"`, rates + "0", "feedback", "[]"},
			{`"type":"pin"`, `"type":"pin","pinned":false`, "pinned", "false"},
			{`"type":"archive"`, `"type":"archive","archived":false`, "archived", "false"},
			{`"type":"rename","title":"Old"`, `"type":"rename","title":"New"`, "title", `"New"`},
			{`"type":"unshare"`, `"type":"share"`, "shared", "true"},
		} {
			for _, action := range []string{c.older + `,"id":"1"`, c.newer + `,"id":"2"`, c.older + `,"id":"1"`} {
				w.ActAs("ann", http.StatusOK, action)
			}
			wantText(t, c.older, w.Get("").Get(c.field).Raw, c.want)
		}
		w.ActAs("ann", http.StatusOK, `"type":"unshare","id":"3"`)
		w.ActAs("ann", http.StatusConflict, `"type":"share","id":"2"`)
		wantText(t, "shared", w.Get("").Get("shared").Raw, "")

		testbed.Exec(t, database, "UPDATE chatfold_done_actions SET number = $1 WHERE number = 13", store.MaxDoneActions+10)
		w.ActAs("ann", http.StatusOK, `"type":"pin","id":"4"`)
		wantText(t, "remembered", fmt.Sprint(queryNumber(t, database, "SELECT count(*) FROM chatfold_done_actions")), "3")
	})
}

func TestARedactionAndADeleteReachComments(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database)
		w := answered(server, "ann")
		w.ActAs("ann", http.StatusOK, rating("a1", -1, `"my key is `+secret+`"`))
		tab := w.Reader().Subscribe(&testbed.Copy{}, "server")
		tab.Next()
		wantText(t, "replaced", fmt.Sprint(w.Redact(secret)), "1")
		wantText(t, "live", tab.Next().Get("feedback."+ratings).Raw, `[["a1",-1,"my key is [redacted]"]]`)
		wantSecretNowhere(t, database)
		w.ActAs("ann", http.StatusOK, rating("a2", -1, `"`+secret+`"`))
		server.Expect(http.StatusNoContent, http.MethodDelete, "?owner=ann", "")
		wantText(t, "listed", server.Expect(http.StatusOK, http.MethodGet, "/feedback", "").Get("#").Raw, "0")
		wantSecretNowhere(t, database)
	})
}

func copiedFeedback(first, count int, time string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(`{"thread_ts":"t1","message_id":"m%04d","score":1,"updated_at":%q}`, first+i, time)
	}
	return `{"feedback":[` + strings.Join(items, ",") + "]}"
}

func TestPagesOfFeedbackHaveEachOnce(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database)
		ann, bob := answered(server, "ann"), answered(server, "bob")
		ann.Expect(http.StatusOK, http.MethodPost, ann.Path("/records"), copiedFeedback(0, 3, "2020-01-02T00:00:00Z"))
		bob.Expect(http.StatusOK, http.MethodPost, bob.Path("/records"), copiedFeedback(3, 2, "2020-01-02T00:00:00Z"))
		bob.Expect(http.StatusOK, http.MethodPost, bob.Path("/records"), copiedFeedback(4, 2, "2020-01-01T00:00:00Z"))
		for query, want := range map[string]string{"": "501234", "owner=bob": "534", "since=2020-01-02T00:00:00Z": "01234"} {
			got := ""
			for cursor, more := "", true; more; more = cursor != "" {
				page := server.Expect(http.StatusOK, http.MethodGet, "/feedback?per_page=2&"+query+"&cursor="+cursor, "")
				for _, id := range page.Get("#.message_id").Array() {
					got += strings.TrimPrefix(id.Str, "m000")
				}
				cursor = page.Header.Get("X-Next-Cursor")
			}
			wantText(t, query, got, want)
		}
		server.Expect(http.StatusBadRequest, http.MethodGet, "/feedback?since=yesterday", "")
		server.Expect(http.StatusBadRequest, http.MethodGet, "/feedback?cursor=7", "")
		server.With(server.OwnerToken("ann")).Expect(http.StatusForbidden, http.MethodGet, "/feedback", "")
	})
}

func TestAChatWithTheMostFeedbackTakesMoreOnceSomeIsTakenBack(t *testing.T) {
	t.Parallel()
	w := answered(testbed.Start(t, testbed.SQLite(t), testbed.Scratch), "ann")
	w.Expect(http.StatusOK, http.MethodPost, w.Path("/records"), copiedFeedback(0, store.MaxFeedback-1, "2020-01-01T00:00:00Z"))
	w.ActAs("ann", http.StatusOK, rating("a1", 1, "null"))
	w.ActAs("ann", http.StatusRequestEntityTooLarge, rating("a2", 1, "null"))
	w.ActAs("ann", http.StatusOK, rating("a1", 0, "null"))
	w.ActAs("ann", http.StatusOK, rating("a2", 1, "null")) // which was not done when it was refused
	wantText(t, "the newest", w.Get("").Get("feedback.@reverse.0.message_id").Str, "a2")
}
