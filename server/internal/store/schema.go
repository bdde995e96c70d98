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

// migrationsInSchema are migrations that each begin by setting the search path.
type migrationsInSchema struct {
	fs.FS
	schema schema
}

func (m migrationsInSchema) Open(name string) (fs.File, error) {
	file, err := m.FS.Open(name)
	if err != nil || m.schema == "" || !strings.HasSuffix(name, ".sql") {
		return file, err
	}
	const up = "-- +goose Up\n"
	text, err := io.ReadAll(file)
	text = bytes.Replace(text, []byte(up), []byte(up+"SET LOCAL search_path = "+string(m.schema)+";\n"), 1)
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
