package store_test

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

func newSubject(t *testing.T, database string) subject {
	s := subject{T: t, Store: open(t, database)}
	s.id = s.create("").ID
	return s
}

func TestParallelWritesPassWhateverTheDefaultIsolation(t *testing.T) {
	for _, level := range []string{"repeatable read", "serializable"} {
		database := testbed.Postgres(t)
		testbed.Exec(t, database, fmt.Sprintf("ALTER DATABASE %s SET default_transaction_isolation = '%s'", parse(t, database).Path[1:], level))
		s := newSubject(t, database)
		var writers sync.WaitGroup
		for i := range 20 {
			writers.Go(func() { s.is(s.write(fmt.Sprint(i), ""), nil) })
		}
		writers.Wait()
	}
}

func parse(t *testing.T, database string) *url.URL {
	address, err := url.Parse(database)
	testbed.Must(t, err)
	return address
}

const ofOtherClients = "&keepalives=1&gssencmode=disable&load_balance_hosts=random&ssl_min_protocol_version=TLSv1.2&client_encoding=auto" +
	"&pgbouncer=true&connection_limit=1&sslaccept=accept_invalid_certs&max_idle_connection_lifetime=60&uselibpqcompat=true" +
	"&query_timeout=5&pool_max_conn_lifetime=1h&prepareThreshold=0&ApplicationName=shop&tcpKeepAlive=true&channelBinding=prefer"

func TestAParameterThatAsksForMoreSecurityIsRefusedByName(t *testing.T) {
	database := testbed.Postgres(t) // which has no TLS
	for _, parameter := range []string{
		"gssencmode=require", "gssEncMode=require", "sslcrl=revoked.crl", "sslcrldir=crls", "requirepeer=postgres", "sslidentity=me.p12",
		"sslaccept=strict", "ssl=1", "ssl=verify-full", "requiressl=1", "sslfactory=com.example.Pinned", "sslhostnameverifier=Mine",
		"ssl_min_protocol_version=TLSv1.4", "ssl_max_protocol_version=TLSv1.1", "readOnly=true", "sslMode=require",
	} {
		for _, mode := range []string{"", "&sslmode=prefer"} {
			name, _, _ := strings.Cut(parameter, "=")
			_, err := store.Open(t.Context(), store.Options{Database: database + mode + "&" + parameter})
			if !strings.Contains(fmt.Sprint(err), name) {
				t.Errorf("%s%s: err = %v", parameter, mode, err)
			}
		}
	}
}

func TestTheAddressesThatApplicationsHaveOpen(t *testing.T) {
	t.Chdir(t.TempDir())
	database := testbed.Postgres(t)
	address := parse(t, database)
	password, _ := address.User.Password()
	account := fmt.Sprintf(" port=%s user=chatfold password=%s dbname=%s", address.Port(), password, address.Path[1:])
	for i, spelled := range []string{
		"host=127.0.0.1" + account,
		"hostaddr=127.0.0.1" + account,
		"host=db.invalid hostaddr=127.0.0.1" + account,
		strings.Replace(database, "127.0.0.1", "", 1) + "&hostaddr=127.0.0.1",
		database + ofOtherClients,
		database + "&schema=public&ssl=false",
	} {
		s := newSubject(t, spelled)
		s.equal(s.id, int64(i+1))
	}
	testbed.Exec(t, database, `CREATE SCHEMA "App"`)
	newSubject(t, database+"&schema=App")
	testbed.Exec(t, database, `SELECT FROM "App".chatfold_workflows`)
	same := newSubject(t, database+"&currentSchema=%22App%22,public")
	same.equal(same.id, int64(2))

	for _, foreign := range []string{"Host=db;Password=hunter2", "postgres:/me:hunter2@db", "mysql://me:hunter2@db"} {
		if _, err := store.Open(t.Context(), store.Options{Database: foreign}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: err = %v", foreign, err)
		}
	}
	if files, _ := os.ReadDir("."); len(files) > 0 {
		t.Errorf("an address became the file %s", files[0].Name())
	}
}

func TestAnotherProgramsTablesAreLeftAlone(t *testing.T) {
	database := testbed.Postgres(t)
	const theirs = "CREATE TABLE checkpoints (id text PRIMARY KEY); CREATE TABLE workflows (id serial PRIMARY KEY)"
	testbed.Exec(t, database, theirs)
	s := newSubject(t, database)
	s.is(s.write("a", ""), nil)
	testbed.Exec(t, database, "DROP TABLE checkpoints, workflows")
	testbed.Exec(t, database, theirs)
	s.is(s.write("b", "a"), nil)
}

func TestAHostsGoMigrationsAreNotRun(t *testing.T) {
	t.Cleanup(goose.ResetGlobalMigrations)
	goose.AddNamedMigrationContext("00900_of_the_host.go", nil, nil)
	database := testbed.SQLite(t)
	open(t, database)
	var applied int
	testbed.Must(t, testbed.SQL(t, database).QueryRow("SELECT count(*) FROM chatfold_migrations WHERE version_id = 900").Scan(&applied))
	if applied > 0 {
		t.Error("the host's migration ran on chatfold's database")
	}
}

func TestAReadOnlyDatabaseFailsThePing(t *testing.T) {
	database := testbed.Postgres(t)
	// A pooler answers for whichever server is behind it, so a connection's first check proves nothing.
	s := newSubject(t, database+"&target_session_attrs=primary")
	s.is(s.Ping(t.Context()), nil)
	name := parse(t, database).Path[1:]
	testbed.Exec(t, database, "ALTER DATABASE "+name+" SET default_transaction_read_only = on")
	testbed.Exec(t, database, "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = $1 AND pid <> pg_backend_pid()", name)
	testbed.Eventually(t, "the ping names the cause", func() bool { return strings.Contains(fmt.Sprint(s.Ping(t.Context())), "read-only") })
}
