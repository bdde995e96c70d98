-- +goose Up
ALTER TABLE chatfold_workflows
    ADD COLUMN made_at          bigint NOT NULL DEFAULT 0, -- when the row was inserted; a caller may set created_at
    ADD COLUMN owner            text COLLATE "C",
    ADD COLUMN title            text,
    ADD COLUMN searchable_title text COLLATE "C", -- without case
    ADD COLUMN metadata         bytea;
-- The + 0 keeps an owner's list from being read through the index of all workflows.
CREATE INDEX chatfold_workflows_by_owner ON chatfold_workflows (owner, (updated_at + 0), id) WHERE owner IS NOT NULL;

-- What a list shows of a chat. A row counts only while its revision is the workflow's and its rules are the
-- node's. Any row may be deleted: it is made again from the chat. The free room lets a write touch no index,
-- and with the message in the row, the page frees old versions without a vacuum.
CREATE TABLE chatfold_summaries (
    workflow_id      bigint PRIMARY KEY REFERENCES chatfold_workflows ON DELETE CASCADE,
    revision         bigint  NOT NULL,
    rules            bigint  NOT NULL,
    unforked         boolean NOT NULL, -- the next message after the latest checkpoint would have no alternative
    latest           text COLLATE "C" NOT NULL,
    first_words      text    NOT NULL,
    searchable_words text COLLATE "C" NOT NULL,
    preview          text    NOT NULL,
    status           bytea   NOT NULL,
    last_message     bytea   NOT NULL,
    last_hidden      boolean NOT NULL DEFAULT false -- a snapshot may have added messages after that one
) WITH (fillfactor = 70, toast_tuple_target = 8160);
