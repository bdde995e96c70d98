package store

import (
	"cmp"
	"context"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"
)

func (p *postgres) pipelined(ctx context.Context, writer *pool, d durability, write func(pipeline) error) error {
	conn, err := writer.borrow(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	var failure error
	err = conn.Raw(func(raw any) error {
		tx := &postgresPipeline{engine: p, conn: raw.(*stdlib.Conn).Conn(), durability: d}
		failure = write(tx)
		if tx.conn.PgConn().TxStatus() != 'I' && tx.conn.PgConn().Exec(ctx, "ROLLBACK").Close() != nil || tx.conn.IsClosed() {
			return driver.ErrBadConn // discards it
		}
		return nil
	})
	if errors.Is(err, driver.ErrBadConn) {
		return failure
	}
	return errors.Join(failure, unavailable(err))
}

// postgresPipeline names its arguments' types, so no statement has to be described first, on any connection.
type postgresPipeline struct {
	engine     *postgres
	conn       *pgx.Conn
	durability durability
	hasBegun   bool
}

func (p *postgresPipeline) send(ctx context.Context, steps ...step) error {
	return p.exchange(ctx, slices.Concat(p.begin(), p.engine.leased(), steps))
}

func (p *postgresPipeline) commit(ctx context.Context, steps ...step) error {
	return p.exchange(ctx, slices.Concat(p.begin(), steps, []step{{text: "COMMIT"}}))
}

// begin overrides the database's default level. At a stricter one, all but the first of the writes that queue on a
// row's lock would fail. Without a BEGIN, Citus would commit each statement by itself.
func (p *postgresPipeline) begin() []step {
	if p.hasBegun {
		return nil
	}
	p.hasBegun = true
	steps := []step{{text: "BEGIN ISOLATION LEVEL READ COMMITTED"}}
	if preparedOn(p.conn) != nil || p.durability == unsynced {
		// A plan must not scan a table because that was small when the plan was made, or when it was last analyzed.
		steps = append(steps, step{text: "SET LOCAL enable_seqscan = off"})
	}
	if p.durability == unsynced && p.engine.hasCitus {
		steps = append(steps, step{text: "SET LOCAL citus.propagate_set_commands = 'local'"})
	}
	if p.durability == unsynced {
		steps = append(steps, step{text: "SET LOCAL synchronous_commit = off"})
	}
	return steps
}

func (p *postgresPipeline) exchange(ctx context.Context, steps []step) error {
	queries := make([]encodedStep, len(steps))
	for i, step := range steps {
		var err error
		if queries[i], err = encodeStep(step, p.conn.TypeMap()); err != nil {
			return err
		}
	}
	wire, prepared := p.conn.PgConn().StartPipeline(ctx), preparedOn(p.conn)
	preparing := prepared.addLacking(wire, queries, p.engine.schema)
	inBinary := []int16{pgtype.BinaryFormatCode}
	for _, query := range queries {
		if name := prepared.nameOf(query); name != "" {
			wire.SendQueryPrepared(name, query.values, inBinary, inBinary)
		} else {
			wire.SendQueryParams(p.engine.schema.qualify(query.text), query.values, query.types, inBinary, inBinary)
		}
	}
	err := wire.Sync()
	for ; preparing > 0 && err == nil; preparing-- {
		_, err = wire.GetResults()
	}
	if err != nil { // and it is not known which statements the connection has
		return unavailable(cmp.Or(err, wire.Close(), p.conn.Close(ctx)))
	}
	for i := 0; i < len(steps) && err == nil; i++ {
		err = p.read(wire, steps[i])
	}
	return cmp.Or(err, stepFailure(wire.Close()))
}

func (p *postgresPipeline) read(wire *pgconn.Pipeline, step step) error {
	result, err := wire.GetResults()
	if err != nil {
		return stepFailure(err)
	} else if step.row == nil && !step.isGuard {
		_, err = result.(*pgconn.ResultReader).Close()
		return stepFailure(err)
	}
	rows := pgx.RowsFromResultReader(p.conn.TypeMap(), result.(*pgconn.ResultReader))
	defer rows.Close()
	return step.read(rows)
}

// encodedStep has its arguments in PostgreSQL's binary format.
type encodedStep struct {
	text   string
	values [][]byte
	types  []uint32
}

func encodeStep(s step, arrays *pgtype.Map) (_ encodedStep, err error) {
	values, types := make([][]byte, len(s.args)), make([]uint32, len(s.args))
	numbers := make([][8]byte, len(s.args))
	for i, arg := range s.args {
		switch arg := arg.(type) {
		case int64:
			values[i], types[i] = binary.BigEndian.AppendUint64(numbers[i][:0], uint64(arg)), pgtype.Int8OID
		case bool:
			values[i], types[i] = numbers[i][:1], pgtype.BoolOID
			if arg {
				values[i][0] = 1
			}
		case string:
			values[i], types[i] = []byte(arg), pgtype.TextOID
		case []byte:
			values[i], types[i] = arg, pgtype.ByteaOID
		case []int64:
			values[i], types[i], err = encodeArray(arrays, pgtype.Int8ArrayOID, arg)
		case []string:
			values[i], types[i], err = encodeArray(arrays, pgtype.TextArrayOID, arg)
		case [][]byte:
			values[i], types[i], err = encodeArray(arrays, pgtype.ByteaArrayOID, arg)
		case nil:
		default:
			err = fmt.Errorf("an argument of the type %T", arg)
		}
		if err != nil {
			return encodedStep{}, err
		}
	}
	return encodedStep{s.text, values, types}, nil
}

func encodeArray[T any](codecs *pgtype.Map, oid uint32, items []T) ([]byte, uint32, error) {
	value, err := codecs.Encode(oid, pgtype.BinaryFormatCode, pgtype.FlatArray[T](items), nil)
	return value, oid, err
}
