package store_test

import (
	"fmt"
	"maps"
	"slices"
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
func TestNoPlanGrowsWithTheTables(t *testing.T) {
	t.Run("a million blobs in many chats", func(t *testing.T) { checkPlans(t, 1, 1000, 500) })
	// Here a lookup by workflow narrows nothing down, which tempts the planner to scan.
	t.Run("one long chat", func(t *testing.T) { checkPlans(t, 500, 500, 20_000) })
}

// checkPlans fills the workflows from first to last with checkpoints of two blobs each.
func checkPlans(t *testing.T, first, last, checkpoints int) {
	database := testbed.Postgres(t)
	s, db := open(t, database), testbed.SQL(t, database)
	db.SetMaxOpenConns(1)
	rows := func(count int) string {
		return fmt.Sprintf(" FROM generate_series(%d, %d) w, generate_series(1, %d) n", first, last, count)
	}
	for _, statement := range []string{
		"SET session_replication_role = replica", // loads faster without the checks of foreign keys
		"ALTER TABLE blobs SET (autovacuum_enabled = off); ALTER TABLE checkpoints SET (autovacuum_enabled = off)",
		`INSERT INTO workflows (key, goal, created_at, updated_at) SELECT 'key' || w, '', w, w FROM generate_series(1, 20000) w`,
		`INSERT INTO checkpoints SELECT w, 't' || to_char(n, 'FM00000'), 't' || to_char(n - 1, 'FM00000'), n, n, n, 0, false, '', '', '', ''` +
			rows(checkpoints) + " WHERE w BETWEEN 400 AND 600",
		`INSERT INTO blobs SELECT w, n, (n + 1) / 2, (n + 1) / 2, 1, 1, false, (ARRAY['status', 'ui_chat_log'])[n % 2 + 1], '1', 'sum', 'data'` +
			rows(2*checkpoints),
		`INSERT INTO pending_writes SELECT workflow_id, id, 0, thread_ts, 'task', 'c', 'json', '' FROM checkpoints`,
		`INSERT INTO saved_histories SELECT id, 'data' FROM workflows`,
		"VACUUM ANALYZE",
	} {
		_, err := db.Exec(statement)
		testbed.Must(t, err)
	}
	queries := s.HotQueries(checkpoints)
	for _, name := range slices.Sorted(maps.Keys(queries)) {
		var text string
		testbed.Must(t, db.QueryRow("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) "+queries[name].SQL, queries[name].Args...).Scan(&text))
		plan := gjson.Get(text, "0.Plan")
		pages := plan.Get("Shared Hit Blocks").Int() + plan.Get("Shared Read Blocks").Int()
		var kinds []string
		for _, scan := range scansOf(plan) {
			kind := scan.Get("Node Type").Str
			kinds = append(kinds, kind+" "+scan.Get("Index Name").Str)
			if kind == "Seq Scan" || strings.HasSuffix(name, "metadata") && (kind != "Index Only Scan" || scan.Get("Heap Fetches").Int() > 0) {
				t.Errorf("%s: %s", name, kinds)
			}
		}
		t.Logf("%-15s %4d rows, %3d pages: %s", name, plan.Get("Actual Rows").Int(), pages, strings.Join(kinds, ", "))
		// From an estimated cost of 100,000 on, PostgreSQL compiles a query, which takes longer than running these.
		if cost := plan.Get("Total Cost").Float(); pages > 60 || kinds == nil || cost > 1000 {
			t.Errorf("%s reads %d pages, at an estimated cost of %v", name, pages, cost)
		}
	}
}

func TestSQLiteSearchesIndexesAndSortsNothing(t *testing.T) {
	database := testbed.SQLite(t)
	for name, query := range open(t, database).HotQueries(500) {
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
