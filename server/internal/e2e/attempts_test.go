package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestAttemptsHaveTheirOwnLeavesAndStatus(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	w := testbed.Start(t, database).Create()
	reader := w.Reader()
	wantJSON(t, "no checkpoint", reader.Get("/attempts").Body, `{"leaf":null,"status":null,"forks":[]}`)
	w.Write("t1", "", testbed.Delta(testbed.Entries("u1")))
	w.Write("t2", "t1", testbed.Delta(testbed.Entries("a1")), testbed.Status("idle"))
	w.Write("t3", "t1", testbed.Delta(testbed.Entries("a2")), testbed.Status("input_required"))
	w.Write("t4", "t2", testbed.Delta(testbed.Entries("u2")))
	wantJSON(t, "the latest", reader.Get("/attempts").Body, `{"leaf":"t4","status":"idle","forks":[{"thread_ts":"t2","index":0,"leaves":["t4","t3"]}]}`)
	wantJSON(t, "the other", reader.Get("/attempts?leaf=t3").Body,
		`{"leaf":"t3","status":"input_required","forks":[{"thread_ts":"t3","index":1,"leaves":["t4","t3"]}]}`)
	wantCode(t, reader.Expect(http.StatusNotFound, http.MethodGet, w.Path("/attempts?leaf=t9"), ""), "checkpoint_not_found")

	strict := testbed.Start(t, database, func(c *node.Config) { c.ReaderChannel = []string{"plan"} })
	wantJSON(t, "a status that is not for readers", w.Via(strict.Client).Reader().Get("/attempts?leaf=t3").Get("status").Raw, "null")
}

func TestAForkThatOnlyEditsNamesAMessageThatShows(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	w.Write("t1", "", testbed.Delta(testbed.Entries("u1")))
	w.Write("t2", "t1", testbed.Delta(testbed.Entries("a1")))
	w.Write("t3", "t1", testbed.Delta(`[{"message_id":"u1","message_type":"user","chatfold":{"edit":true}}]`))
	wantJSON(t, "with no message after it", w.Get("/attempts").Get("forks").Raw, `[{"thread_ts":"t1","index":1,"leaves":["t2","t3"]}]`)
	w.Write("t4", "t3", testbed.Delta(testbed.Entries("a2")))
	wantJSON(t, "with one", w.Get("/attempts").Get("forks").Raw, `[{"thread_ts":"t4","index":1,"leaves":["t2","t4"]}]`)
}

func TestAReaderSeesNothingThatASubgraphSaid(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	nested := func(threadTS, parentTS string) {
		w.Post(http.StatusCreated, checkpointBody(threadTS, parentTS, `"checkpoint_ns":"sub"`,
			blobsField(testbed.Delta(testbed.Entries("SECRET"+threadTS)), attachment("SECRET", "text/plain", "SECRET"))))
	}
	w.Write("t1", "", testbed.Delta(testbed.Entries("u1")))
	w.Write("t2", "t1", testbed.Delta(testbed.Entries("a1")))
	nested("t3", "t1") // beside the attempts
	nested("t4", "t2") // below one
	nested("t5", "")
	w.Write("t6", "t1", testbed.Delta(testbed.Entries("a2")))

	reader := w.Reader()
	wantJSON(t, "branches", reader.Get("/branches?thread_ts=t6").Get("#.[fork_thread_ts,messages.#.message_id]").Raw, `[["t2",["a1"]]]`)
	wantJSON(t, "attempts", reader.Get("/attempts").Get("forks.#.leaves").Raw, `[["t2","t6"]]`)
	for _, route := range []string{"/messages?thread_ts=t3", "/messages?thread_ts=t4", "/messages?thread_ts=t5", "/attempts?leaf=t4", "/attachments/SECRET"} {
		reader.Expect(http.StatusNotFound, http.MethodGet, w.Path(route), "")
	}
	if got := w.Get("/branches?thread_ts=t6").Body + w.Get("/messages?thread_ts=t5").Body; strings.Count(got, `"SECRETt`) != 3 {
		t.Errorf("the service token gets %s", got)
	}
}

func TestOnlyARasterImageIsServedAsWhatItIs(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	const data, download = "\x89PNG\x00<script>", "application/octet-stream"
	for id, test := range map[string]struct{ written, served string }{
		"a": {"image/png", "image/png"}, "b": {"IMAGE/JPEG; x=1", "image/jpeg"},
		"c": {"image/svg+xml", download}, "d": {"text/html", download}, "e": {"image/png\r\nX: y", download}, "f": {"", download},
	} {
		w.Write("t1", "", attachment(id, test.written, data))
		reply := w.Reader().Get("/attachments/" + id)
		header, caching := reply.Header.Get, "private"
		if test.served == download {
			caching = "no-store" // a redaction may change a file's text
		}
		if reply.Body != data || header("Content-Type") != test.served || (header("Content-Disposition") == "attachment") != (test.served == download) ||
			header("X-Content-Type-Options") != "nosniff" || !strings.HasPrefix(header("Content-Security-Policy"), "sandbox") ||
			!strings.HasPrefix(header("Cache-Control"), caching) {
			t.Errorf("%q is served as %q with %v", test.written, reply.Body, reply.Header)
		}
	}
	wantJSON(t, "the state", stateAt(w, "t1"), "{}")
	w.Expect(http.StatusNotFound, http.MethodGet, w.Path("/attachments/unknown"), "")
}
