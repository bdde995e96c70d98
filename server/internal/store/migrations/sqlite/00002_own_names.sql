-- +goose Up
-- The tables take the names that they need in PostgreSQL, where they may share a schema with others.
ALTER TABLE workflows RENAME TO chatfold_workflows;
ALTER TABLE checkpoints RENAME TO chatfold_checkpoints;
ALTER TABLE blobs RENAME TO chatfold_blobs;
ALTER TABLE pending_writes RENAME TO chatfold_pending_writes;
ALTER TABLE saved_histories RENAME TO chatfold_saved_histories;

ALTER TABLE chatfold_workflows ADD COLUMN epoch INTEGER NOT NULL DEFAULT 0;

CREATE INDEX checkpoints_by_namespace ON chatfold_checkpoints (workflow_id * 1, checkpoint_ns, thread_ts);
CREATE INDEX checkpoints_backward ON chatfold_checkpoints (workflow_id / 1, parent_ts) WHERE parent_ts > thread_ts;
