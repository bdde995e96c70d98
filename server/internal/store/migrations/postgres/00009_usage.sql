-- +goose Up
CREATE TABLE chatfold_usage (
    workflow_id   bigint  NOT NULL REFERENCES chatfold_workflows ON DELETE CASCADE,
    at            bigint  NOT NULL,
    input_tokens  integer NOT NULL,
    output_tokens integer NOT NULL,
    call          text COLLATE "C" NOT NULL,
    model         text COLLATE "C" NOT NULL,
    PRIMARY KEY (workflow_id, call)
);
CREATE INDEX chatfold_usage_by_time ON chatfold_usage (at);
