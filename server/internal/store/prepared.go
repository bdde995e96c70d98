package store

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// preparedSteps are the statements that a PostgreSQL connection keeps, by their text. Parsing and planning would take half
// of a short write's time. It is nil behind a pooler, where the next transaction may get another session.
type preparedSteps map[string][]preparedStep

// preparedStep is one of a text's statements, which differ in where they are given null.
type preparedStep struct {
	name  string
	types []uint32
}

const preparedKey = "chatfold prepared"

var lastName atomic.Uint64

// hasOwnSession is false behind a pooler, which greets with a process id of its own.
func hasOwnSession(ctx context.Context, conn *pgx.Conn) (bool, error) {
	var process uint32
	err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeExec).Scan(&process)
	return err == nil && process == conn.PgConn().PID(), err
}

// allowPreparing is for each new connection.
func allowPreparing(ctx context.Context, conn *pgx.Conn) error {
	isOwn, err := hasOwnSession(ctx, conn)
	if isOwn {
		conn.PgConn().CustomData()[preparedKey] = preparedSteps{}
	}
	return err
}

func preparedOn(conn *pgx.Conn) preparedSteps {
	prepared, _ := conn.PgConn().CustomData()[preparedKey].(preparedSteps)
	return prepared
}

func (p preparedSteps) nameOf(query encodedStep) string {
	for _, known := range p[query.text] {
		if slices.Equal(known.types, query.types) {
			return known.name
		}
	}
	return ""
}

// addLacking has statements prepared in the round trip that first uses them, and returns how many replies that gives.
func (p preparedSteps) addLacking(wire *pgconn.Pipeline, queries []encodedStep, in schema) (replies int) {
	const most = 128 // each takes tens of kilobytes in the database
	for _, query := range queries {
		if p != nil && len(p) < most && p.nameOf(query) == "" {
			name := "step_" + strconv.FormatUint(lastName.Add(1), 36)
			p[query.text], replies = append(p[query.text], preparedStep{name, query.types}), replies+1
			wire.SendPrepare(name, in.qualify(query.text), query.types)
		}
	}
	if replies == 0 {
		return 0
	}
	wire.SendPipelineSync() // or preparing would have begun the transaction, too early to set its level
	return replies + 1
}
