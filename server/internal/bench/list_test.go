package bench

import (
	"flag"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

var listedWorkflows = flag.Int("listed", 1_000_000, "how many workflows BenchmarkList compares with a thousand")

// crowdedServer has so many workflows, copies of a real one's rows. Every tenth is one owner's, and of the rest
// each owner has about 50, spread over the whole table.
func crowdedServer(b *testing.B, database string, workflows int) *testbed.Server {
	server := testbed.Start(b, database, testbed.Scratch)
	server.Create().Write("t1", "", testbed.Delta(testbed.Entries("u1", "a1")), testbed.Status("idle"))
	load := fmt.Sprintf(`
		WITH RECURSIVE numbers (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < %d)
		INSERT INTO chatfold_workflows (owner, goal, created_at, updated_at, revision)
		SELECT CASE WHEN n %% 10 = 0 THEN 'heavy' ELSE 'user' || (n %% %d) END, goal, n, n, revision FROM numbers, chatfold_workflows WHERE id = 1;
		INSERT INTO chatfold_summaries
		SELECT w.id, s.revision, rules, unforked, latest, first_words, searchable_words, preview, status, last_message, last_hidden
		FROM chatfold_workflows w, chatfold_summaries s WHERE w.id > 1 AND s.workflow_id = 1`, workflows, workflows/50+1)
	if store.IsPostgres(database) {
		load = "SET session_replication_role = replica;" + load + "; ANALYZE" // loads faster without the checks of foreign keys
	}
	testbed.Exec(b, database, load)
	return server
}

func BenchmarkList(b *testing.B) {
	for _, kind := range testbed.Stores {
		b.Run(kind.Name, func(b *testing.B) {
			sizes := []int{1000, *listedWorkflows}
			servers := []*testbed.Server{crowdedServer(b, kind.New(b), sizes[0]), crowdedServer(b, kind.New(b), sizes[1])}
			heading("a page of the list on %s: among %d workflows against %d", kind.Name, sizes[1], sizes[0])
			measure := func(name, owner string, query func(size int) string) {
				var times [2][]time.Duration
				var page testbed.Reply
				clients := [2]*testbed.Client{servers[0].Client, servers[1].Client}
				for i, client := range clients {
					if owner != "" {
						clients[i] = client.With(client.OwnerToken(owner))
					}
				}
				for range 201 {
					for i, client := range clients { // in turn, so that the machine's moods hit both
						times[i] = append(times[i], timed(func() { page = client.Expect(http.StatusOK, http.MethodGet, query(sizes[i]), "") }))
						if page.Get("#").Int() != 20 {
							b.Fatalf("%s has %d rows", name, page.Get("#").Int())
						}
					}
				}
				few, many := median(times[0]), median(times[1])
				ratio := float64(many) / float64(few)
				figure := fmt.Sprintf("%s against %s: %.2fx, %d bytes", milliseconds(many), milliseconds(few), ratio, len(page.Body))
				row(name, figure, ratio, 1.5, "1.5x")
			}
			always := func(query string) func(int) string { return func(int) string { return query } }
			measure("an owner of 50 chats", "user7", always(""))
			measure("the same, searching", "user7", always("?search=TEXT"))
			measure("an owner of a tenth of all", "heavy", always(""))
			measure("the same, halfway down", "heavy", func(size int) string { return fmt.Sprintf("?cursor=%d_0", size/2) })
			measure("the service token, count=false", "", always("?count=false"))
			if loaded := servers[1].Metric("chatfold_blobs_loaded_total"); loaded > 0 {
				b.Errorf("%v blobs were loaded", loaded)
			}
		})
	}
}
