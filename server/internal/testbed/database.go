// Package testbed starts real servers on real databases for tests and benchmarks, and talks to them.
package testbed

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/server/internal/store"
)

// Missing skips a test for want of a program. Under CI it fails the test.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is missing, and CI may skip nothing", what)
	}
	t.Skipf("SKIPPED: %s is missing; make test provides it", what)
}

// Must stops a test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// SQLite names a file that does not exist yet.
func SQLite(t testing.TB) string { return filepath.Join(t.TempDir(), "chatfold.db") }

// Postgres makes an empty database and returns its URL. Its collation is English, which orders text
// unlike Go does, so that every test shows that nothing depends on it.
func Postgres(t testing.TB) string {
	t.Helper()
	cluster := os.Getenv("CHATFOLD_TEST_POSTGRES")
	if cluster == "" {
		Missing(t, "PostgreSQL")
	}
	name := "test_" + strings.ToLower(rand.Text())
	admin := SQL(t, cluster)
	admin.SetMaxIdleConns(0)
	_, err := admin.Exec("CREATE DATABASE " + name + " TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")
	Must(t, err)
	address, err := url.Parse(cluster)
	Must(t, err)
	address.Path = name
	return address.String()
}

// Stores makes an empty database of each kind, by its name.
var Stores = []struct {
	Name string
	New  func(testing.TB) string
}{{"sqlite", SQLite}, {"postgres", Postgres}}

// OnBothStores runs a test on an empty database of each kind, and on Citus too if a cluster is named.
func OnBothStores(t *testing.T, test func(t *testing.T, database string)) {
	t.Helper()
	for _, kind := range Stores {
		t.Run(kind.Name, func(t *testing.T) { test(t, kind.New(t)) })
	}
	if citusCoordinator != "" {
		t.Run("citus", func(t *testing.T) { test(t, Citus(t)) })
	}
}

// SQL connects to a database behind the server's back.
func SQL(t testing.TB, database string) *sql.DB {
	t.Helper()
	driver := "pgx"
	if !store.IsPostgres(database) {
		driver, database = "sqlite", "file:"+database+"?_pragma=busy_timeout(10000)"
	}
	db, err := sql.Open(driver, database)
	Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// Exec runs one statement behind the server's back.
func Exec(t testing.TB, database, statement string, args ...any) {
	t.Helper()
	db := SQL(t, database)
	defer db.Close()
	_, err := db.Exec(statement, args...)
	Must(t, err)
}
