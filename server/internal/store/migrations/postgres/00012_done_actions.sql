-- +goose Up
CREATE TABLE chatfold_done_actions (
    workflow_id bigint NOT NULL REFERENCES chatfold_workflows ON DELETE CASCADE,
    number      bigint NOT NULL,
    digest      text COLLATE "C" NOT NULL,
    PRIMARY KEY (workflow_id, digest)
);
