package e2e

import (
	"net/http"
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestMessagesOfACheckpointAndTheNewestFew(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	wantJSON(t, "an empty chat", w.Get("/messages").Body, `{"messages":[],"total":0,"incomplete":false}`)
	w.Write("t1", "", testbed.Snapshot(testbed.Entries("u1", "a1")))
	w.Write("t2", "t1", testbed.Delta(testbed.Entries("u2", "a2")))
	w.Write("t3", "t1", testbed.Delta(testbed.Entries("u3", "a3", "a4")))
	w.Write("t0", "missing", testbed.Delta(testbed.Entries("a0")))

	for query, want := range map[string]string{
		"":                     `[["u1","a1","u3","a3","a4"],5,false]`,
		"?last=0":              `[[],5,false]`,
		"?last=2":              `[["a3","a4"],5,false]`,
		"?last=4":              `[["a1","u3","a3","a4"],5,false]`,
		"?last=6":              `[["u1","a1","u3","a3","a4"],5,false]`,
		"?thread_ts=t1":        `[["u1","a1"],2,false]`,
		"?thread_ts=t2&last=3": `[["a1","u2","a2"],4,false]`,
		"?thread_ts=t0":        `[["a0"],1,true]`,
	} {
		wantJSON(t, "messages"+query, w.Get("/messages"+query).Get("[messages.#.message_id,total,incomplete]").Raw, want)
	}
	wantRefusal(t, w.Expect(http.StatusNotFound, http.MethodGet, w.Path("/messages?thread_ts=t9"), ""), "thread_ts")
}

func TestETagChangesExactlyWhenTheReplyDoes(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		w.Write("t1", "t0", testbed.Snapshot(testbed.Entries("a1")))
		w.Write("t5", "t1", testbed.Delta(testbed.Entries("u1")))
		tag := w.Get("/messages").Header.Get("ETag")
		ask := func(w testbed.Workflow, status int, query, known string) testbed.Reply {
			t.Helper()
			return w.Expect(status, http.MethodGet, w.Path("/messages"+query), "", "If-None-Match", known)
		}

		cold := w.Via(testbed.Start(t, database).Client)
		cost := cold.Cost(func() {
			if reply := ask(cold, http.StatusNotModified, "", `"other", W/`+tag); reply.Body != "" || reply.Header.Get("ETag") != tag {
				t.Errorf("the 304 is %+v", reply)
			}
		})
		if cost.Blobs > 0 {
			t.Errorf("a 304 from another node loaded %d blobs", cost.Blobs)
		}
		ask(w, http.StatusOK, "?last=1", tag)
		ask(w, http.StatusOK, "?thread_ts=t1", tag)
		w.Write("t6", "t5", testbed.Status("idle"))
		ask(w, http.StatusNotModified, "", tag)

		for _, change := range []func(){
			func() { w.Write("t7", "t6", testbed.Delta(testbed.Entries("a2"))) },
			func() { w.Write("t2", "t1", testbed.Delta(testbed.Entries("u2"))) }, // only a count of alternatives
			func() { w.Write("t0", "") },                                         // only incomplete
		} {
			change()
			tag = ask(w, http.StatusOK, "", tag).Header.Get("ETag")
			ask(w, http.StatusNotModified, "", tag)
		}
	})
}
