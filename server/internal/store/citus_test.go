package store_test

import (
	"testing"

	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

// obstacles are what Citus asks of a table $1 that is spread by the column $2, as counts that must be 0.
var obstacles = map[string]string{
	"a unique index without that column": `SELECT count(*) FROM pg_index WHERE indrelid = $1::regclass AND (indisunique OR indisexclusion)
		AND (SELECT attnum FROM pg_attribute WHERE attrelid = indrelid AND attname = $2) <> indkey[0]`,
	"a foreign key that could leave its shard": `SELECT count(*) FROM pg_constraint WHERE conrelid = $1::regclass AND contype = 'f'
		AND pg_get_constraintdef(oid) NOT LIKE 'FOREIGN KEY (' || $2 || ') REFERENCES chatfold_workflows(id)%'`,
	"a trigger": `SELECT count(*) FROM pg_trigger WHERE tgrelid = $1::regclass AND NOT tgisinternal AND $2 <> ''`,
	"an index that hides that column": `SELECT count(*) FROM pg_index WHERE indrelid = $1::regclass
		AND pg_get_expr(indexprs, indrelid) ~ ('\m' || $2 || '\M')`,
}

// This needs no Citus, so it runs everywhere.
func TestEveryTableCanBeDistributed(t *testing.T) {
	database := testbed.Postgres(t)
	tables, err := open(t, database).Tables(t.Context())
	testbed.Must(t, err)
	db := testbed.SQL(t, database)
	var all int
	testbed.Must(t, db.QueryRow("SELECT count(*) FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'chatfold_migrations'").Scan(&all))
	if len(tables) != all || tables[0].Name != "chatfold_workflows" {
		t.Fatalf("of %d tables, these would be distributed: %v", all, tables)
	}
	acrossWorkflows := map[string]string{"chatfold_workflows": "id", "chatfold_keys": "key", "chatfold_deleted_keys": "sha256"}
	for _, table := range tables {
		if table.Column != "workflow_id" && table.Column != acrossWorkflows[table.Name] {
			t.Errorf("%s is spread by %s, so its rows would not be on their workflow's shard", table.Name, table.Column)
		}
		for obstacle, query := range obstacles {
			var count int
			testbed.Must(t, db.QueryRow(query, table.Name, table.Column).Scan(&count))
			if count > 0 {
				t.Errorf("%s has %s", table.Name, obstacle)
			}
		}
	}
}

// Where there is Citus, a node lists the tables before it serves.
func TestAnOperatorsCopyOfATableIsLeftAlone(t *testing.T) {
	database := testbed.Postgres(t)
	s := open(t, database)
	own, err := s.Tables(t.Context())
	testbed.Must(t, err)
	testbed.Exec(t, database, "CREATE TABLE chatfold_workflows_backup AS TABLE chatfold_workflows")
	if tables, err := s.Tables(t.Context()); err != nil || len(tables) != len(own) {
		t.Errorf("beside a copy, the %d tables are %v, with the error %v", len(own), tables, err)
	}
}

func TestAnUpgradeOnCitusDistributesItsNewTables(t *testing.T) {
	const firstOfFormat3 = 6
	database := testbed.UndistributedCitus(t)
	testbed.Must(t, store.DistributeAt(t.Context(), database, firstOfFormat3))
	testbed.Exec(t, database, "INSERT INTO chatfold_workflows (goal, created_at, updated_at) SELECT 'null', 1, 1 FROM generate_series(1, 20)")
	tables, err := open(t, database).Tables(t.Context())
	testbed.Must(t, err)
	var distributed int
	testbed.Must(t, testbed.SQL(t, database).QueryRow("SELECT count(*) FROM pg_dist_partition WHERE partmethod = 'h'").Scan(&distributed))
	if distributed != len(tables) {
		t.Errorf("%d of %d tables are distributed", distributed, len(tables))
	}
}
