//go:build linux

package cluster

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

// startStandby returns the address of a streaming replica of a cluster.
func startStandby(t *testing.T, primary *postgres) (host string) {
	standby := startPostgres(t, "")
	standby.crash()
	data, address := standby.dataFolder(), parseURL(t, standby.url).Host
	testbed.Must(t, os.Rename(data, data+".own"))
	run(t, "pg_basebackup", "--checkpoint=fast", "--no-sync", "--write-recovery-conf", "--pgdata", data, "--dbname", primary.url)
	testbed.Must(t, os.Rename(filepath.Join(data+".own", "postgresql.conf"), filepath.Join(data, "postgresql.conf")))
	run(t, "chown", "--recursive", "--reference", data+".own", data)
	standby.ctl("start")
	return address
}

func TestANodeLeavesAStandbyWhenItsAddressMovesOn(t *testing.T) {
	t.Parallel()
	primary := startPostgres(t, "")
	network := startRelay(t, primary.url)
	n := start(t, network.url)
	w := n.Create()
	w.Write("t1", "", testbed.Delta(testbed.Entries("u1")))

	network.leadTo(startStandby(t, primary))
	network.cut()
	network.mend()
	for range 20 { // more than the pool has connections
		w.Post(http.StatusServiceUnavailable, `{"thread_ts":"t2","parent_ts":"t1","metadata":{},"checkpoint":{"v":1}}`)
		if ready := n.Page("/readyz"); ready.Status != http.StatusServiceUnavailable {
			t.Fatalf("on a standby, /readyz gives %d", ready.Status)
		}
	}

	network.leadTo(parseURL(t, primary.url).Host) // connections to the standby would stay open
	w.Write("t2", "t1", testbed.Delta(testbed.Entries("a1")))
	if ready := n.Page("/readyz"); ready.Status != http.StatusOK {
		t.Errorf("back on the primary, /readyz gives %d", ready.Status)
	}
}

func TestANodeStartsOnADatabaseThatIsSlowToAnswer(t *testing.T) {
	t.Parallel()
	network := startRelay(t, testbed.Postgres(t))
	thaw := network.freeze()
	defer thaw()
	n := launch(t, network.url)
	testbed.Eventually(t, "the node connects", func() (connected bool) {
		for conn := range network.open.Range {
			_, connected = conn.(net.Conn)
		}
		return connected
	})
	time.AfterFunc(3*time.Second, thaw)
	n.await().Create()
}
