//go:build linux

package cluster

import (
	"net/http"
	"testing"
	"time"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

const expired = "chatfold_expired_workflows_total"

// age moves every workflow's last write a day back.
func age(t *testing.T, database string) {
	t.Helper()
	testbed.Exec(t, database, "UPDATE chatfold_workflows SET created_at = created_at - $1, updated_at = updated_at - $1", (24 * time.Hour).Microseconds())
}

func TestRetentionDeletesEachIdleWorkflowOnce(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		const idleCount = 45
		keeping := start(t, database)
		var idle testbed.Workflow
		for range idleCount {
			idle = keeping.Create()
			say(idle, 1, "u1")
		}
		written := keeping.Create()
		age(t, database)
		say(written, 1, "u1")
		idle.Messages() // reading keeps nothing alive
		socket := watch(idle, keeping)
		start(t, database).stop()
		if got := count(t, database, "SELECT count(*) FROM chatfold_workflows"); got != idleCount+1 {
			t.Fatalf("%d workflows are left without --retention, want all %d", got, idleCount+1)
		}

		a, b := startTwo(t, database, "--retention=1h")
		socket.Closed(4404)
		testbed.Eventually(t, "each is counted once", func() bool { return a.Metric(expired)+b.Metric(expired) == idleCount })
		for _, table := range []string{"workflows", "checkpoints", "blobs"} {
			if got := count(t, database, "SELECT count(*) FROM chatfold_"+table); got != 1 {
				t.Errorf("%d %s are left, want 1", got, table)
			}
		}
		expectIDs(t, written.Messages(), "u1")
		if failures := append(a.records("could not"), b.records("could not")...); len(failures) > 0 {
			t.Errorf("the nodes got in each other's way: %v", failures)
		}
	})
}

func TestRetentionSparesAWorkflowThatIsBeingWritten(t *testing.T) {
	t.Parallel()
	database := testbed.Postgres(t)
	writing := start(t, database)
	w := writing.Create()
	release := holdWrites(t, database)
	replied := begin(w, http.MethodPost, "/checkpoints", step(1, "u1"))
	awaitWaitingWrites(t, database, 1)
	writing.Create()

	deleting := start(t, database, "--retention=1ms")
	testbed.Eventually(t, "the other workflow is deleted", func() bool { return deleting.Metric(expired) == 1 })
	deleting.stop()
	release()
	if reply := <-replied; reply.Status != http.StatusCreated {
		t.Fatalf("the write got %d %s", reply.Status, reply.Body)
	}
	expectIDs(t, w.Messages(), "u1")
}
