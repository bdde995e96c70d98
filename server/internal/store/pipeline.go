package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

// step is a statement that need not wait for the result of the one before.
type step struct {
	text string
	args []any               // of the types that encodeStep knows
	row  func(scanner) error // may be nil; it must scan bytes as bytes
	// isGuard says that the transaction must fail with errStale, unless the statement returns a row.
	isGuard bool
}

func newStep(text string, args ...any) step { return step{text: text, args: args} }

func newRead(row func(scanner) error, text string, args ...any) step {
	return step{text: text, args: args, row: row}
}

func newGuard(text string, args ...any) step { return step{text: text, args: args, isGuard: true} }

// orAbort makes a guard's condition end the transaction where it is false. Later steps are on their way by then, and
// only an error stops PostgreSQL from running them. SQLite takes the quotient for null, and is not sent those.
func orAbort(condition string) string {
	return "1 / CASE WHEN " + condition + " THEN 1 ELSE 0 END = 1 /* else the node reads anew, and tries again */"
}

// errStale means that a transaction was built on what is no longer so, and stored nothing.
var errStale = fmt.Errorf("%w: another writer came first", ErrUnavailable)

// insertSteps inserts rows of so many columns.
func insertSteps(head, tail string, columns int, args []any) (steps []step) {
	// SQLite's driver searches all arguments for each one that it binds, so long statements are slow.
	const rowsAtOnce = 16
	for some := range slices.Chunk(args, rowsAtOnce*columns) {
		steps = append(steps, newStep(head+" VALUES "+placeholders(len(some), columns)+tail, some...))
	}
	return steps
}

// pipeline is a transaction in which each call is one round trip, its beginning and its end included.
type pipeline interface {
	send(ctx context.Context, steps ...step) error
	commit(ctx context.Context, steps ...step) error
}

// durability says whether a commit waits for the disk. An unsynced one may be lost in a crash.
type durability bool

const synced, unsynced durability = true, false

// counted is a pipeline whose statements count among the node's queries.
type counted struct {
	pipeline
	store *Store
}

func (c counted) send(ctx context.Context, steps ...step) error {
	c.store.metrics.Queries.Add(float64(len(steps)))
	return c.pipeline.send(ctx, steps...)
}

func (c counted) commit(ctx context.Context, steps ...step) error {
	c.store.metrics.Queries.Add(float64(len(steps)))
	return c.pipeline.commit(ctx, steps...)
}

// pipelined runs a transaction, which is rolled back unless write commits it.
func (s *Store) pipelined(ctx context.Context, d durability, write func(pipeline) error) error {
	return s.engine.pipelined(ctx, s.writer, d, func(p pipeline) error { return write(counted{p, s}) })
}

// commitSteps makes a write of about size bytes durable, in one round trip.
func (s *Store) commitSteps(ctx context.Context, size int, steps []step) error {
	// A caller that leaves must not cut a commit short, or nobody would hear of a write that was made.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeToWrite(size))
	defer cancel()
	return s.pipelined(ctx, synced, func(p pipeline) error { return p.commit(ctx, steps...) })
}

// readAtOnce runs some queries in one round trip. Each sees a moment of its own.
func (s *Store) readAtOnce(ctx context.Context, queries []step) error {
	ctx, cancel := context.WithTimeout(ctx, quickTimeout)
	defer cancel()
	return s.pipelined(ctx, synced, func(p pipeline) error { return p.commit(ctx, queries...) })
}

// run runs steps one by one, in a transaction of the other kind.
func (s *Store) run(ctx context.Context, tx *sql.Tx, steps ...step) error {
	return counted{serialPipeline{s.writer, tx}, s}.send(ctx, steps...)
}

// serialPipeline waits for each statement, which costs nothing where the database is in the process.
type serialPipeline struct {
	pool *pool
	tx   *sql.Tx
}

func (p serialPipeline) send(ctx context.Context, steps ...step) error {
	for _, step := range steps {
		rows, err := p.pool.run(ctx, p.tx, step.text, step.args) //nolint:rowserrcheck // read does
		if err != nil {
			return stepFailure(err)
		}
		if err := errors.Join(step.read(rows), unavailable(rows.Close())); err != nil {
			return err
		}
	}
	return nil
}

func (p serialPipeline) commit(ctx context.Context, steps ...step) error {
	if err := p.send(ctx, steps...); err != nil {
		return err
	}
	return unavailable(p.tx.Commit())
}

type resultRows interface {
	scanner
	Next() bool
	Err() error
}

func (s step) read(rows resultRows) error {
	found := false
	for rows.Next() {
		if found = true; s.row != nil {
			if err := s.row(rows); err != nil {
				return err
			}
		}
	}
	if err := rows.Err(); err != nil || found || !s.isGuard {
		return stepFailure(err)
	}
	return errStale
}

func stepFailure(err error) error {
	const divisionByZero = "22012"
	if err == nil {
		return nil
	} else if failure := (*pgconn.PgError)(nil); errors.As(err, &failure) && failure.Code == divisionByZero {
		return errStale
	}
	return unavailable(err)
}

// pipelined borrows the one writing connection, since a second would have to poll for the file's lock.
// At the level NORMAL, SQLite syncs only when it moves its log into the database.
func (s *sqlite) pipelined(ctx context.Context, writer *pool, d durability, write func(pipeline) error) error {
	conn, err := writer.borrow(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if d == unsynced && s.synchronous != "OFF" {
		defer func() {
			if _, err := conn.ExecContext(context.WithoutCancel(ctx), "PRAGMA synchronous = "+s.synchronous); err != nil {
				_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // discards it: no checkpoint may be written unsynced
			}
		}()
		if _, err := conn.ExecContext(ctx, "PRAGMA synchronous = NORMAL"); err != nil {
			return unavailable(err)
		}
	}
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return unavailable(err)
	}
	defer func() { _ = tx.Rollback() }()
	return write(serialPipeline{writer, tx})
}
