package store

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/pressly/goose/v3/database"
)

// schema is the quoted name of the PostgreSQL schema that holds the tables, or empty where the search path finds them.
// A transaction pooler refuses search_path as a startup parameter, and would pass a SET on to other clients. So
// statements name the schema, and migrations set it for their own transaction.
type schema string

func newSchema(name string) schema {
	if name == "" {
		return ""
	}
	return schema(pgx.Identifier{name}.Sanitize())
}

// firstOfSearchPath returns the schema in which a search path creates tables.
func firstOfSearchPath(path string) schema {
	first, _, _ := strings.Cut(path, ",")
	if first = strings.TrimSpace(first); strings.HasPrefix(first, `"`) {
		return newSchema(strings.Trim(first, `"`))
	}
	return newSchema(strings.ToLower(first))
}

// qualify relies on the name of every table, function and sequence, and no other word of a statement, starting with chatfold_.
func (s schema) qualify(statement string) string {
	if s == "" {
		return statement
	}
	return strings.ReplaceAll(statement, "chatfold_", string(s)+".chatfold_")
}

// migrationsWithSettings are migrations that each begin with some statements.
type migrationsWithSettings struct {
	fs.FS
	settings string
}

func (p *postgres) migrations() fs.FS {
	files := migrationsWithSettings{FS: migrationsOf("postgres")}
	if p.schema != "" {
		files.settings = "SET LOCAL search_path = " + string(p.schema) + ";\n"
	}
	if p.hasCitus { // which otherwise refuses a new function, or foreign key, after a change to a distributed table
		files.settings += "SET LOCAL citus.multi_shard_modify_mode = 'sequential';\n"
	}
	return files
}

func (m migrationsWithSettings) Open(name string) (fs.File, error) {
	file, err := m.FS.Open(name)
	if err != nil || !strings.HasSuffix(name, ".sql") {
		return file, err
	}
	const up = "-- +goose Up\n"
	text, err := io.ReadAll(file)
	text = bytes.Replace(text, []byte(up), []byte(up+m.settings), 1)
	return changedFile{file, bytes.NewReader(text)}, err
}

type changedFile struct {
	fs.File
	content io.Reader
}

func (f changedFile) Read(p []byte) (int, error) { return f.content.Read(p) }

// postgresVersions is goose's table of versions. goose's own check for it cannot take a quoted schema.
type postgresVersions struct{ database.Store }

func (v postgresVersions) TableExists(ctx context.Context, db database.DBTxConn) (exists bool, err error) {
	err = db.QueryRowContext(ctx, "SELECT to_regclass($1) IS NOT NULL", v.Tablename()).Scan(&exists)
	return exists, err
}
