package store_test

import (
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestContractThroughPgBouncer(t *testing.T) {
	holdToContract(t, testbed.Pooler(t, testbed.Postgres(t)))
}
