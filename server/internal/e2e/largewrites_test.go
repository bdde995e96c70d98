package e2e

import (
	"encoding/base64"
	"fmt"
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
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch)
	large, small := snapshotOf("photo", `"`+photo(1, 4<<20)+`"`), testbed.Status("running")
	first, second := server.Create(), server.Create()
	largeLast := server.Cost(func() { first.Write("t1", "", small, large) })
	largeFirst := server.Cost(func() { second.Write("t1", "", large, small) })
	if largeFirst.Queries < largeLast.Queries-2 {
		t.Errorf("%d queries with the large blob first, and %d with it last", largeFirst.Queries, largeLast.Queries)
	}
}

func TestUnreadPendingWritesDrawOnTheMemory(t *testing.T) {
	w := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, func(config *node.Config) { config.MaxMemory = 256 << 20 }).Create()
	w.Write("t1", "")
	data := `"` + strings.Repeat("stored once ", 2<<20) + `"`
	postPending(w, http.StatusOK, "t1", pendingWrite("a", 0, data))

	request, err := http.NewRequest(http.MethodGet, w.URL+api.Base+w.Path("/checkpoints"), nil)
	testbed.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+w.Token)
	request.Header.Set("Accept-Encoding", "identity")
	unread, err := http.DefaultClient.Do(request)
	testbed.Must(t, err)
	defer unread.Body.Close()
	wantRefusal(t, w.Expect(http.StatusServiceUnavailable, http.MethodGet, w.Path("/checkpoints"), ""), "--max-memory")

	testbed.Must(t, unread.Body.Close())
	testbed.Eventually(t, "the memory is given back", func() bool {
		reply, _ := w.Try(http.MethodGet, w.Path("/export"), "", "Accept-Encoding", "identity")
		return strings.Contains(reply.Body, data)
	})
}

func TestWhatAWriteUnpacksCountsAmongTheBytesInFlight(t *testing.T) {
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
