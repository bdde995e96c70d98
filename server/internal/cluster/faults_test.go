//go:build linux

package cluster

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

var (
	soak      = flag.Duration("soak", 0, "how long each fault test goes on, with one seed after another")
	firstSeed = flag.Uint64("seed", 1, "the first seed of the fault tests")
)

// eachSeed runs a test for one seed, or under -soak for many. The test gets how often to repeat its faults.
func eachSeed(t *testing.T, test func(t *testing.T, seed uint64, rounds int)) {
	t.Parallel()
	rounds, end := 1, time.Now().Add(*soak)
	if *soak > 0 {
		rounds = 5
	}
	for seed := *firstSeed; seed == *firstSeed || time.Now().Before(end) && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, seed, rounds) })
	}
}

// endure inflicts each fault so many times, in a seeded order and at seeded points of the traffic.
func (r *traffic) endure(seed uint64, rounds int, faults ...func()) {
	r.t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	for range rounds {
		for _, i := range random.Perm(len(faults)) {
			r.advance(10 + random.IntN(30))
			faults[i]()
		}
	}
	r.advance(20)
	r.verify()
}

func TestFaultsOfNodesAndPostgresLoseNothing(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64, rounds int) {
		cluster := startPostgres(t, "")
		network := startRelay(t, cluster.url)
		nodes := startFleet(t, 2, network.url)
		traffic := startTraffic(t, nodes, seed)
		traffic.endure(seed, rounds,
			func() { nodes.replace(0, (*node).kill) },
			func() { nodes.replace(1, (*node).kill) },
			func() { nodes.replace(0, (*node).stop) },
			traffic.compaction(seed),
			func() { cluster.ctl("restart", "--mode=fast") },
			func() {
				cluster.crash()
				traffic.awaitRefusals()
				cluster.ctl("start")
			},
			func() {
				network.cut()
				traffic.awaitRefusals()
				network.mend()
			},
			func() { // everything at once
				nodes.get(1).kill()
				nodes.get(0).kill()
				cluster.crash()
				cluster.ctl("start")
				nodes.replace(0, (*node).kill)
				nodes.replace(1, (*node).kill)
			})
	})
}

func TestFaultsOfASQLiteNodeLoseNothing(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64, rounds int) {
		database := testbed.SQLite(t)
		nodes := startFleet(t, 1, database)
		traffic, kill := startTraffic(t, nodes, seed), func() { nodes.replace(0, (*node).kill) }
		traffic.endure(seed, rounds, kill, kill, kill, traffic.compaction(seed))
		expectIntact(t, database)
	})
}

func expectIntact(t *testing.T, sqlite string) {
	t.Helper()
	if faults := count(t, sqlite, "SELECT count(*) FROM pragma_integrity_check WHERE integrity_check != 'ok'"); faults != 0 {
		t.Errorf("SQLite finds %d faults in its file", faults)
	}
}
