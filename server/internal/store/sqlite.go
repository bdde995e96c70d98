package store

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/pressly/goose/v3/database"
	_ "modernc.org/sqlite" // the driver
)

type sqlite struct {
	reader, writer *sql.DB
	synchronous    string      // the level of a commit that is synced
	scrubDue       atomic.Bool // a reader kept the log from being emptied, and a timer will try again
}

// sqliteBusyTimeout is how many milliseconds a connection waits for another process.
const sqliteBusyTimeout = "10000"

// otherAddress matches the address of a database server. A file of that name could show its password.
var otherAddress = regexp.MustCompile(`(?i)://|^postgres(ql)?:|(^|[;\s])(host|server|password|pwd)\s*=`)

func openSQLite(options Options) (engine, error) {
	if otherAddress.MatchString(options.Database) {
		return nil, errors.New(`it must be a postgres:// URL, a connection string such as "host=… user=…", or the path of a SQLite file`)
	}
	// Chats are for the owner alone, and SQLite gives its side files the same mode. An existing file is
	// never opened here, since closing any handle to it would drop this process's locks.
	if file, err := os.OpenFile(options.Database, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	synchronous := "FULL"
	if options.Scratch {
		synchronous = "OFF"
	}
	// Without fullfsync, a sync on macOS stops at the drive's cache. Without secure_delete, deleted rows stay in the file.
	// With mode=rw, a connection that opens late does not bring back a file that was removed.
	name := "file:" + (&url.URL{Path: filepath.ToSlash(options.Database)}).EscapedPath() +
		"?mode=rw&_txlock=immediate&_busy_timeout=" + sqliteBusyTimeout + "&_journal_mode=WAL&_synchronous=" + synchronous +
		"&_pragma=fullfsync(1)&_pragma=secure_delete(1)&_foreign_keys=1&_pragma=temp_store(MEMORY)&_pragma=journal_size_limit(67108864)"
	writer, err := sql.Open("sqlite", name)
	if err != nil {
		return nil, err
	}
	writer.SetMaxOpenConns(1)
	reader, err := sql.Open("sqlite", name+"&_query_only=1")
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	reader.SetMaxOpenConns(max(options.Connections, 1))
	reader.SetMaxIdleConns(max(options.Connections, 1))
	return &sqlite{reader: reader, writer: writer, synchronous: synchronous}, nil
}

func (s *sqlite) schemaName() string { return "" }

func (s *sqlite) pools() (reader, writer *pool) {
	return &pool{DB: s.reader, prepares: true}, &pool{DB: s.writer, prepares: true}
}

// migrate tries again, because of two processes that migrate at once, one is rolled back.
func (s *sqlite) migrate(ctx context.Context) error {
	versions, err := database.NewStore(database.DialectSQLite3, versionsTable)
	if err != nil {
		return err
	}
	for attempt := range 4 {
		time.Sleep(time.Duration(attempt) * 50 * time.Millisecond)
		err = runMigrations(ctx, s.writer, migrationsOf("sqlite"), versions)
		if err == nil {
			break
		}
	}
	return err
}

// forEach has no ORDER BY, which would copy every blob into a sorter. CROSS JOIN fixes the order of the
// loops, and each lookup's order is that of the index it uses.
func (s *sqlite) forEach(l lookup) string {
	return "SELECT " + l.columns + " FROM " + s.records(l.keys...) + " CROSS JOIN " + l.table + " WHERE " + l.where
}

func (s *sqlite) isAmong(placeholder string) string {
	return "IN (SELECT value FROM json_each(" + placeholder + "))"
}

func (s *sqlite) skipLocked() string { return "" }

func (s *sqlite) leased() []step { return nil }

func (s *sqlite) picks(index string) string { return " AND is_long <> '" + index + "'" }

func (s *sqlite) insertedID() string { return "last_insert_rowid()" }

func (s *sqlite) hasStatistics() bool { return false }

func (s *sqlite) isRemote() bool { return false }

func (s *sqlite) isSharded() bool { return false }

func (s *sqlite) inNamespace(placeholder string) string { return "checkpoint_ns = " + placeholder }

func (s *sqlite) isolation() sql.IsolationLevel { return sql.LevelDefault }

func (s *sqlite) probe() string { return "SELECT 1 FROM chatfold_workflows WHERE id = 0" }

// Other processes on the same file are found by polling alone.
func (s *sqlite) notify(context.Context, string) error { return nil }

func (s *sqlite) listen(context.Context, *slog.Logger, func(string), func()) {}
