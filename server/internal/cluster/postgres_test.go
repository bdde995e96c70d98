//go:build linux

package cluster

import (
	"bufio"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

// postgres is a cluster of one test's own, which it may stop.
type postgres struct {
	t            testing.TB
	url, control string
}

// startPostgres makes a cluster under a folder.
func startPostgres(t testing.TB, folder string) *postgres {
	t.Helper()
	if os.Getenv("CHATFOLD_TEST_POSTGRES") == "" {
		testbed.Missing(t, "PostgreSQL")
	}
	// The cluster lasts until cat's input is closed, which a crash of the tests does too.
	command := exec.Command("../../../scripts/with-postgres", "sh", "-c", `echo "$CHATFOLD_TEST_POSTGRES $CHATFOLD_TEST_PG_CTL"; cat`)
	command.Env, command.Stderr = append(os.Environ(), "CHATFOLD_TEST_PG_FOLDER="+folder), os.Stderr
	stdin, err := command.StdinPipe()
	testbed.Must(t, err)
	stdout, err := command.StdoutPipe()
	testbed.Must(t, err)
	testbed.Must(t, command.Start())
	t.Cleanup(func() {
		_ = stdin.Close()
		_ = command.Wait()
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	testbed.Must(t, err)
	address, control, _ := strings.Cut(strings.TrimSpace(line), " ")
	return &postgres{t: t, url: address, control: control}
}

func (p *postgres) ctl(args ...string) {
	p.t.Helper()
	run(p.t, p.control, args...)
}

// crash stops the cluster without a checkpoint, so that the next start recovers from the log.
func (p *postgres) crash() { p.ctl("stop", "--mode=immediate") }

func (p *postgres) dataFolder() string { return filepath.Join(filepath.Dir(p.control), "data") }

func parseURL(t testing.TB, database string) *url.URL {
	t.Helper()
	address, err := url.Parse(database)
	testbed.Must(t, err)
	return address
}

// at returns the URL of the same database behind another address.
func at(t testing.TB, database, host string) string {
	t.Helper()
	address := parseURL(t, database)
	address.Host = host
	return address.String()
}

func passwordOf(database string) (password string) {
	if address, err := url.Parse(database); err == nil {
		password, _ = address.User.Password()
	}
	return password
}

func count(t testing.TB, database, query string, args ...any) (n int) {
	t.Helper()
	if store.IsPostgres(database) {
		args = append([]any{pgx.QueryExecModeExec}, args...) // a named statement would not survive a pooler
	}
	db := testbed.SQL(t, database)
	defer db.Close()
	testbed.Must(t, db.QueryRow(query, args...).Scan(&n))
	return n
}

const ofThisDatabase = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND "

// awaitListeners waits until so many connections to a database have run LISTEN.
func awaitListeners(t testing.TB, database string, listeners int) {
	t.Helper()
	testbed.Eventually(t, "the nodes listen", func() bool {
		return listeners == count(t, database, ofThisDatabase+"state = 'idle' AND query ILIKE 'listen %'")
	})
}

// holdWrites locks every workflow's row until the returned function is called.
func holdWrites(t *testing.T, database string) (release func()) {
	t.Helper()
	tx, err := testbed.SQL(t, database).Begin()
	testbed.Must(t, err)
	_, err = tx.Exec("SELECT FROM chatfold_workflows FOR NO KEY UPDATE")
	testbed.Must(t, err)
	return func() { testbed.Must(t, tx.Rollback()) }
}

func awaitWaitingWrites(t *testing.T, database string, writes int) {
	t.Helper()
	testbed.Eventually(t, "the writes wait for the lock", func() bool {
		return count(t, database, ofThisDatabase+"wait_event_type = 'Lock'") == writes
	})
}
