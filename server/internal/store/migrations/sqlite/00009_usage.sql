-- +goose Up
CREATE TABLE chatfold_usage (
    workflow_id   INTEGER NOT NULL REFERENCES chatfold_workflows ON DELETE CASCADE,
    at            INTEGER NOT NULL,
    input_tokens  INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    call          TEXT    NOT NULL,
    model         TEXT    NOT NULL,
    PRIMARY KEY (workflow_id, call)
) STRICT, WITHOUT ROWID;
CREATE INDEX chatfold_usage_by_time ON chatfold_usage (at);
