-- +goose Up
-- Format 3. Every unique index starts with the column by which Citus spreads its table.

-- Saved histories were a cache. Their few pieces stay in their packs until a redaction or a delete.
DROP TABLE chatfold_saved_histories;

-- Whether readers get the status: a visibility.Rule. The default hides it until the summary is made again.
ALTER TABLE chatfold_summaries ADD COLUMN status_rule smallint NOT NULL DEFAULT 0;

-- The SHA-256 of each key that a deleted workflow had, so that an import need not bring it back.
CREATE TABLE chatfold_deleted_keys (sha256 bytea PRIMARY KEY);

-- A key must be unique across shards, so it is found here. The workflow's row keeps a copy to show.
CREATE TABLE chatfold_keys (key text COLLATE "C" PRIMARY KEY, workflow_id bigint NOT NULL);
INSERT INTO chatfold_keys SELECT key, id FROM chatfold_workflows WHERE key IS NOT NULL;

-- The version is random, and new with every change of the workflow's rows but for its lease and drafts.
ALTER TABLE chatfold_workflows ADD COLUMN version bigint NOT NULL DEFAULT 0;

-- Citus takes no trigger, so the store deletes drafts itself.
DROP FUNCTION chatfold_delete_drafts CASCADE;

ALTER TABLE chatfold_workflows DROP CONSTRAINT chatfold_workflows_key_key;
DROP INDEX chatfold_checkpoints_by_parent, chatfold_checkpoints_metadata, chatfold_checkpoints_by_namespace,
    chatfold_checkpoints_backward, chatfold_blobs_once, chatfold_blobs_metadata;

-- Most chats are short, and quick to read whole through their primary keys. Only the rows of a long one are in the
-- other indexes, which would otherwise take as much room as the text. Rows from before count as long.
ALTER TABLE chatfold_checkpoints ADD COLUMN is_long boolean NOT NULL DEFAULT true;
ALTER TABLE chatfold_blobs ADD COLUMN is_long boolean NOT NULL DEFAULT true;

-- Statistics are older than a new chat, so the planner expects a row or two under any index that starts with the
-- workflow's id. Left to choose, it reads the whole chat through the wrong one. So a statement picks its index by
-- repeating that index's call of this function. Under any other index it would have to make the call, which it takes
-- to be dear; and no other statement may use the index at all.
-- +goose StatementBegin
CREATE FUNCTION chatfold_picks(index text, workflow_id bigint) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 100000 AS 'BEGIN RETURN true; END';
-- +goose StatementEnd

CREATE INDEX chatfold_checkpoints_by_parent ON chatfold_checkpoints (workflow_id, parent_ts)
    WHERE is_long AND chatfold_picks('by_parent', workflow_id);
CREATE INDEX chatfold_checkpoints_metadata ON chatfold_checkpoints (workflow_id, revision)
    INCLUDE (id, thread_ts, parent_ts, nested, current_thread, stamp, prior_stamp)
    WHERE is_long AND chatfold_picks('metadata', workflow_id);
-- A namespace can be longer than an index entry may be, so its hash stands in.
CREATE INDEX chatfold_checkpoints_by_namespace ON chatfold_checkpoints (workflow_id, hashtextextended(checkpoint_ns, 0), thread_ts)
    WHERE is_long AND chatfold_picks('by_namespace', workflow_id);
-- Only a checkpoint whose name is less than its parent's can be part of a cycle, and few are.
CREATE INDEX chatfold_checkpoints_backward ON chatfold_checkpoints (workflow_id, parent_ts)
    WHERE parent_ts > thread_ts AND chatfold_picks('backward', workflow_id);

CREATE INDEX chatfold_blobs_by_checkpoint ON chatfold_blobs (workflow_id, checkpoint_id, channel, version)
    WHERE is_long AND chatfold_picks('by_checkpoint', workflow_id);
CREATE INDEX chatfold_blobs_metadata ON chatfold_blobs (workflow_id, revision)
    INCLUDE (id, channel, version, snapshot, checkpoint_id, stored_size, inflated_size, sha256)
    WHERE is_long AND chatfold_picks('metadata', workflow_id);
