//go:build linux

package cluster

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

const wokenByHint = `chatfold_wakeups_total{by="hint"}`

// expectHints writes through one node until a subscriber of the other has been woken by a hint.
func expectHints(t *testing.T, writing, watching *node) {
	t.Helper()
	w := writing.Create()
	socket, before, written := watch(w, watching), watching.Metric(wokenByHint), 0
	testbed.Eventually(t, "a hint arrives", func() bool {
		written++
		say(w, written, strconv.Itoa(written))
		socket.Next()
		return watching.Metric(wokenByHint) > before
	})
	if got := socket.Copy.Messages(); got != w.Messages() {
		t.Errorf("the subscriber holds %s, want %s", got, w.Messages())
	}
}

func TestWritesAndDeletesReachTheOtherNode(t *testing.T) {
	t.Parallel()
	database := testbed.Shared(t)
	a, b := startTwo(t, database)
	awaitListeners(t, database, 2)
	expectHints(t, a, b)
	expectHints(t, b, a)

	w := a.Create()
	socket := watch(w, b)
	say(w, 1, "u1")
	expectNext(t, socket, 0, "u1")
	expectIDs(t, w.Via(b.Client).Messages(), "u1")
	say(w, 2, "a1")
	expectIDs(t, w.Via(b.Client).Messages(), "u1", "a1") // a read needs no hint to be current
	w.Expect(http.StatusNoContent, http.MethodDelete, w.Path(""), "")
	socket.Closed(4404)
	b.Expect(http.StatusNotFound, http.MethodGet, w.Path("/messages"), "")
}

func TestPollingCoversACutListenConnectionUntilItComesBack(t *testing.T) {
	t.Parallel()
	database := testbed.Shared(t)
	network := startRelay(t, database)
	a, b := start(t, database), start(t, database, "--database-listen", network.url)
	awaitListeners(t, database, 2)
	written, deleted := a.Create(), a.Create()
	socket, ofDeleted := watch(written, b), watch(deleted, b)

	network.cut()
	awaitListeners(t, database, 1)
	say(written, 1, "u1")
	a.Expect(http.StatusNoContent, http.MethodDelete, deleted.Path(""), "")
	expectNext(t, socket, 0, "u1")
	ofDeleted.Closed(4404)
	if hints, polls := b.Metric(wokenByHint), b.Metric(`chatfold_wakeups_total{by="poll"}`); hints != 0 || polls < 2 {
		t.Errorf("%v wakeups by hint and %v by poll, want both subscribers woken by polling alone", hints, polls)
	}
	if len(b.records("not listening")) == 0 {
		t.Error("the log does not say that the node is not listening")
	}

	network.mend()
	awaitListeners(t, database, 2)
	expectHints(t, a, b)
}

func TestNodesWithNotifyOffFindWritesByPolling(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		a, b := startTwo(t, database, "--notify=off")
		w := a.Create()
		socket := watch(w, b)
		say(w, 1, "u1")
		expectNext(t, socket, 0, "u1")
		if hints := b.Metric(wokenByHint); hints != 0 {
			t.Errorf("%v wakeups by hint, want none", hints)
		}
	})
}

func expectOneMigration(t *testing.T, database string, flags ...string) {
	t.Helper()
	var nodes []*node
	for range 5 {
		nodes = append(nodes, launch(t, database, flags...))
	}
	w := nodes[0].await().Create()
	for i, n := range nodes[1:] {
		say(w.Via(n.await().Client), i+1, strconv.Itoa(i))
	}
	expectIDs(t, w.Messages(), "0", "1", "2", "3")
	if repeats := count(t, database, "SELECT count(*) - count(DISTINCT version_id) FROM chatfold_migrations"); repeats != 0 {
		t.Errorf("%d migrations ran again", repeats)
	}
}

func TestNodesThatStartTogetherMigrateOnce(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) { expectOneMigration(t, database) })
	t.Run("pooler", func(t *testing.T) {
		direct := testbed.Postgres(t)
		expectOneMigration(t, testbed.Pooler(t, direct), "--database-listen", direct)
	})
}

func TestNodesWorkThroughATransactionPooler(t *testing.T) {
	t.Parallel()
	direct := testbed.Postgres(t)
	nodes := startFleet(t, 2, testbed.Pooler(t, direct), "--database-listen", direct)
	awaitListeners(t, direct, 2)
	expectHints(t, nodes.get(0), nodes.get(1))

	traffic := startTraffic(t, nodes, 1)
	traffic.advance(100)
	if refused := traffic.refused.Load(); refused != 0 {
		t.Errorf("%d requests were refused", refused)
	}
	nodes.replace(0, (*node).kill)
	traffic.advance(30)
	traffic.verify()
	testbed.Eventually(t, "no advisory lock is held", func() bool {
		return count(t, direct, `SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database
			WHERE locktype = 'advisory' AND datname = current_database()`) == 0
	})
}

func TestAPoolerWithoutADirectURLLosesNothing(t *testing.T) {
	t.Parallel()
	traffic := startTraffic(t, startFleet(t, 2, testbed.Pooler(t, testbed.Postgres(t))), 1)
	traffic.advance(100)
	traffic.verify()
}
