package released

import (
	"testing"

	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/metrics"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/upkeep"
)

func TestAReleasedDatabaseAnswersTheSameOnceCompacted(t *testing.T) {
	onReleasedDatabases(t, func(t *testing.T, database string, recorded answers) {
		direct, err := store.Open(t.Context(), store.Options{Database: database, Metrics: metrics.New(), Feed: feed.New()})
		testbed.Must(t, err)
		defer direct.Close()
		rows, compactor := 0, upkeep.Compactor{Store: direct, Texts: text.NewService(direct, 1<<20)}
		for _, workflow := range recorded.Workflows {
			testbed.Must(t, compactor.Compact(t.Context(), workflow.ID, func(done upkeep.Converted) { rows += done.Rows }))
		}
		testbed.Must(t, direct.Shrink(t.Context()))
		var all int
		const count = "SELECT (SELECT count(*) FROM chatfold_blobs) + (SELECT count(*) FROM chatfold_pending_writes)"
		testbed.Must(t, testbed.SQL(t, database).QueryRow(count).Scan(&all))
		if recorded.Format != "format1" {
			all = 0
		}
		if rows != all {
			t.Errorf("converted %d of %d rows", rows, all)
		}
		server := testbed.Start(t, database, testbed.CacheOff)
		for _, workflow := range recorded.Workflows {
			w := testbed.Workflow{Client: server.Client, ID: workflow.ID}
			for route, want := range workflow.Replies {
				wantReply(t, w.Path(route), w.Get(route).Body, want)
			}
			_, update, err := w.Subscribe(&testbed.Copy{Cursor: string(workflow.Cursor)}, "server").ReadMessage()
			testbed.Must(t, err)
			if kept := (testbed.Update{string(update)}).Keep(); kept != workflow.Steps {
				t.Errorf("workflow %d kept %d of %d steps", w.ID, kept, workflow.Steps)
			}
		}
	})
}
