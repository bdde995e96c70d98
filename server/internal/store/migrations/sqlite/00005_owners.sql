-- +goose Up
-- PostgreSQL's migration explains the columns.
ALTER TABLE chatfold_workflows ADD COLUMN made_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE chatfold_workflows ADD COLUMN owner TEXT;
ALTER TABLE chatfold_workflows ADD COLUMN title TEXT;
ALTER TABLE chatfold_workflows ADD COLUMN searchable_title TEXT;
ALTER TABLE chatfold_workflows ADD COLUMN metadata BLOB;
CREATE INDEX chatfold_workflows_by_owner ON chatfold_workflows (owner, (updated_at + 0), id) WHERE owner IS NOT NULL;

CREATE TABLE chatfold_summaries (
    workflow_id      INTEGER PRIMARY KEY REFERENCES chatfold_workflows ON DELETE CASCADE,
    revision         INTEGER NOT NULL,
    rules            INTEGER NOT NULL,
    unforked         INTEGER NOT NULL,
    latest           TEXT    NOT NULL,
    first_words      TEXT    NOT NULL,
    searchable_words TEXT    NOT NULL,
    preview          TEXT    NOT NULL,
    status           BLOB    NOT NULL,
    last_message     BLOB    NOT NULL,
    last_hidden      INTEGER NOT NULL DEFAULT 0
) STRICT;
