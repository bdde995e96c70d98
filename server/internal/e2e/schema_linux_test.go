package e2e

import (
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestEveryRouteInASchemaBehindPgBouncer(t *testing.T) {
	t.Parallel()
	direct := testbed.Postgres(t)
	testbed.Exec(t, direct, "CREATE SCHEMA app")
	pooled := testbed.Pooler(t, direct)
	for range 2 { // the first start migrates
		server := testbed.Start(t, pooled+"&pgbouncer=true&schema=app")
		w := server.Create()
		w.Write("t1", "", testbed.Delta(testbed.Entries("u1")), attachment(attachmentID, "text/plain", "notes"))
		server.Create().StartRun("a").Send(testbed.Text("d", "a draft"))
		for _, call := range append(routeCalls, baseCalls...) {
			call.send(w, call.status)
		}
		server.Stop()
	}
	if queryNumber(t, direct, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") > 0 {
		t.Error("the schema public has tables")
	}
	if queryNumber(t, pooled+"&default_query_exec_mode=exec", "SELECT count(*) WHERE current_schema() = 'public'") != 1 {
		t.Error("the pooler's other clients have another search path")
	}
}
