package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

func TestRepliesAreCompressedForWhoeverAsks(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), testbed.Scratch).Create().WriteAll(workload.OneGroup(5, 10, 5000))
	want := w.Get("/messages").Body
	for _, agent := range []string{"Mozilla/5.0", "curl/8"} {
		for accepted, encoding := range map[string]string{"identity": "", "gzip;q=0": "", "gzip, deflate": "gzip", "gzip, br, zstd": "zstd"} {
			reply := w.Expect(http.StatusOK, http.MethodGet, w.Path("/messages"), "", "User-Agent", agent, "Accept-Encoding", accepted)
			if got := reply.Header.Get("Content-Encoding"); got != encoding {
				t.Fatalf("%s with %q got the encoding %q, want %q", agent, accepted, got, encoding)
			}
			wantNamed(t, strings.Join(reply.Header.Values("Vary"), ","), "Accept-Encoding")
			if got := decompress(t, encoding, reply.Body); got != want {
				t.Errorf("as %q the reply is %.100q, want %.100q", encoding, got, want)
			}
		}
	}
}

func decompress(t *testing.T, encoding, body string) string {
	var reader io.Reader = strings.NewReader(body)
	var err error
	switch encoding {
	case "gzip":
		reader, err = gzip.NewReader(reader)
	case "zstd":
		reader, err = zstd.NewReader(reader, zstd.WithDecoderConcurrency(1))
	}
	testbed.Must(t, err)
	text, err := io.ReadAll(reader)
	testbed.Must(t, err)
	return string(text)
}

func TestEverySeriesIsThereFromTheStart(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t))
	atStart := server.Page("/metrics").Body
	w := server.Create()
	w.Write("t1", "", testbed.Delta(testbed.Entries("u1")), attachment(attachmentID, "text/plain", "notes"))
	w.Post(http.StatusBadRequest, "{}")
	w.Post(http.StatusConflict, checkpointBody("t1", "t0"))
	socketAfter(w, "hello").Closed(4400)
	for _, call := range routeCalls {
		call.send(w.Via(w.With("wrong")), http.StatusUnauthorized)
		call.send(w, call.status)
	}
	for line := range strings.Lines(server.Page("/metrics").Body) {
		if strings.HasPrefix(line, "chatfold_") {
			wantSeries(t, atStart, line[:strings.LastIndex(line, " ")])
		}
	}
	wantSeries(t, atStart, `chatfold_refusals_total{code="503"}`)
	wantSeries(t, atStart, `chatfold_request_seconds_count{route="GET `+api.Base+`"}`)
}

func wantSeries(t *testing.T, page, series string) {
	t.Helper()
	if !strings.Contains(page, "\n"+series+" ") {
		t.Errorf("%s was absent", series)
	}
}
