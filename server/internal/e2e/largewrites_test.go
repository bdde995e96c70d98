package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// SQLite's other writes wait for each transaction, and each transaction makes queries of its own.
func TestALargeBlobIsStoredInShortTransactionsWhereverItStands(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch)
	large, small := snapshotOf("photo", `"`+photo(1, 4<<20)+`"`), testbed.Status("running")
	first, second := server.Create(), server.Create()
	largeLast := server.Cost(func() { first.Write("t1", "", small, large) })
	largeFirst := server.Cost(func() { second.Write("t1", "", large, small) })
	if largeFirst.Queries < largeLast.Queries-2 {
		t.Errorf("%d queries with the large blob first, and %d with it last", largeFirst.Queries, largeLast.Queries)
	}
}

// startReading returns the body of a reply that has begun, uncompressed.
func startReading(w testbed.Workflow, route string) io.ReadCloser {
	request, err := http.NewRequest(http.MethodGet, w.URL+api.Base+w.Path(route), nil)
	testbed.Must(w.T, err)
	request.Header.Set("Authorization", "Bearer "+w.Token)
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	testbed.Must(w.T, err)
	w.T.Cleanup(func() { _ = response.Body.Close() })
	return response.Body
}

func TestUnreadPendingWritesDrawOnTheMemory(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, func(config *node.Config) { config.MaxMemory = 256 << 20 }).Create()
	w.Write("t1", "")
	data := `"` + strings.Repeat("stored once ", 2<<20) + `"`
	postPending(w, http.StatusOK, "t1", pendingWrite("a", 0, data))

	unread := startReading(w, "/checkpoints")
	wantRefusal(t, w.Expect(http.StatusServiceUnavailable, http.MethodGet, w.Path("/checkpoints"), ""), "--max-memory")

	testbed.Must(t, unread.Close())
	testbed.Eventually(t, "the memory is given back", func() bool {
		reply, _ := w.Try(http.MethodGet, w.Path("/export"), "", "Accept-Encoding", "identity")
		return strings.Contains(reply.Body, data)
	})
}

func TestWhatAWriteUnpacksCountsAmongTheBytesInFlight(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), func(config *node.Config) { config.MaxInflight, config.BodyTimeout = 100_000, time.Minute }).Create()
	slow := startUpload(w, "Content-Length: 60000\r\nExpect: 100-continue")
	slow.want(http.StatusContinue)
	write := pendingWrite("a", 0, `"`+photo(1, 20_000)+`"`)
	postPending(w, http.StatusServiceUnavailable, "t1", write)
	checkpoint := fmt.Sprintf(`{"thread_ts":"t2","metadata":{},"compressed_checkpoint":%q}`,
		base64.StdEncoding.EncodeToString(workload.Pack(padded(`{"v":4}`, 50_000))))
	w.Post(http.StatusServiceUnavailable, checkpoint)
	slow.send(padded(checkpointBody("t1", ""), 60_000))
	slow.want(http.StatusCreated)
	postPending(w, http.StatusOK, "t1", write)
	w.Post(http.StatusCreated, checkpoint)
}

func TestAPageOfLargeHeadersHoldsOneAtATime(t *testing.T) {
	const count, size = 20, 2 << 20
	w := testbed.Start(t, testbed.SQLite(t), testbed.Scratch).Create()
	padding := strings.Repeat("x", size)
	for step := range count {
		w.Post(http.StatusCreated, checkpointBody(fmt.Sprint(step), "", `"`+[]string{"metadata", "checkpoint"}[step%2]+`":{"a":"`+padding+`"}`))
	}
	before := liveHeap()
	unread := startReading(w, "/checkpoints")
	if held := liveHeap() - before; held > count*size/4 {
		t.Errorf("an unread page holds %d bytes", held)
	}
	page, err := io.ReadAll(unread)
	testbed.Must(t, err)
	if got := strings.Count(string(page)+w.Get("/export").Body, `{"a":"`+padding+`"`); got != 2*count {
		t.Errorf("the page and the export have %d of the headers", got)
	}
}

func TestPendingWritesThatNoPageCanHoldStillExport(t *testing.T) {
	t.Parallel()
	const checkpoints, each = 4, 400
	w := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, func(config *node.Config) { config.MaxMemory = 4 << 20 }).Create()
	writes := make([]string, each)
	for i := range writes {
		writes[i] = pendingWrite(wideName(255), i, `"x"`)
	}
	for step := range checkpoints {
		w.Write(fmt.Sprint(step), "")
		postPending(w, http.StatusOK, fmt.Sprint(step), writes...)
	}
	wantRefusal(t, w.Expect(http.StatusUnprocessableEntity, http.MethodGet, w.Path("/checkpoints"), ""), "--max-memory")
	w.Get("/checkpoints?per_page=1")
	if got := strings.Count(w.Get("/export").Body, "checkpoint_writes"); got != checkpoints*each {
		t.Errorf("the export has %d pending writes", got)
	}
}
