package store

import (
	"fmt"
	"strings"
)

// draftsEngine is what differs between the two databases for leases and drafts.
type draftsEngine interface {
	// now is the database's time in microseconds since 1970. Leases go by it, as nodes' clocks may differ.
	now() string
	// records is a table of the objects of the JSON array in $1. Each of its fields is given as "name type".
	records(fields ...string) string
	// writesInWith says that one statement can write to several tables, for many workflows.
	writesInWith() bool
}

func (p *postgres) now() string {
	return "(date_part('epoch', statement_timestamp()) * 1000000)::bigint"
}

func (p *postgres) records(fields ...string) string {
	return "json_to_recordset($1::json) AS r(" + strings.Join(fields, ", ") + ")"
}

func (p *postgres) writesInWith() bool { return !p.hasCitus }

func (s *sqlite) writesInWith() bool { return false }

func (s *sqlite) now() string { return "CAST(unixepoch('subsec') * 1000000 AS INTEGER)" }

func (s *sqlite) records(fields ...string) string {
	columns := make([]string, len(fields))
	for i, field := range fields {
		name, _, _ := strings.Cut(field, " ")
		columns[i] = fmt.Sprintf("value->>'%s' AS %[1]s", name)
	}
	return "(SELECT " + strings.Join(columns, ", ") + " FROM json_each($1)) AS r"
}
