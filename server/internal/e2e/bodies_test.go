package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

// upload is a write on a bare connection, whose body the test sends as it likes.
type upload struct {
	net.Conn
	t       testing.TB
	replies *bufio.Reader
}

func startUpload(w testbed.Workflow, headers string, args ...any) upload {
	conn, err := net.Dial("tcp", strings.TrimPrefix(w.URL, "http://"))
	testbed.Must(w.T, err)
	w.T.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	u := upload{conn, w.T, bufio.NewReader(conn)}
	u.send(fmt.Sprintf("POST %s HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\n%s\r\n\r\n",
		api.Base+w.Path("/checkpoints"), w.Token, fmt.Sprintf(headers, args...)))
	return u
}

func (u upload) send(text string) {
	u.t.Helper()
	_, err := io.WriteString(u, text)
	testbed.Must(u.t, err)
}

func (u upload) want(status int, named ...string) {
	u.t.Helper()
	response, err := http.ReadResponse(u.replies, nil)
	testbed.Must(u.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testbed.Must(u.t, err)
	if response.StatusCode != status {
		u.t.Fatalf("status %d, want %d: %s", response.StatusCode, status, body)
	}
	wantNamed(u.t, string(body), named...)
}

func TestBodyThatTricklesOrStallsIsRefused(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), func(config *node.Config) { config.BodyTimeout = 200 * time.Millisecond }).Create()

	trickling := startUpload(w, "Content-Length: 1000000")
	go func() {
		for err := error(nil); err == nil; time.Sleep(10 * time.Millisecond) {
			_, err = io.WriteString(trickling, " ")
		}
	}()
	trickling.want(http.StatusRequestTimeout, "--body-timeout")

	// What came quickly at first buys no long pause.
	stalled := startUpload(w, "Content-Length: 8000000")
	stalled.send(strings.Repeat(" ", 7_000_000))
	stalled.want(http.StatusRequestTimeout, "--body-timeout")
}

func TestBodyThatIsCutOffStoresNothing(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	body := checkpointBody("t1", "")
	cut := startUpload(w, "Content-Length: %d", len(body)+1)
	cut.send(body)
	testbed.Must(t, cut.Conn.(*net.TCPConn).CloseWrite())
	cut.want(http.StatusBadRequest, "cut off")
	wantJSON(t, "checkpoints", w.Get("/checkpoints").Body, "[]")
}

func TestSenderOfALargeBodyGetsToReadItsRefusal(t *testing.T) {
	t.Parallel()
	const limit, size = 100_000, 16 << 20 // more than the kernel would buffer
	w := testbed.Start(t, testbed.SQLite(t), func(config *node.Config) { config.MaxBody = limit }).Create()

	startUpload(w, "Content-Length: %d", 1<<40).want(http.StatusRequestEntityTooLarge, "--max-body")
	startUpload(w, "Content-Length: %d\r\nExpect: 100-continue", size).want(http.StatusRequestEntityTooLarge, "--max-body")
	for token, status := range map[string]int{w.Token: http.StatusRequestEntityTooLarge, "wrong": http.StatusUnauthorized} {
		whole := startUpload(w.Via(w.With(token)), "Content-Length: %d", size)
		whole.send(strings.Repeat(" ", size))
		whole.want(status)
	}
	for size, status := range map[int]int{limit: http.StatusCreated, limit + 1: http.StatusRequestEntityTooLarge} {
		chunked := startUpload(w, "Transfer-Encoding: chunked")
		chunked.send(fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", size, padded(checkpointBody("t1", ""), size)))
		chunked.want(status)
	}
}

func TestBytesOfWritesInFlightAreCapped(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), func(config *node.Config) { config.MaxInflight, config.BodyTimeout = 100_000, time.Minute }).Create()
	slow := startUpload(w, "Content-Length: 60000\r\nExpect: 100-continue")
	slow.want(http.StatusContinue)

	w.Post(http.StatusCreated, padded(checkpointBody("t1", ""), 39_000))
	large := padded(checkpointBody("t2", "t1"), 41_000)
	busy := w.Post(http.StatusServiceUnavailable, large)
	wantRefusal(t, busy, "limit of 100000 bytes", "--max-inflight")
	if busy.Header.Get("Retry-After") == "" {
		t.Error("the 503 has no Retry-After")
	}
	w.Messages()

	slow.send(padded(checkpointBody("t3", "t1"), 60_000))
	slow.want(http.StatusCreated)
	w.Post(http.StatusCreated, large)
	w.Post(http.StatusCreated, padded(checkpointBody("t4", "t3"), 200_000)) // alone, it always fits
}
