package store

import (
	"context"
	"database/sql"
	"errors"
)

var savedLookup = lookup{
	keys: []string{"w bigint"}, columns: "workflow_id, data", table: "chatfold_saved_histories", where: "workflow_id = r.w",
}

// SavedHistories calls each for the saved history of every one of these workflows that has one. The
// bytes are valid only during the call, which must not use the store.
func (s *Store) SavedHistories(ctx context.Context, ids []int64, each func(workflow int64, data []byte)) error {
	return s.read(ctx, bulkTimeout, func(rows *sql.Rows) error {
		var workflow int64
		var data sql.RawBytes
		if err := rows.Scan(&workflow, &data); err != nil {
			return unavailable(err)
		}
		each(workflow, data)
		return nil
	}, s.engine.forEach(savedLookup), workflowKeys(ids))
}

// SaveHistoryAt replaces a workflow's saved history, unless the workflow is gone or has been redacted since the
// epoch in which the history was folded.
func (s *Store) SaveHistoryAt(ctx context.Context, workflow, epoch int64, data []byte) error {
	err := s.transact(ctx, len(data), func(ctx context.Context, tx *sql.Tx) error {
		if err := s.lockExpected(ctx, tx, workflow, Expected{Epoch: &epoch}); err != nil {
			return err
		}
		return s.exec(ctx, tx, `
			INSERT INTO chatfold_saved_histories (workflow_id, data) VALUES ($1, $2)
			ON CONFLICT (workflow_id) DO UPDATE SET data = excluded.data`, workflow, data)
	})
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrRedacted) {
		return nil
	}
	return err
}
