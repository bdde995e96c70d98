// Package store is the rows and migrations of workflows, in PostgreSQL or SQLite. Both run the same statements, and differ
// only in what their engine says.
//
// Users' JSON is held as bytes, since a database's own type would rewrite it. Every table is keyed by workflow first, and blob ids
// count within their workflow, so nothing ties workflows together. Blobs are read by spans of ids, so no query carries a chain.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/lru"
	"github.com/chatfold/chatfold/server/internal/metrics"
	"github.com/chatfold/chatfold/server/internal/summary"
)

var (
	// ErrNotFound means that the workflow does not exist, or no longer does.
	ErrNotFound = errors.New("workflow not found")
	// ErrUnavailable wraps every failure of the database. The same call may work later.
	ErrUnavailable = errors.New("database unavailable")
	// ErrTimeout is the ErrUnavailable of a write that has waited for WriteTimeout.
	ErrTimeout = unavailable(context.DeadlineExceeded)
)

// A database that hangs must fail a request about as fast as one that is down.
const (
	quickTimeout = 5 * time.Second
	bulkTimeout  = 5 * time.Minute
	// WriteTimeout is how long a write waits for its turn.
	WriteTimeout = 2 * quickTimeout
)

// engine is what differs between the two databases.
type engine interface {
	draftsEngine
	erasingEngine
	wordsEngine
	// pools returns the connections for reading and for writing, which may be the same.
	pools() (reader, writer *pool)
	// schemaName tells the tables from others of the same names in their database.
	schemaName() string
	// migrate brings the schema up to date. Processes that start together migrate once.
	migrate(ctx context.Context) error
	// forEach runs a lookup once per object of the JSON array in $1, which it sees as r. Rows come in the
	// array's order and then in the lookup's, through an index, whatever the tables' statistics say.
	forEach(l lookup) string
	// isAmong follows an integer, and says that it is in the JSON array of a placeholder.
	isAmong(placeholder string) string
	// skipLocked ends a SELECT whose rows are to be deleted, so that it waits for no writer.
	skipLocked() string
	// leased follows the beginning of a transaction that takes several round trips. The database then ends it if this
	// process falls silent, as a host that vanishes closes no connection.
	leased() []step
	// pipelined runs a transaction on one of the writer's connections, and rolls it back unless write commits it.
	pipelined(ctx context.Context, writer *pool, d durability, write func(pipeline) error) error
	// picks ends a WHERE so that it is served by the index of that name.
	picks(index string) string
	// insertedID is an expression for the id of the workflow that the transaction has just inserted.
	insertedID() string
	// hasStatistics says that plans go by the tables' statistics.
	hasStatistics() bool
	// isRemote says that a round trip costs more than a small statement does.
	isRemote() bool
	// isSharded says that a statement should name one workflow, and a transaction keep to one if it can.
	isSharded() bool
	// inNamespace is the condition that a checkpoint's namespace is a placeholder's, as its index wants it.
	inNamespace(placeholder string) string
	// isolation is the level at which writes that queue on a row's lock each see the one before.
	isolation() sql.IsolationLevel
	// probe is a statement that fails unless the database would take a write.
	probe() string
	// notify and listen pass hints between processes. Hints may get lost. Listen runs until ctx ends,
	// and calls missed whenever some may have been.
	notify(ctx context.Context, payload string) error
	listen(ctx context.Context, log *slog.Logger, hint func(payload string), missed func())
}

// Options say which database to open.
type Options struct {
	Database    string // a postgres:// URL, or the path of a SQLite file
	ListenURL   string // a direct connection for LISTEN, when Database is a transaction pooler
	Connections int
	CacheBytes  int  // bounds what it remembers of its own writes
	Scratch     bool // a SQLite file that need not survive a crash
	Metrics     *metrics.Metrics
	Feed        *feed.Feed // hears of every change
	View        *fold.View // what summaries show of a message
}

// Store is an open database. Goroutines may share it.
type Store struct {
	engine         engine
	reader, writer *pool
	metrics        *metrics.Metrics
	feed           *feed.Feed
	view           *fold.View
	summaryRules   int64
	longBatches    rateLimit
	recent         *lru.Cache[int64, *recent]
	likelyIDs      *lru.Cache[string, int64] // by key
	batchLocks     workflowLocks
}

