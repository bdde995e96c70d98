package store

import (
	"context"
	"database/sql"
	"sync"
)

// pool is connections, and the statements that are kept prepared on them.
type pool struct {
	*sql.DB
	schema   schema
	prepares bool     // SQLite spends as long parsing a write's statements as running them
	prepared sync.Map // *sql.Stmt by its text; nil while it is being prepared
}

// runner is what a pool and a transaction have in common.
type runner interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// run starts a statement, inside the transaction if there is one.
func (p *pool) run(ctx context.Context, tx *sql.Tx, query string, args []any) (*sql.Rows, error) {
	query = p.schema.qualify(query)
	statement, via := p.statement(query), runner(p.DB)
	if tx != nil {
		via = tx
	}
	if statement == nil {
		return via.QueryContext(ctx, query, args...)
	} else if tx != nil {
		statement = tx.StmtContext(ctx, statement)
	}
	return statement.QueryContext(ctx, args...)
}

func (p *pool) statement(query string) *sql.Stmt {
	if !p.prepares {
		return nil
	}
	found, known := p.prepared.LoadOrStore(query, (*sql.Stmt)(nil))
	if !known {
		// Not here, since the caller's transaction may hold the only connection.
		go func() {
			if statement, err := p.Prepare(query); err == nil {
				p.prepared.Store(query, statement)
			}
		}()
	}
	return found.(*sql.Stmt)
}

// borrow takes a connection. The time that a large write has is for its work, not for a database that does not answer.
func (p *pool) borrow(ctx context.Context) (*sql.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, WriteTimeout)
	defer cancel()
	conn, err := p.Conn(ctx)
	return conn, unavailable(err)
}
