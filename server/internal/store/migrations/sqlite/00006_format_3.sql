-- +goose Up
-- Format 3, which PostgreSQL's migration explains.
DROP TABLE chatfold_saved_histories;
ALTER TABLE chatfold_summaries ADD COLUMN status_rule INTEGER NOT NULL DEFAULT 0;
CREATE TABLE chatfold_deleted_keys (sha256 BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TABLE chatfold_keys (key TEXT PRIMARY KEY, workflow_id INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO chatfold_keys SELECT key, id FROM chatfold_workflows WHERE key IS NOT NULL;
ALTER TABLE chatfold_workflows ADD COLUMN version INTEGER NOT NULL DEFAULT 0;

DROP INDEX checkpoints_by_parent;
DROP INDEX checkpoints_metadata;
DROP INDEX checkpoints_by_namespace;
DROP INDEX checkpoints_backward;
DROP INDEX blobs_once;
DROP INDEX blobs_metadata;

ALTER TABLE chatfold_checkpoints ADD COLUMN is_long INTEGER NOT NULL DEFAULT 1;
ALTER TABLE chatfold_blobs ADD COLUMN is_long INTEGER NOT NULL DEFAULT 1;

-- A statement may use one of these only if it repeats the last condition, which is always true.
CREATE INDEX checkpoints_by_parent ON chatfold_checkpoints (workflow_id, parent_ts)
    WHERE is_long AND is_long <> 'by_parent';
CREATE INDEX checkpoints_metadata
    ON chatfold_checkpoints (workflow_id, revision, id, thread_ts, parent_ts, nested, current_thread, stamp, prior_stamp, is_long)
    WHERE is_long AND is_long <> 'metadata';
CREATE INDEX checkpoints_by_namespace ON chatfold_checkpoints (workflow_id, checkpoint_ns, thread_ts)
    WHERE is_long AND is_long <> 'by_namespace';
CREATE INDEX checkpoints_backward ON chatfold_checkpoints (workflow_id, parent_ts)
    WHERE parent_ts > thread_ts AND is_long <> 'backward';
CREATE INDEX blobs_by_checkpoint ON chatfold_blobs (workflow_id, checkpoint_id, channel, version)
    WHERE is_long AND is_long <> 'by_checkpoint';
CREATE INDEX blobs_metadata
    ON chatfold_blobs (workflow_id, revision, id, channel, version, snapshot, checkpoint_id, stored_size, inflated_size, sha256, is_long)
    WHERE is_long AND is_long <> 'metadata';
