package chats_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/metrics"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/text"
)

// knownChat returns a chat whose metadata the server has read, and whose blobs it has not.
func knownChat(t *testing.T, database string, ids ...string) testbed.Workflow {
	w := testbed.Start(t, database).Create()
	for i, id := range ids {
		w.Write(step(i+1), step(i), testbed.Delta(testbed.Entries(id)))
	}
	w.Get("/trace?channels=none")
	return w
}

func TestABlobThatALoadLacksIsNeverCachedAsAbsent(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := knownChat(t, database, "a", "b", "c")
		// The row stays in the metadata, but a load cannot match it.
		var sum []byte
		testbed.Must(t, testbed.SQL(t, database).QueryRow("SELECT sha256 FROM chatfold_blobs WHERE id = 2").Scan(&sum))
		testbed.Exec(t, database, "UPDATE chatfold_blobs SET sha256 = $1 WHERE id = 2", append(sum, 0))
		if reply := w.Expect(http.StatusServiceUnavailable, http.MethodGet, w.Path("/messages"), ""); reply.Header.Get("Retry-After") == "" {
			t.Error("no Retry-After")
		}
		for _, mode := range []string{"client", "server"} {
			socket := w.Subscribe(new(testbed.Copy), mode)
			socket.Closed(1013)
			if socket.Copy.Cursor != "" {
				t.Errorf("a subscriber's cursor moved to %s", socket.Copy.Cursor)
			}
		}
		testbed.Exec(t, database, "UPDATE chatfold_blobs SET sha256 = $1 WHERE id = 2", sum)
		if got := w.Get("/messages").Get("messages.#.message_id").Raw; got != `["a","b","c"]` {
			t.Errorf("once the blob is back, messages = %s", got)
		}
	})
}

func TestABlobWhoseDataWasReplacedIsNotFolded(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	w := knownChat(t, database, "a", "b")
	testbed.Exec(t, database, "UPDATE chatfold_blobs SET data = $1 WHERE id = 2", testbed.Delta("null").Data)
	w.Expect(http.StatusServiceUnavailable, http.MethodGet, w.Path("/messages"), "")
}

func TestALoadThatComesShortReadsTheMetadataAgain(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := knownChat(t, database, "a", "b", "c")
		testbed.Exec(t, database, "DELETE FROM chatfold_blobs WHERE id = 3")
		if got := w.Get("/messages").Get("messages.#.message_id").Raw; got != `["a","b"]` {
			t.Errorf("messages = %s", got)
		}
	})
}

func TestMemoryIsNotServedOnceTheDatabaseHasAnotherPast(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		for _, writes := range []int{0, 1, 2} { // up to an earlier revision, the same one, and a later one
			w := knownChat(t, database, "a", "lost")
			w.Messages()
			testbed.Exec(t, database, "DELETE FROM chatfold_blobs WHERE workflow_id = $1 AND id = 2", w.ID)
			testbed.Exec(t, database, "DELETE FROM chatfold_checkpoints WHERE workflow_id = $1 AND id = 2", w.ID)
			testbed.Exec(t, database, `UPDATE chatfold_workflows SET revision = 1, last_blob_id = 1,
				stamp = (SELECT stamp FROM chatfold_checkpoints WHERE workflow_id = $1) WHERE id = $1`, w.ID)
			for i := range writes {
				w.Write(step(i+2), step(i+1), testbed.Delta(testbed.Entries("new")))
			}
			if got := w.Messages(); strings.Contains(got, "lost") || strings.Count(got, `"new"`) != writes {
				t.Errorf("after a restore and %d writes, messages = %s", writes, got)
			}
		}
	})
}

// A socket that took the new head with the old owner would never be woken to find out.
func TestAChatHasTheOwnerOfItsHead(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).CreateWith(`{"owner":"ann"}`)
		changes, counts := feed.New(), metrics.New()
		direct, err := store.Open(t.Context(), store.Options{Database: database, Metrics: counts, Feed: changes})
		testbed.Must(t, err)
		defer direct.Close()
		service := chats.New(chats.Options{Store: direct, Texts: text.NewService(direct, 1<<20), Feed: changes, Metrics: counts, Budget: budget.New(1 << 30), View: fold.NewView(nil, nil)})
		before, err := direct.Workflow(t.Context(), w.ID)
		testbed.Must(t, err)

		w.Describe(`{"owner":"bob"}`)
		page, err := service.Page(t.Context(), []store.Workflow{before})
		testbed.Must(t, err)
		chat, err := page.Open(t.Context(), before)
		testbed.Must(t, err)
		if now, _ := direct.Workflow(t.Context(), w.ID); chat.Workflow != now {
			t.Errorf("the chat is of %+v, and the row is %+v", chat.Workflow, now)
		}
	})
}
