package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// erasingEngine is how the two databases differ in getting rid of what was deleted.
type erasingEngine interface {
	// outliving lists the tables whose rows stay when their workflow's is deleted, for FinishDeletes.
	outliving() []string
	// scrub removes old copies of rows from the database's files, as far as that is quick.
	scrub()
	// shrink gives free space back to the file system, as far as the database can while nodes serve.
	shrink(ctx context.Context) error
}

// Shrink gives free space back to the file system, as far as the database can while nodes serve.
func (s *Store) Shrink(ctx context.Context) error { return unavailable(s.engine.shrink(ctx)) }

// FinishDeletes removes the rows that deleted workflows have left, in short transactions. Every delete ends with
// it. Call it at the start too, for a delete that a crash has cut short.
func (s *Store) FinishDeletes(ctx context.Context) error {
	const likeWriting = 64 << 20 // a row may be that large
	tables := s.engine.outliving()
	for first := true; len(tables) > 0; first = false {
		var workflow int64
		if err := s.read(ctx, quickTimeout, into(&workflow), "SELECT workflow_id FROM chatfold_deleted LIMIT 1"); err != nil {
			return err
		}
		if workflow == 0 {
			if !first {
				s.engine.scrub()
			}
			return nil
		}
		err := s.transact(ctx, likeWriting, func(ctx context.Context, tx *sql.Tx) error { return s.deleteSome(ctx, tx, workflow, tables) })
		if err != nil {
			return err
		}
	}
	return nil
}

// deleteSome goes by the clock, since a row may be a hundred bytes or many megabytes.
func (s *Store) deleteSome(ctx context.Context, tx *sql.Tx, workflow int64, tables []string) error {
	const turn = 5 * time.Millisecond
	started := time.Now()
	for len(tables) > 0 {
		found := false
		err := s.query(ctx, tx, into(&found), "DELETE FROM "+tables[0]+
			" WHERE rowid IN (SELECT rowid FROM "+tables[0]+" WHERE workflow_id = $1 LIMIT 8) RETURNING true", workflow)
		if err != nil || found && time.Since(started) > turn {
			return err
		} else if !found {
			tables = tables[1:]
		}
	}
	return s.exec(ctx, tx, "DELETE FROM chatfold_deleted WHERE workflow_id = $1", workflow)
}

// In PostgreSQL a long delete holds up no other workflow, and old rows are for its vacuum to remove.
func (p *postgres) outliving() []string { return nil }

func (p *postgres) scrub() {}

// shrink is a plain vacuum, which blocks no one. It cuts off the empty end of each table, and that is most of the
// table that held the data of large blobs.
func (p *postgres) shrink(ctx context.Context) error {
	_, err := p.db.ExecContext(ctx, p.schema.qualify("VACUUM (ANALYZE) chatfold_blobs, chatfold_pending_writes, chatfold_packs"))
	return err
}

// outliving has the packs after the rows that refer to them, or a read under way would find damage.
func (s *sqlite) outliving() []string {
	return []string{"chatfold_blobs", "chatfold_pending_writes", "chatfold_checkpoints", "chatfold_packs", "chatfold_words"}
}

// scrub empties the write-ahead log. secure_delete overwrites rows in the database, but the log still has the
// pages as they were before.
func (s *sqlite) scrub() {
	busy := false
	err := s.withPragma(context.Background(), "busy_timeout = 20", "busy_timeout = "+sqliteBusyTimeout, func(conn *sql.Conn) error {
		return conn.QueryRowContext(context.Background(), "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, new(int), new(int))
	})
	if err == nil && busy && s.scrubDue.CompareAndSwap(false, true) {
		time.AfterFunc(time.Second, func() {
			s.scrubDue.Store(false)
			s.scrub() // which fails, and so ends, once the database is closed
		})
	}
}

// shrink rebuilds the file, by way of a copy on disk. Writes wait meanwhile. That also clears the stray copies of rows
// that SQLite leaves in a page's unused part when it rebalances a table, which secure_delete misses.
func (s *sqlite) shrink(ctx context.Context) error {
	defer s.scrub()
	return s.withPragma(ctx, "temp_store = FILE", "temp_store = MEMORY", func(conn *sql.Conn) error {
		_, err := conn.ExecContext(ctx, "VACUUM")
		return err
	})
}

// withPragma uses the writer's connection under another setting.
func (s *sqlite) withPragma(ctx context.Context, setting, usual string, use func(*sql.Conn) error) error {
	conn, err := s.writer.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.ExecContext(ctx, "PRAGMA "+setting)
	if err == nil {
		err = use(conn)
	}
	_, restoring := conn.ExecContext(context.WithoutCancel(ctx), "PRAGMA "+usual)
	return errors.Join(err, restoring)
}
