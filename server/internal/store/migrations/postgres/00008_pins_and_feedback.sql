-- +goose Up
ALTER TABLE chatfold_workflows
    ADD COLUMN pinned         boolean NOT NULL DEFAULT false,
    ADD COLUMN archived       boolean NOT NULL DEFAULT false,
    ADD COLUMN title_by_user  boolean NOT NULL DEFAULT false,
    ADD COLUMN feedback_stamp bigint  NOT NULL DEFAULT 0;

-- With archived in the index, a list passes over archived chats without reading their rows.
DROP INDEX chatfold_workflows_by_owner;
CREATE INDEX chatfold_workflows_by_owner ON chatfold_workflows (owner, pinned, (updated_at + 0), id, archived) WHERE owner IS NOT NULL;

CREATE TABLE chatfold_feedback (
    workflow_id bigint   NOT NULL REFERENCES chatfold_workflows ON DELETE CASCADE,
    updated_at  bigint   NOT NULL,
    score       smallint NOT NULL,
    thread_ts   text COLLATE "C" NOT NULL,
    message_id  text COLLATE "C" NOT NULL,
    comment     bytea    NOT NULL,
    PRIMARY KEY (workflow_id, thread_ts, message_id)
);
CREATE INDEX chatfold_feedback_by_time ON chatfold_feedback (updated_at);
