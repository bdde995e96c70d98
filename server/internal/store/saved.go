package store

import "context"

const savedByWorkflow = "SELECT data, entries FROM chatfold_saved_histories WHERE workflow_id = $1"

// SavedHistory reads the workflow's saved history, and the recipe of its entries. They are nil if it has none.
func (t Tx) SavedHistory(ctx context.Context) (data, entries []byte, err error) {
	err = t.read(ctx, bulkTimeout, into(&data, &entries), savedByWorkflow, t.workflow)
	return data, entries, err
}

// PutSavedHistory replaces the workflow's saved history.
func (t Tx) PutSavedHistory(ctx context.Context, data, entries []byte) error {
	return t.exec(ctx, `
		INSERT INTO chatfold_saved_histories (workflow_id, data, entries) VALUES ($1, $2, $3)
		ON CONFLICT (workflow_id) DO UPDATE SET data = excluded.data, entries = excluded.entries`, data, entries)
}

// DeleteSavedHistory removes the workflow's saved history.
func (t Tx) DeleteSavedHistory(ctx context.Context) error {
	return t.exec(ctx, "DELETE FROM chatfold_saved_histories WHERE workflow_id = $1")
}
