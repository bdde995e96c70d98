-- +goose Up
ALTER TABLE chatfold_workflows ADD COLUMN shared INTEGER NOT NULL DEFAULT 0;

CREATE TABLE chatfold_shares (
    workflow_id INTEGER NOT NULL REFERENCES chatfold_workflows ON DELETE CASCADE,
    max_blob_id INTEGER NOT NULL,
    created_at  INTEGER NOT NULL,
    shows_title INTEGER NOT NULL DEFAULT 1,
    id          TEXT    NOT NULL,
    secret      TEXT    NOT NULL,
    thread_ts   TEXT    NOT NULL,
    PRIMARY KEY (workflow_id, id)
) STRICT;
