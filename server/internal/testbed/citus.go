package testbed

import (
	"crypto/rand"
	"net"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/metrics"
	"github.com/chatfold/chatfold/server/internal/store"
)

// citusCoordinator is the URL of a database whose pg_dist_node lists a cluster's nodes. Its user must be able to
// create databases and extensions on each of them.
var citusCoordinator = os.Getenv("CHATFOLD_TEST_CITUS")

// addingNodes is held as nodes are added to a database, which alters the role that all databases share.
var addingNodes sync.Mutex

// Citus makes a database with distributed tables, and returns its URL.
func Citus(t testing.TB) string {
	t.Helper()
	database := UndistributedCitus(t)
	s, err := store.Open(t.Context(), store.Options{Database: database, Metrics: metrics.New(), Feed: feed.New()})
	Must(t, err)
	defer s.Close()
	_, err = s.Distribute(t.Context(), func(store.Table) {})
	Must(t, err)
	return database
}

// UndistributedCitus makes an empty database on every node of the cluster, and returns its URL on the coordinator.
// Citus is in no registry that CI may use, so this skips there too.
func UndistributedCitus(t testing.TB) string {
	t.Helper()
	if citusCoordinator == "" {
		t.Skip("CHATFOLD_TEST_CITUS is not set")
	}
	addingNodes.Lock()
	defer addingNodes.Unlock()
	coordinator, err := url.Parse(citusCoordinator)
	Must(t, err)
	name := "test_" + strings.ToLower(rand.Text())
	create := func(node url.URL) string {
		admin := node.String()
		Exec(t, admin, "CREATE DATABASE "+name+" TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")
		db := SQL(t, admin)
		t.Cleanup(func() { _, _ = db.Exec("DROP DATABASE " + name + " WITH (FORCE)") }) // each has a daemon of its own
		node.Path = name
		Exec(t, node.String(), "CREATE EXTENSION citus")
		return node.String()
	}
	database := create(*coordinator)
	rows, err := SQL(t, citusCoordinator).Query("SELECT nodename, nodeport, groupid = 0 FROM pg_dist_node ORDER BY groupid")
	Must(t, err)
	defer rows.Close()
	for rows.Next() {
		var host, port string
		var isCoordinator bool
		Must(t, rows.Scan(&host, &port, &isCoordinator))
		add := "SELECT citus_set_coordinator_host($1, $2::text::int)"
		if !isCoordinator {
			worker := *coordinator
			worker.Host, add = net.JoinHostPort(host, port), "SELECT citus_add_node($1, $2::text::int)"
			create(worker)
		}
		Exec(t, database, add, host, port)
	}
	Must(t, rows.Err())
	return database
}

// Shared makes a database for several nodes: on Citus if a cluster is named, and otherwise on PostgreSQL.
func Shared(t testing.TB) string {
	t.Helper()
	if citusCoordinator != "" {
		return Citus(t)
	}
	return Postgres(t)
}

// OnCitus tells a test of OnBothStores that work on many workflows takes statements for each.
func OnCitus(t testing.TB) bool { return strings.HasSuffix(t.Name(), "/citus") }
