-- +goose Up
ALTER TABLE chatfold_workflows ADD COLUMN shared boolean NOT NULL DEFAULT false;

CREATE TABLE chatfold_shares (
    workflow_id bigint  NOT NULL REFERENCES chatfold_workflows ON DELETE CASCADE,
    max_blob_id bigint  NOT NULL,
    created_at  bigint  NOT NULL,
    shows_title boolean NOT NULL DEFAULT true,
    id          text COLLATE "C" NOT NULL,
    secret      text    NOT NULL,
    thread_ts   text COLLATE "C" NOT NULL,
    PRIMARY KEY (workflow_id, id)
);
