package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jackc/pgxlisten"
	"github.com/pressly/goose/v3/database"
)

const (
	hintChannel = "chatfold"
	// schemaLockID is held by whoever changes the tables. It spells "chatfold".
	schemaLockID = 0x63686174666f6c64
)

type postgres struct {
	db            *sql.DB
	direct        *pgx.ConnConfig
	schema        schema
	defaultSchema string // where the search path led when the database was opened
	tlsFor        string // see postgresConfig
	// hasCitus says that the database had that extension when it was opened, so its tables may be distributed at any time.
	hasCitus bool
}

func openPostgres(options Options) (engine, error) {
	config, err := parsePostgres(options.Database)
	if err != nil {
		return nil, err
	}
	direct, err := parsePostgres(cmp.Or(options.ListenURL, options.Database))
	if err != nil {
		return nil, err
	}
	// A pooler may lend a connection on which someone ran LISTEN, and pgx would keep every hint for good.
	config.OnNotification = func(*pgconn.PgConn, *pgconn.Notification) {}
	db := stdlib.OpenDB(*config.ConnConfig, stdlib.OptionAfterConnect(allowPreparing))
	connections := max(options.Connections, 2) // migrating takes two
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return &postgres{db: db, direct: direct.ConnConfig, schema: config.schema, tlsFor: config.tlsFor}, nil
}

func (p *postgres) schemaName() string { return string(cmp.Or(p.schema, newSchema(p.defaultSchema))) }

func (p *postgres) pools() (reader, writer *pool) {
	both := &pool{DB: p.db, schema: p.schema}
	return both, both
}

// migrate holds a transaction's lock on one connection while goose works on another, since goose's own
// lock needs a session. Waiting nodes hold no connection, or they could use up a pooler's.
func (p *postgres) migrate(ctx context.Context) error {
	for {
		tx, err := p.db.BeginTx(ctx, nil)
		if err != nil && p.tlsFor != "" {
			return fmt.Errorf("connect with TLS, as %s asks: %w", p.tlsFor, err)
		} else if err != nil {
			return err
		}
		var locked bool
		err = tx.QueryRowContext(ctx, "SELECT pg_try_advisory_xact_lock($1), EXISTS (SELECT FROM pg_extension WHERE extname = 'citus'), coalesce(current_schema(), '')",
			int64(schemaLockID)).Scan(&locked, &p.hasCitus, &p.defaultSchema)
		if locked {
			err = p.migrateLocked(ctx)
		}
		err = errors.Join(err, tx.Rollback())
		if locked && err == nil {
			p.warm(ctx)
		}
		if locked || err != nil {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// warm opens some connections and has each read the catalog, which takes about as long as folding a long chat. The
// readers of a node that has died come back at once. What fails here is left to them.
func (p *postgres) warm(ctx context.Context) {
	const count = 4
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var opened, done sync.WaitGroup
	connections := min(count, p.db.Stats().MaxOpenConnections)
	opened.Add(connections)
	for range connections {
		done.Go(func() {
			conn, err := p.db.Conn(ctx)
			opened.Done()
			if err != nil {
				return
			}
			defer conn.Close()
			for _, table := range []string{"chatfold_checkpoints", "chatfold_blobs", "chatfold_packs"} {
				_, _ = conn.ExecContext(ctx, p.schema.qualify("SELECT FROM "+table+" WHERE workflow_id = 0"+p.picks("metadata")))
			}
			opened.Wait() // or the next would take this one again
		})
	}
	done.Wait()
}

func (p *postgres) migrateLocked(ctx context.Context) error {
	const supersededBySecond = 1
	versions, err := database.NewStore(database.DialectPostgres, p.schema.qualify(versionsTable))
	if err != nil {
		return err
	} else if p.schema != "" {
		versions = postgresVersions{versions}
	}
	return runMigrations(ctx, p.db, p.migrations(), versions, supersededBySecond)
}

// forEach relies on OFFSET 0 to keep the planner from turning the lookup into a join of its choosing.
// The LIMIT tells it how many keys there are. It would assume 100, and compile the query for its cost.
func (p *postgres) forEach(l lookup) string {
	order := ""
	if l.order != "" {
		order = " ORDER BY " + l.order
	}
	return "SELECT found.* FROM (SELECT * FROM json_to_recordset($1::json) AS k(" + strings.Join(l.keys, ", ") + ") " +
		"LIMIT json_array_length($1::json)) AS r CROSS JOIN LATERAL (" +
		"SELECT " + l.columns + " FROM " + l.table + " WHERE " + l.where + order + " OFFSET 0) AS found"
}

func (p *postgres) isAmong(placeholder string) string {
	return "= ANY (translate(" + placeholder + ", '[]', '{}')::bigint[])"
}

func (p *postgres) skipLocked() string { return " FOR UPDATE SKIP LOCKED" }

// leased is local, as a setting of the session would not survive a pooler.
func (p *postgres) leased() []step {
	return []step{{text: "SET LOCAL idle_in_transaction_session_timeout = '5s'"}}
}

// picks is explained by the schema.
func (p *postgres) picks(index string) string {
	return " AND chatfold_picks('" + index + "', workflow_id)"
}

// insertedID quotes with dollars, since the name may get a schema that has quotes.
func (p *postgres) insertedID() string { return "currval($name$chatfold_workflows_id_seq$name$)" }

func (p *postgres) hasStatistics() bool { return true }

func (p *postgres) isRemote() bool { return true }

func (p *postgres) isSharded() bool { return p.hasCitus }

func (p *postgres) inNamespace(placeholder string) string {
	return "hashtextextended(checkpoint_ns, 0) = hashtextextended(" + placeholder + ", 0) AND checkpoint_ns = " + placeholder
}

// isolation overrides the database's default. At a stricter level, all but the first of those writes would fail.
func (p *postgres) isolation() sql.IsolationLevel { return sql.LevelReadCommitted }

// probe locks no row, and is refused where a write would be.
func (p *postgres) probe() string { return "SELECT FROM chatfold_workflows WHERE id = 0 FOR UPDATE" }

func (p *postgres) notify(ctx context.Context, payload string) error {
	_, err := p.db.ExecContext(ctx, "SELECT pg_notify($1, $2)", hintChannel, payload)
	return err
}

func (p *postgres) listen(ctx context.Context, log *slog.Logger, hint func(string), missed func()) {
	listener := pgxlisten.Listener{
		Connect:        p.connectToListen,
		ReconnectDelay: time.Second,
		LogError: func(ctx context.Context, err error) {
			if ctx.Err() == nil {
				log.Warn("not listening for other nodes' writes, polling meanwhile", "error", err)
			}
		},
	}
	listener.Handle(hintChannel, hintHandler{hint, missed})
	_ = listener.Listen(ctx) // only ever ctx's error
}

// connectToListen has the database drop this node if it stops reading, as payloads pile up there until all have read them.
func (p *postgres) connectToListen(ctx context.Context) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, p.direct)
	if err != nil {
		return nil, err
	}
	if isOwn, _ := hasOwnSession(ctx, conn); isOwn {
		_, _ = conn.Exec(ctx, "SET tcp_user_timeout = '30s'") // which not every system has
	}
	return conn, nil
}

type hintHandler struct {
	hint   func(string)
	missed func()
}

func (h hintHandler) HandleNotification(_ context.Context, n *pgconn.Notification, _ *pgx.Conn) error {
	h.hint(n.Payload)
	return nil
}

func (h hintHandler) HandleBacklog(context.Context, string, *pgx.Conn) error {
	h.missed()
	return nil
}
