package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestUnlessDeletedBringsNoWorkflowBack(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.Scratch)
		create := func(status int, key string) testbed.Reply {
			t.Helper()
			return server.Expect(status, http.MethodPost, "", `{"unless_deleted":true,"key":"`+key+`"}`)
		}
		remove := func(w testbed.Workflow) { server.Expect(http.StatusNoContent, http.MethodDelete, w.Path(""), "") }

		remove(server.CreateWith(`{"key":"by id"}`))
		for _, body := range []string{`{"key":"ann's","owner":"ann"}`, `{"key":"ann's too","owner":"ann"}`, `{"owner":"ann"}`} {
			server.CreateWith(body)
		}
		server.Expect(http.StatusNoContent, http.MethodDelete, "?owner=ann", "")
		server.CreateWith(`{"key":"idle","updated_at":"2020-01-01T00:00:00Z"}`)
		testbed.Start(t, database, func(c *node.Config) { c.Retention = 24 * time.Hour })
		testbed.Eventually(t, "retention has run", func() bool { return listWorkflows(server.Client, "").Body == "[]" })

		for _, key := range []string{"by id", "ann's", "ann's too", "idle"} {
			wantJSON(t, key, create(http.StatusGone, key).Get("code").Raw, `"deleted"`)
		}
		wantJSON(t, "the list", listWorkflows(server.Client, "").Body, "[]")
		if stored := queryNumber(t, database, "SELECT count(*) FROM chatfold_deleted_keys WHERE length(sha256) = 32"); stored != 4 {
			t.Errorf("%d hashes are stored, want 4", stored)
		}

		create(http.StatusCreated, "never used")
		again := server.CreateWith(`{"key":"by id","unless_deleted":false}`)
		if found := create(http.StatusOK, "by id").Get("id").Int(); found != again.ID {
			t.Errorf("found workflow %d, want %d", found, again.ID)
		}
		remove(again)
		create(http.StatusGone, "by id")

		wantRefusal(t, server.Expect(http.StatusBadRequest, http.MethodPost, "", `{"key":"k","unless_deleted":"yes"}`), "unless_deleted")
		wantRefusal(t, server.Expect(http.StatusBadRequest, http.MethodPost, "", `{"unless_deleted":true}`), "key")
	})
}