// Open connects and migrates.
func Open(ctx context.Context, options Options) (*Store, error) {
	open := openSQLite
	if IsPostgres(options.Database) {
		open = openPostgres
	}
	engine, err := open(options)
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	s := &Store{engine: engine, metrics: options.Metrics, feed: options.Feed, view: options.View, summaryRules: summary.Rules(options.View)}
	s.reader, s.writer = engine.pools()
	s.longBatches = newRateLimit()
	s.recent, s.batchLocks.locks = lru.New[int64, *recent](min(recentMemory, options.CacheBytes)), map[int64]*workflowLock{}
	s.likelyIDs = lru.New[string, int64](min(recentMemory, options.CacheBytes) / 16)
	if err = engine.migrate(ctx); err == nil && engine.isSharded() {
		err = s.distributeNewTables(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("prepare the database: %w", err), s.Close())
	}
	s.feed.Watch(s.forgetChanged)
	return s, nil
}

// Close closes every connection.
func (s *Store) Close() error {
	s.engine.scrub() // a reader may have kept the last delete from it
	return errors.Join(s.reader.Close(), s.writer.Close())
}

// Schema names the PostgreSQL schema that holds the tables.
func (s *Store) Schema() string { return s.engine.schemaName() }

// Ping checks that the database answers, and is not a standby.
func (s *Store) Ping(ctx context.Context) error {
	return s.read(ctx, quickTimeout, into(), s.engine.probe())
}

// Notify sends a hint of under 8,000 bytes to every process that listens, outside any transaction.
func (s *Store) Notify(ctx context.Context, payload string) error {
	ctx, cancel := context.WithTimeout(ctx, quickTimeout)
	defer cancel()
	return unavailable(s.engine.notify(ctx, payload))
}

// Listen passes on hints until ctx ends, and calls missed whenever some may have been lost.
func (s *Store) Listen(ctx context.Context, log *slog.Logger, hint func(payload string), missed func()) {
	s.engine.listen(ctx, log, hint, missed)
}

//go:embed migrations
var migrations embed.FS

const versionsTable = "chatfold_migrations"

func migrationsOf(dialect string) fs.FS {
	files, _ := fs.Sub(migrations, "migrations/"+dialect) // fails only for a malformed path
	return files
}

func runMigrations(ctx context.Context, db *sql.DB, files fs.FS, versions database.Store, skipped ...int64) error {
	provider, err := goose.NewProvider(goose.DialectCustom, db, files, goose.WithStore(versions), goose.WithExcludeVersions(skipped),
		goose.WithDisableGlobalRegistry(true)) // a program that mounts the server may have migrations of its own
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

// query runs a statement in a write's transaction, or without one on the reading connections, and calls
// row for each row. Row must not use the store, as it holds one of its connections.
func (s *Store) query(ctx context.Context, tx *sql.Tx, row func(scanner) error, query string, args ...any) error {
	s.metrics.Queries.Inc()
	connections := s.reader
	if tx != nil {
		connections = s.writer
	} else if err := beforeRead(ctx); err != nil {
		return err
	}
	rows, err := connections.run(ctx, tx, query, args)
	if err != nil {
		return unavailable(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); err != nil {
			return err
		}
	}
	return unavailable(rows.Err())
}

// read is query outside a transaction, with a time limit.
func (s *Store) read(ctx context.Context, limit time.Duration, row func(scanner) error, query string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return s.query(ctx, nil, row, query, args...)
}

func (s *Store) exec(ctx context.Context, tx *sql.Tx, query string, args ...any) error {
	return s.query(ctx, tx, into(), query, args...)
}

// scanner is the current row of a result.
type scanner interface{ Scan(places ...any) error }

// into scans each row into the same places.
func into(places ...any) func(scanner) error {
	return func(rows scanner) error { return unavailable(rows.Scan(places...)) }
}

func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// placeholders returns "($1,$2),($3,$4)" for a VALUES clause.
func placeholders(args, columns int) string {
	var text strings.Builder
	for i := range args {
		switch {
		case i == 0:
			text.WriteString("($")
		case i%columns == 0:
			text.WriteString("),($")
		default:
			text.WriteString(",$")
		}
		text.WriteString(strconv.Itoa(i + 1))
	}
	return text.String() + ")"
}
