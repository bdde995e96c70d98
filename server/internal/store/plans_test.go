package store_test

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/store"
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

func pagesOf(plan gjson.Result) int64 {
	return plan.Get("Shared Hit Blocks").Int() + plan.Get("Shared Read Blocks").Int()
}

// chats is the workflows from first to last, each with so many checkpoints of two blobs.
type chats struct{ first, last, checkpoints int }

func (c chats) insert() string {
	rows := func(count int) string {
		return fmt.Sprintf(" FROM generate_series(%d, %d) w, generate_series(1, %d) n", c.first, c.last, count)
	}
	const threadTS = "'t' || to_char(n, 'FM00000')"
	headers := rows(c.checkpoints) + " WHERE w BETWEEN 400 AND 600 OR n < 10;"
	return `INSERT INTO chatfold_checkpoints SELECT w, ` + threadTS + `, 't' || to_char(n - 1, 'FM00000'), n, n, n, 0, false, '', '', '', ''` + headers +
		`INSERT INTO chatfold_pending_writes SELECT w, n, 0, ` + threadTS + `, 'task', 'c', 'json', ''` + headers +
		`INSERT INTO chatfold_packs SELECT w, n, 'hashes', 'data'` + headers +
		`INSERT INTO chatfold_blobs SELECT w, n, (n + 1) / 2, (n + 1) / 2, 1, 1, false, (ARRAY['status', 'ui_chat_log'])[n % 2 + 1], '1', 'sum', 'data'` +
		rows(2*c.checkpoints)
}

// Run with -v for the plans' figures.
func TestNoPlanGrowsWithTheTables(t *testing.T) {
	t.Run("a million blobs in many chats", func(t *testing.T) {
		newPlanner(t).run(chats{1, 1000, 500}.insert(), "ANALYZE").vacuum().check(500, vacuumed)
	})
	// Here a lookup by workflow narrows nothing down, which tempts the planner to scan.
	t.Run("one long chat", func(t *testing.T) {
		p := newPlanner(t).run(chats{500, 500, 20_000}.insert(), "ANALYZE").vacuum()
		p.check(20_000, vacuumed)
		p.run(chats{700, 700, 9}.insert()).explain(p.store.ShortQueries(), !vacuumed)
	})
}

func TestNoPlanGrowsWithAChatThatIsNewerThanTheStatistics(t *testing.T) {
	for name, before := range map[string][]string{
		"none":               nil,
		"of empty tables":    {"ANALYZE"},
		"of one other chat":  {chats{499, 499, 700}.insert(), "ANALYZE"},
		"of some long chats": {chats{450, 499, 300}.insert(), "ANALYZE"},
		"of many tiny chats": {chats{501, 20_000, 1}.insert(), "ANALYZE"},
		"of a few rows":      {chats{498, 499, 2}.insert(), "ANALYZE"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlanner(t).run(before...).run(chats{500, 500, 10_000}.insert())
			p.check(10_000, !vacuumed)
			p.vacuum().check(10_000, vacuumed)
		})
	}
}

// planner is a database whose statistics change only when a test says so.
type planner struct {
	*testing.T
	store *store.Store
	db    *sql.DB
}

func newPlanner(t *testing.T) planner {
	database := testbed.Postgres(t)
	p := planner{t, open(t, database), testbed.SQL(t, database)}
	p.db.SetMaxOpenConns(1)
	for _, table := range []string{"checkpoints", "blobs", "pending_writes", "packs"} {
		p.run("ALTER TABLE chatfold_" + table + " SET (autovacuum_enabled = off)")
	}
	return p.run(
		"SET session_replication_role = replica", // loads faster without the checks of foreign keys
		`INSERT INTO chatfold_workflows (key, goal, created_at, updated_at) SELECT 'key' || w, '', w, w FROM generate_series(1, 20000) w`,
		`INSERT INTO chatfold_keys SELECT key, id FROM chatfold_workflows`,
		`INSERT INTO chatfold_summaries SELECT id, 0, 0, true, '', '', '', '', '', '' FROM chatfold_workflows`,
		`INSERT INTO chatfold_runs SELECT id, 0, false, '', '', 'finished', '', '', '' FROM chatfold_workflows`,
	)
}

func (p planner) run(statements ...string) planner {
	for _, statement := range statements {
		_, err := p.db.Exec(statement)
		testbed.Must(p.T, err)
	}
	return p
}

