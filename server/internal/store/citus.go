package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
)

// Table is one of the store's tables in PostgreSQL.
type Table struct {
	Name   string // as a statement may spell it
	Column string // by which Citus spreads its rows
	Rows   int64  // an estimate

	isUnlogged bool
}

// selectTables reads the catalog, so that a new table needs no line here. Each is spread by the first column of its
// primary key. Those that hold a workflow's rows have its id there, and come after the table that they refer to.
// A table without a primary key is not the store's: an operator may have made it as a copy.
const selectTables = `
	SELECT t.oid::regclass::text, a.attname, greatest(t.reltuples, 0)::bigint, t.relpersistence = 'u'
	FROM pg_class t
	JOIN pg_index i ON i.indrelid = t.oid AND i.indisprimary
	JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum = i.indkey[0]
	WHERE t.relkind = 'r' AND t.relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = $1::regclass)
		AND starts_with(t.relname, $2) AND t.relname <> $3
	ORDER BY t.oid <> $1::regclass, t.relname`

// Tables lists the tables that Distribute spreads, that of the workflows first.
func (s *Store) Tables(ctx context.Context) (tables []Table, err error) {
	err = s.read(ctx, quickTimeout, func(row scanner) error {
		var t Table
		err := row.Scan(&t.Name, &t.Column, &t.Rows, &t.isUnlogged)
		tables = append(tables, t)
		return unavailable(err)
	}, selectTables, s.writer.schema.qualify("chatfold_workflows"), "chatfold_", versionsTable)
	return tables, err
}

// Cluster is how a database stands on Citus.
type Cluster struct{ Tables, Shards, Nodes int }

// Distribute spreads the tables that are not yet over the nodes of a Citus cluster, all or nothing, and calls begin
// before each. Writes wait meanwhile.
func (s *Store) Distribute(ctx context.Context, begin func(Table)) (cluster Cluster, err error) {
	if !s.engine.isSharded() {
		return cluster, errors.New("this database has no Citus: name a coordinator's, in which CREATE EXTENSION citus has been run")
	}
	tables, err := s.Tables(ctx)
	if err != nil {
		return cluster, err
	}
	tx, err := s.writer.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return cluster, unavailable(err)
	}
	defer func() { _ = tx.Rollback() }()
	if err := distribute(ctx, tx, tables, begin); err != nil {
		return cluster, fmt.Errorf("nothing has changed: %w", err)
	}
	cluster.Tables = len(tables)
	err = tx.QueryRowContext(ctx, `SELECT count(DISTINCT shardid), count(DISTINCT groupid)
		FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) WHERE logicalrelid = $1::regclass`, tables[0].Name).Scan(&cluster.Shards, &cluster.Nodes)
	if err != nil {
		return cluster, err
	}
	return cluster, tx.Commit()
}

// distributeNewTables spreads those that an upgrade has added to a distributed database. A workflow's delete would not
// reach their rows on the coordinator.
func (s *Store) distributeNewTables(ctx context.Context) error {
	tables, err := s.Tables(ctx)
	if err != nil {
		return err
	}
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.Name
	}
	var distributed int
	err = s.read(ctx, quickTimeout, into(&distributed),
		"SELECT count(*) FROM pg_dist_partition WHERE logicalrelid::text = ANY ($1) AND partmethod = 'h'", names)
	if err == nil && distributed > 0 && distributed < len(tables) {
		_, err = s.Distribute(ctx, func(Table) {})
	}
	return err
}

func distribute(ctx context.Context, tx *sql.Tx, tables []Table, begin func(Table)) (err error) {
	exec := func(statement string, args ...any) {
		if err == nil {
			_, err = tx.ExecContext(ctx, statement, args...)
		}
	}
	workflows := tables[0]
	exec("SELECT pg_advisory_xact_lock($1)", int64(schemaLockID))
	local := slices.DeleteFunc(slices.Clone(tables), func(t Table) (isDistributed bool) {
		if err == nil {
			err = tx.QueryRowContext(ctx, "SELECT EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = $1::regclass AND partmethod = 'h')",
				t.Name).Scan(&isDistributed)
		}
		return isDistributed
	})
	for _, t := range local {
		exec("LOCK " + t.Name) // all before any work, which a deadlock with a write would waste
	}
	for _, t := range local {
		if t.isUnlogged { // Citus cannot move such a shard under writes
			exec("ALTER TABLE " + t.Name + " SET LOGGED")
		}
	}
	for _, t := range local {
		beside := "none"
		if t.Column == "workflow_id" {
			beside = workflows.Name
		}
		if err == nil {
			begin(t)
		}
		exec("SELECT create_distributed_table($1::regclass, $2, colocate_with => $3)", t.Name, t.Column, beside)
	}
	for _, t := range local {
		// Or the coordinator would keep, out of sight, what is later deleted or redacted.
		exec("SELECT truncate_local_data_after_distributing_table($1::regclass)", t.Name)
	}
	return err
}
