//go:build linux

package cluster

import (
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

// backups are the ways to copy a running PostgreSQL, each on a new database.
var backups = map[string]func(t *testing.T) (database string, take func() (restore func())){
	"dump": func(t *testing.T) (string, func() func()) {
		database, file := testbed.Postgres(t), filepath.Join(t.TempDir(), "dump")
		return database, func() func() {
			run(t, "pg_dump", "--format=custom", "--file", file, database)
			return func() { run(t, "pg_restore", "--clean", "--single-transaction", "--dbname", database, file) }
		}
	},
	"files": func(t *testing.T) (string, func() func()) {
		cluster := startPostgres(t, "")
		data := cluster.dataFolder()
		return cluster.url, func() func() {
			run(t, "pg_basebackup", "--checkpoint=fast", "--no-sync", "--pgdata", data+".backup", "--dbname", cluster.url)
			run(t, "chown", "--recursive", "--reference", data, data+".backup")
			return func() {
				cluster.crash()
				testbed.Must(t, os.RemoveAll(data))
				testbed.Must(t, os.Rename(data+".backup", data))
				cluster.ctl("start")
			}
		}
	},
}

func TestAfterARestoreNoNodeServesWhatItRemembers(t *testing.T) {
	t.Parallel()
	for name, prepare := range backups {
		t.Run(name, func(t *testing.T) {
			database, take := prepare(t)
			testRestore(t, database, take)
		})
	}
}

func testRestore(t *testing.T, database string, take func() (restore func())) {
	awake, asleep := startTwo(t, database)
	shortened, rewritten, untouched := awake.Create(), awake.Create(), awake.Create()
	all := []testbed.Workflow{shortened, rewritten, untouched}
	for _, w := range all {
		say(w, 1, "u1")
	}
	restore := take()
	write := func(w testbed.Workflow, number int, id string) {
		insist(w, http.StatusCreated, http.MethodPost, "/checkpoints", step(number, id))
	}
	read := func(w testbed.Workflow, via *node) testbed.Reply {
		return insist(w.Via(via.Client), http.StatusOK, http.MethodGet, "/messages", "")
	}
	write(shortened, 2, "lost")
	write(rewritten, 2, "lost")
	unborn := awake.Create()
	say(unborn, 1, "lost")
	for _, w := range append(all, unborn) {
		read(w, awake)
		read(w, asleep)
	}
	tag := read(rewritten, asleep).Header.Get("ETag")
	ofShortened, ofUntouched, ofUnborn := watch(shortened, awake), watch(untouched, awake), watch(unborn, awake)
	ofRewritten := watch(rewritten, asleep)

	// One node sees nothing between the two states of the same revision, with the same names and blob ids.
	asleep.freeze()
	restore()
	write(rewritten, 2, "anew")
	asleep.signal(syscall.SIGCONT)

	expectNext(t, ofShortened, 0, "u1")
	expectNext(t, ofRewritten, 0, "u1", "anew")
	ofUnborn.Closed(4404)
	for _, n := range []*node{awake, asleep} {
		expectIDs(t, read(shortened, n).Get("messages").Raw, "u1")
		reply := read(rewritten, n)
		expectIDs(t, reply.Get("messages").Raw, "u1", "anew")
		if reply.Header.Get("ETag") == tag {
			t.Error("the lost chat's ETag still matches")
		}
		insist(unborn.Via(n.Client), http.StatusNotFound, http.MethodGet, "/messages", "")
	}

	// One reset was all, and a chat that lost nothing had none.
	write(shortened, 2, "a1")
	expectNext(t, ofShortened, 1, "u1", "a1")
	write(rewritten, 3, "a1")
	expectNext(t, ofRewritten, 2, "u1", "anew", "a1")
	write(untouched, 2, "a1")
	expectNext(t, ofUntouched, 1, "u1", "a1")

	// A restore can give a lost workflow's id out again.
	testbed.Exec(t, database, "INSERT INTO chatfold_workflows (id, goal, created_at, updated_at) OVERRIDING SYSTEM VALUE VALUES ($1, 'null', 0, 0)", unborn.ID)
	write(unborn, 1, "other")
	expectIDs(t, read(unborn, asleep).Get("messages").Raw, "other")
}

func TestAfterARestoreOldReaderTokensOpenNothingNew(t *testing.T) {
	t.Parallel()
	story := func(t *testing.T, database string, take func() (restore func())) {
		n := start(t, database)
		kept := n.Create()
		say(kept, 1, "u1")
		restore := take()
		say(kept, 2, "lost")
		held, lost := watch(kept, n), n.Create().Reader()
		_ = held.Close()
		n.stop()
		restore()

		n = start(t, database)
		if id := n.Create().ID; id != lost.ID {
			t.Fatalf("the new workflow has the id %d, and the lost one had %d", id, lost.ID)
		}
		n.With(lost.Token).Expect(http.StatusNotFound, http.MethodGet, lost.Path("/messages"), "")
		lost.Via(n.With(lost.Token)).Subscribe(new(testbed.Copy), "client").Closed(4404)
		expectNext(t, kept.Via(n.Client).Subscribe(held.Copy, "client"), 0, "u1")
	}
	t.Run("postgres", func(t *testing.T) {
		database, take := backups["dump"](t)
		story(t, database, take)
	})
	t.Run("sqlite", func(t *testing.T) {
		database := testbed.SQLite(t)
		story(t, database, func() func() {
			testbed.Exec(t, database, "VACUUM INTO $1", database+".backup")
			return func() {
				run(t, "rm", "-f", database+"-wal", database+"-shm")
				testbed.Must(t, os.Rename(database+".backup", database))
			}
		})
	})
}
