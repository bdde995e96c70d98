-- +goose Up
CREATE TABLE chatfold_done_actions (
    workflow_id INTEGER NOT NULL REFERENCES chatfold_workflows ON DELETE CASCADE,
    number      INTEGER NOT NULL,
    digest      TEXT    NOT NULL,
    PRIMARY KEY (workflow_id, digest)
) STRICT, WITHOUT ROWID;
