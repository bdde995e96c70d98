-- +goose Up
ALTER TABLE chatfold_workflows ADD COLUMN pinned INTEGER NOT NULL DEFAULT 0;
ALTER TABLE chatfold_workflows ADD COLUMN archived INTEGER NOT NULL DEFAULT 0;
ALTER TABLE chatfold_workflows ADD COLUMN title_by_user INTEGER NOT NULL DEFAULT 0;
ALTER TABLE chatfold_workflows ADD COLUMN feedback_stamp INTEGER NOT NULL DEFAULT 0;

DROP INDEX chatfold_workflows_by_owner;
CREATE INDEX chatfold_workflows_by_owner ON chatfold_workflows (owner, pinned, (updated_at + 0), id, archived) WHERE owner IS NOT NULL;

CREATE TABLE chatfold_feedback (
    workflow_id INTEGER NOT NULL REFERENCES chatfold_workflows ON DELETE CASCADE,
    updated_at  INTEGER NOT NULL,
    score       INTEGER NOT NULL,
    thread_ts   TEXT    NOT NULL,
    message_id  TEXT    NOT NULL,
    comment     BLOB    NOT NULL,
    PRIMARY KEY (workflow_id, thread_ts, message_id)
) STRICT;
CREATE INDEX chatfold_feedback_by_time ON chatfold_feedback (updated_at);
