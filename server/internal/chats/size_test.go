package chats_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

func messageOf(id, size int) workload.Blob {
	return testbed.Delta(fmt.Sprintf(`[{"message_id":%d,"content":"%s"}]`, id, strings.Repeat("a", size)))
}

func chatOf(server *testbed.Server, messages, size int) testbed.Workflow {
	w := server.Create()
	for i := 1; i <= messages; i++ {
		w.Write(step(i), step(i-1), messageOf(i, size))
	}
	return w
}

func cacheOf(size node.Size) func(*node.Config) { return func(c *node.Config) { c.CacheSize = size } }

func TestTheCacheDropsItsOldestChatsToStayInsideItsSize(t *testing.T) {
	t.Parallel()
	const size, message = 1 << 20, 50_000
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, cacheOf(size))
	var chats []testbed.Workflow
	for range 30 {
		chats = append(chats, chatOf(server, 1, message))
		chats[len(chats)-1].Messages()
		if weight := server.Metric("chatfold_cache_bytes"); weight > size {
			t.Fatalf("after %d chats the cache weighs %v", len(chats), weight)
		}
	}
	cached := 0
	for server.Cost(func() { chats[len(chats)-1-cached].Messages() }).Queries == 1 {
		cached++
	}
	// A message is held twice: as it was written, and through the view.
	if most := size / (2 * message); cached > most || cached < most/2 {
		t.Errorf("the newest %d chats were cached, want about %d", cached, most)
	}
}

func TestTheNewestMessageOfAChatThatOutweighsTheCacheLoadsNothing(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]node.Size{"its texts do": 1 << 20, "even its tree does": 32 << 10} {
		server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, cacheOf(size))
		w := chatOf(server, 100, 20_000)
		w.Get("/messages?last=1")
		testbed.Eventually(t, name+": the newest message costs one query", func() bool {
			return w.Cost(func() { w.Get("/messages?last=1") }) == testbed.Cost{Queries: 1}
		})
		w.Write(step(101), step(100), messageOf(101, 10))
		if cost := w.Cost(func() { w.Get("/messages?last=1") }); cost.Blobs != 1 {
			t.Errorf("%s: a new message cost %+v", name, cost)
		}
		if all := w.Get("/messages"); all.Get("messages.#").Int() != 101 || len(all.Get("messages.0.content").Str) != 20_000 {
			t.Errorf("%s: the whole chat has %d bytes", name, len(all.Body))
		}
		if weight := server.Metric("chatfold_cache_bytes"); weight > float64(size) {
			t.Errorf("%s: the cache weighs %v", name, weight)
		}
	}
}

func TestAChildThatComesBeforeItsParentCostsTheirBlobsAlone(t *testing.T) {
	t.Parallel()
	w := chatOf(testbed.Start(t, testbed.SQLite(t), testbed.Scratch), 5, 10)
	w.Messages()
	w.Write(step(7), step(6), messageOf(7, 10))
	w.Messages()
	w.Write(step(6), step(5), messageOf(6, 10))
	if cost := w.Cost(func() { w.Messages() }); cost.Blobs != 2 {
		t.Errorf("the healed chat cost %+v", cost)
	}
}

func TestBranchesLoadTheirOwnBlobsAlone(t *testing.T) {
	t.Parallel()
	w := chatOf(testbed.Start(t, testbed.SQLite(t), testbed.Scratch), 20, 10)
	for i := 21; i <= 25; i++ {
		w.Write(step(i), step(19), messageOf(i, 10))
	}
	w.Messages()
	if cost := w.Cost(func() { w.Get("/branches?thread_ts=" + step(25)) }); cost.Blobs != 5 {
		t.Errorf("five branches cost %+v", cost)
	}
}

func TestWhatIsTooLargeToReadIsRefusedAndStillLeaves(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	w := testbed.Start(t, database, testbed.Scratch, testbed.CacheOff).Create()
	for i := 1; i <= 8; i++ {
		w.Write(step(i), step(i-1), testbed.Delta("["+strings.Repeat("{},", 20_000)+"{}]"),
			workload.NewBlob("notes", "1", fold.Delta, `["`+strings.Repeat("a", 1<<20)+`"]`))
	}
	w = w.Via(testbed.Start(t, database, func(c *node.Config) { c.MaxMemory = 16 << 20 }).Client)
	for _, route := range []string{"/messages", "/checkpoints?per_page=1", "/trace"} {
		if reply := w.Expect(http.StatusUnprocessableEntity, http.MethodGet, w.Path(route), ""); !strings.Contains(reply.Body, "--max-memory") {
			t.Errorf("%s: %s", route, reply.Body)
		}
	}
	w.Get("/checkpoints?per_page=1&channels=status")
	if lines := strings.Count(w.Get("/export").Body, "\n"); lines != 8 {
		t.Errorf("the export has %d lines", lines)
	}
	w.Expect(http.StatusNoContent, http.MethodDelete, w.Path(""), "")
}

// unread starts a request, and reads no more than the head of its reply.
func unread(ctx context.Context, w testbed.Workflow, route string) (status int) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, w.URL+api.Base+w.Path(route), nil)
	request.Header.Set("Authorization", "Bearer "+w.Token)
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	testbed.Must(w.T, err)
	context.AfterFunc(ctx, func() { _ = response.Body.Close() })
	return response.StatusCode
}

func TestReadersShareAHistoryAndTakeTurnsAtAState(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	w := chatOf(testbed.Start(t, database, testbed.Scratch, testbed.CacheOff), 40, 1<<20) // more than a connection buffers
	server := testbed.Start(t, database, cacheOf(128<<20), func(c *node.Config) { c.MaxMemory = 580 << 20 })
	w, small := w.Via(server.Client), chatOf(server, 1, 10)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	for i := range 8 {
		if status := unread(ctx, w, "/messages"); status != http.StatusOK {
			t.Fatalf("reader %d got %d", i, status)
		}
	}
	admitted := 0
	for admitted < 8 && unread(ctx, w, "/checkpoints?per_page=1") == http.StatusOK {
		admitted++
	}
	if admitted == 0 || admitted > 4 {
		t.Errorf("%d readers hold a state of 40 MB each", admitted)
	}
	small.Messages()
	leave()
	testbed.Eventually(t, "the memory is back", func() bool { return unread(t.Context(), w, "/checkpoints?per_page=1") == http.StatusOK })
}
