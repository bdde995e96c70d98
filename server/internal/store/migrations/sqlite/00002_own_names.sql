-- +goose Up
-- The tables take the names that they need in PostgreSQL, where they may share a schema with others.
ALTER TABLE workflows RENAME TO chatfold_workflows;
ALTER TABLE checkpoints RENAME TO chatfold_checkpoints;
ALTER TABLE blobs RENAME TO chatfold_blobs;
ALTER TABLE pending_writes RENAME TO chatfold_pending_writes;
ALTER TABLE saved_histories RENAME TO chatfold_saved_histories;

ALTER TABLE chatfold_workflows ADD COLUMN epoch INTEGER NOT NULL DEFAULT 0;