// vacuum repeats until every page is marked visible, as one passes over pages that background work is using.
func (p planner) vacuum() planner {
	testbed.Eventually(p.T, "every page is visible", func() (done bool) {
		const query = "SELECT bool_and(relallvisible = relpages) FROM pg_class WHERE oid IN ('chatfold_checkpoints'::regclass, 'chatfold_blobs'::regclass)"
		testbed.Must(p.T, p.run("VACUUM chatfold_checkpoints, chatfold_blobs").db.QueryRow(query).Scan(&done))
		return done
	})
	return p
}

// Only after a vacuum can PostgreSQL answer from an index alone.
const vacuumed = true

// check explains the hot queries on the workflow 500, which has so many checkpoints.
func (p planner) check(checkpoints int, indexOnly bool) {
	p.explain(p.store.HotQueries(checkpoints), indexOnly)
	// These are prepared, and planned as a pipeline's are.
	p.run(fmt.Sprint("UPDATE chatfold_workflows SET revision = ", checkpoints, " WHERE id = 500"), "SET enable_seqscan = off")
	for _, mode := range []string{"force_generic_plan", "force_custom_plan"} {
		queries := p.store.LastWritesQueries()
		for name, query := range queries {
			p.run("SET plan_cache_mode = "+mode, fmt.Sprintf("PREPARE %q (bigint, bigint) AS %s", name+mode, query.SQL))
			queries[name] = store.HotQuery{SQL: fmt.Sprintf("EXECUTE %q (500, 12)", name+mode)}
		}
		p.explain(queries, false)
		for name := range queries {
			p.run(fmt.Sprintf("DEALLOCATE %q", name+mode))
		}
	}
	p.run("RESET enable_seqscan", "RESET plan_cache_mode")
}

func (p planner) explain(queries map[string]store.HotQuery, indexOnly bool) {
	for _, name := range slices.Sorted(maps.Keys(queries)) {
		var text string
		testbed.Must(p.T, p.db.QueryRow("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) "+queries[name].SQL, queries[name].Args...).Scan(&text))
		plan := gjson.Get(text, "0.Plan")
		pages := pagesOf(plan)
		var kinds []string
		for _, scan := range scansOf(plan) {
			kind := scan.Get("Node Type").Str
			kinds = append(kinds, kind+" "+scan.Get("Index Name").Str)
			// Metadata comes with the workflow's head, which is one row.
			isHead := strings.HasSuffix(name, "metadata") && scan.Get("Relation Name").Str == "chatfold_workflows"
			if isHead && pagesOf(scan) <= 4 {
				pages -= pagesOf(scan)
			}
			if kind == "Seq Scan" || indexOnly && !isHead && strings.HasSuffix(name, "metadata") && (kind != "Index Only Scan" || scan.Get("Heap Fetches").Int() > 0) {
				p.Errorf("%s: %s", name, kinds)
			}
		}
		p.Logf("%-15s %4d rows, %3d pages: %s", name, plan.Get("Actual Rows").Int(), pages, strings.Join(kinds, ", "))
		// From an estimated cost of 100,000 on, PostgreSQL compiles a query, which takes longer than running these.
		if cost := plan.Get("Total Cost").Float(); pages > 60 || kinds == nil || cost > 1000 {
			p.Errorf("%s reads %d pages, at an estimated cost of %v", name, pages, cost)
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
			t.Logf("%-15s %s", name, step)
			ofArguments := strings.Contains(step, "json_each") || step == "SCAN CONSTANT ROW"
			scans := strings.HasPrefix(step, "SCAN") && !ofArguments && name != "workflow page"
			readsAnEnd := name == "header page" || name == "recent"
			wholeChat := strings.HasSuffix(step, "(workflow_id=?)") && !readsAnEnd
			readsRows := strings.HasSuffix(name, "metadata") && strings.HasPrefix(step, "SEARCH") && !strings.Contains(step, "COVERING") &&
				!strings.HasPrefix(step, "SEARCH chatfold_workflows USING INTEGER PRIMARY KEY") // the head
			outOfOrder := name == "blobs" && strings.HasPrefix(step, "SEARCH") && !strings.Contains(step, "channel=? AND id>?")
			if scans || wholeChat || readsRows || outOfOrder || strings.Contains(step, "TEMP B-TREE") {
				t.Errorf("%s: %s", name, step)
			}
		}
		testbed.Must(t, rows.Err())
	}
}
