package store

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// keywordValue matches libpq's other form of address, as in "host=db user=chatfold".
var keywordValue = regexp.MustCompile(`(^|\s)(host|hostaddr|port|dbname|user|password|service|sslmode)\s*=`)

// IsPostgres reports whether a database's name is a PostgreSQL URL or connection string.
func IsPostgres(database string) bool {
	return strings.HasPrefix(database, "postgres://") || strings.HasPrefix(database, "postgresql://") || keywordValue.MatchString(database)
}

// ofOtherClients are the parameters with which an application's URL tunes libpq, Prisma or a pool. pgx
// would send them to the server, which refuses them.
var ofOtherClients = []string{
	"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout", "fallback_application_name",
	"sslcompression", "gssencmode", "schema", "pgbouncer", "connection_limit", "pool_timeout", "socket_timeout",
	"statement_cache_size", "pool_max_conns", "pool_min_conns",
}

func parsePostgres(address string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, err
	}
	params := config.RuntimeParams
	if params["gssencmode"] == "require" {
		return nil, errors.New("gssencmode=require is not supported; use sslmode")
	}
	if schema := params["schema"]; schema != "" && schema != "public" {
		params["search_path"] = pgx.Identifier{schema}.Sanitize()
	}
	for _, name := range ofOtherClients {
		delete(params, name)
	}
	// A serverless database may have to wake up first. Requests have shorter limits of their own.
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 30*time.Second)
	if !strings.Contains(address, "default_query_exec_mode") {
		// Named statements do not survive a transaction pooler. This mode has none, and is still binary.
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	keepToPrimary(&config.Config)
	return config, nil
}

// keepToPrimary refuses a connection to a standby, and drops one whose server has become read-only. The
// pool would otherwise stay there after the address has moved on.
func keepToPrimary(config *pgconn.Config) {
	const readOnlyTransaction = "25006"
	if config.ValidateConnect == nil {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	keepsOpen := config.OnPgError
	config.OnPgError = func(conn *pgconn.PgConn, err *pgconn.PgError) bool {
		return err.Code != readOnlyTransaction && keepsOpen(conn, err)
	}
}
