package store_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

func scansOf(plan gjson.Result) (scans []gjson.Result) {
	if plan.Get("Relation Name").Exists() && strings.HasSuffix(plan.Get("Node Type").Str, "Scan") {
		scans = append(scans, plan)
	}
	for _, child := range plan.Get("Plans").Array() {
		scans = append(scans, scansOf(child)...)
	}
	return scans
}

// Run with -v for the plans' figures.
func TestNoPlanGrowsWithAMillionBlobs(t *testing.T) {
	database := testbed.Postgres(t)
	s, db := open(t, database), testbed.SQL(t, database)
	db.SetMaxOpenConns(1)
	for _, statement := range []string{
		"SET session_replication_role = replica", // loads faster without the checks of foreign keys
		"ALTER TABLE blobs SET (autovacuum_enabled = off); ALTER TABLE checkpoints SET (autovacuum_enabled = off)",
		`INSERT INTO workflows (key, goal, created_at, updated_at) SELECT 'key' || w, '', w, w FROM generate_series(1, 20000) w`,
		`INSERT INTO checkpoints SELECT w, 't' || to_char(n, 'FM0000'), 't' || to_char(n - 1, 'FM0000'), n, n, n, 0, false, '', '', '', ''
			FROM generate_series(1, 1000) w, generate_series(1, 500) n WHERE w BETWEEN 400 AND 600`,
		`INSERT INTO blobs SELECT w, n, (n + 1) / 2, (n + 1) / 2, 1, 1, false, (ARRAY['status', 'ui_chat_log'])[n % 2 + 1], '1', 'sum', 'data'
			FROM generate_series(1, 1000) w, generate_series(1, 1000) n`,
		`INSERT INTO pending_writes SELECT workflow_id, id, 0, thread_ts, 'task', 'c', 'json', '' FROM checkpoints`,
		`INSERT INTO saved_histories SELECT id, 'data' FROM workflows`,
		"VACUUM ANALYZE",
	} {
		_, err := db.Exec(statement)
		testbed.Must(t, err)
	}
	for name, query := range s.HotQueries() {
		var text string
		testbed.Must(t, db.QueryRow("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) "+query.SQL, query.Args...).Scan(&text))
		plan := gjson.Get(text, "0.Plan")
		pages := plan.Get("Shared Hit Blocks").Int() + plan.Get("Shared Read Blocks").Int()
		var kinds []string
		for _, scan := range scansOf(plan) {
			kind := scan.Get("Node Type").Str
			kinds = append(kinds, kind+" "+scan.Get("Index Name").Str)
			if kind == "Seq Scan" || strings.HasSuffix(name, "metadata") && (kind != "Index Only Scan" || scan.Get("Heap Fetches").Int() > 0) {
				t.Errorf("%s: %s", name, scan)
			}
		}
		if t.Logf("%-15s %4d rows, %3d pages: %s", name, plan.Get("Actual Rows").Int(), pages, strings.Join(kinds, ", ")); pages > 60 || kinds == nil {
			t.Errorf("%s reads %d pages: %s", name, pages, text)
		}
	}
}

func TestSQLiteSearchesIndexesAndSortsNothing(t *testing.T) {
	database := testbed.SQLite(t)
	for name, query := range open(t, database).HotQueries() {
		rows, err := testbed.SQL(t, database).Query("EXPLAIN QUERY PLAN "+query.SQL, query.Args...)
		testbed.Must(t, err)
		for rows.Next() {
			var step string
			testbed.Must(t, rows.Scan(new(int), new(int), new(int), &step))
			scans := strings.HasPrefix(step, "SCAN") && !strings.Contains(step, "json_each") && name != "workflow page"
			readsRows := strings.HasSuffix(name, "metadata") && strings.HasPrefix(step, "SEARCH") && !strings.Contains(step, "COVERING")
			outOfOrder := name == "blobs" && strings.HasPrefix(step, "SEARCH") && !strings.Contains(step, "channel=? AND id>?")
			if scans || readsRows || outOfOrder || strings.Contains(step, "TEMP B-TREE") {
				t.Errorf("%s: %s", name, step)
			}
		}
		testbed.Must(t, rows.Err())
	}
}
