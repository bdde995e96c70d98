//go:build linux

package cluster

import (
	"strings"
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestDistributeSaysThatCitusIsNotThere(t *testing.T) {
	t.Parallel()
	output, err := testbed.Child(binary, "distribute", "--database", testbed.Postgres(t)).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "has no Citus") {
		t.Errorf("%v: %s", err, output)
	}
}

func TestDistributingAndRebalancingUnderWritesLosesNothing(t *testing.T) {
	t.Parallel()
	database := testbed.UndistributedCitus(t)
	traffic := startTraffic(t, startFleet(t, 2, database), 1)
	for range 2 {
		traffic.advance(30)
		run(t, binary, "distribute", "--database", database)
	}
	const workers = "SELECT count(DISTINCT groupid) FROM pg_dist_placement"
	const first = " FROM pg_dist_node WHERE groupid = (SELECT min(groupid) FROM pg_dist_node WHERE groupid > 0)"
	all := count(t, database, workers)
	for _, move := range []struct {
		statement string
		workers   int
	}{
		{"SELECT citus_set_node_property(nodename, nodeport, 'shouldhaveshards', false)" + first, all - 1},
		{"SELECT citus_set_node_property(nodename, nodeport, 'shouldhaveshards', true)" + first, all},
	} {
		before := traffic.stored.Load()
		testbed.Exec(t, database, move.statement)
		testbed.Exec(t, database, "SELECT rebalance_table_shards()")
		t.Logf("%d writes were stored during a rebalance; %d requests got 503 so far", traffic.stored.Load()-before, traffic.refused.Load())
		if got := count(t, database, workers); got != move.workers {
			t.Errorf("the shards are on %d workers, want %d", got, move.workers)
		}
	}
	traffic.advance(30)
	traffic.verify()
}
