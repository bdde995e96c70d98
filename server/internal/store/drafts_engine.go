package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
)

// draftsEngine is what differs between the two databases for leases and drafts.
type draftsEngine interface {
	// now is the database's time in microseconds since 1970. Leases go by it, as nodes' clocks may differ.
	now() string
	// records is a table of the objects of the JSON array in $1. Each of its fields is given as "name type".
	records(fields ...string) string
	// bytes is a parameter that holds bytes, where nothing else tells its type.
	bytes(parameter string) string
	// unsynced runs a transaction whose commit does not wait for the disk, and may be lost in a crash.
	unsynced(ctx context.Context, write func(*sql.Tx) error) error
}

func (p *postgres) now() string {
	return "(date_part('epoch', statement_timestamp()) * 1000000)::bigint"
}

func (p *postgres) records(fields ...string) string {
	return "json_to_recordset($1::json) AS r(" + strings.Join(fields, ", ") + ")"
}

func (p *postgres) bytes(parameter string) string { return parameter + "::bytea" }

func (p *postgres) unsynced(ctx context.Context, write func(*sql.Tx) error) error {
	tx, err := p.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return unavailable(err)
	}
	return finish(tx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, "SELECT WHERE set_config('synchronous_commit', 'off', true) IS NOT NULL"+p.leased()); err != nil {
			return unavailable(err)
		}
		return write(tx)
	})
}

func (s *sqlite) now() string { return "CAST(unixepoch('subsec') * 1000000 AS INTEGER)" }

func (s *sqlite) records(fields ...string) string {
	columns := make([]string, len(fields))
	for i, field := range fields {
		name, _, _ := strings.Cut(field, " ")
		columns[i] = fmt.Sprintf("value->>'%s' AS %[1]s", name)
	}
	return "(SELECT " + strings.Join(columns, ", ") + " FROM json_each($1)) AS r"
}

func (s *sqlite) bytes(parameter string) string { return parameter }

// unsynced borrows the one writing connection, since a second would have to poll for the file's lock.
// At the level NORMAL, SQLite syncs only when it moves its log into the database.
func (s *sqlite) unsynced(ctx context.Context, write func(*sql.Tx) error) error {
	conn, err := s.writer.Conn(ctx)
	if err != nil {
		return unavailable(err)
	}
	defer conn.Close()
	var level int
	if err := conn.QueryRowContext(ctx, "PRAGMA synchronous").Scan(&level); err != nil {
		return unavailable(err)
	}
	defer func() {
		if _, err := conn.ExecContext(context.WithoutCancel(ctx), fmt.Sprintf("PRAGMA synchronous = %d", level)); err != nil {
			_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // discards it: no checkpoint may be written unsynced
		}
	}()
	const normal = 1
	if _, err := conn.ExecContext(ctx, fmt.Sprintf("PRAGMA synchronous = %d", min(level, normal))); err != nil {
		return unavailable(err)
	}
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return unavailable(err)
	}
	return finish(tx, write)
}

// finish runs a write in a transaction that has begun, and commits it unless the write fails.
func finish(tx *sql.Tx, write func(*sql.Tx) error) error {
	defer func() { _ = tx.Rollback() }()
	if err := write(tx); err != nil {
		return err
	}
	return unavailable(tx.Commit())
}
