package store_test

import (
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestContractThroughPgBouncer(t *testing.T) {
	holdToContract(t, testbed.Pooler(t, testbed.Postgres(t)))
}

func TestContractInASchemaThroughPgBouncer(t *testing.T) {
	database := testbed.Postgres(t)
	testbed.Exec(t, database, `CREATE SCHEMA "My.App"`)
	holdToContract(t, testbed.Pooler(t, database)+"&schema=My.App"+ofOtherClients)
}
