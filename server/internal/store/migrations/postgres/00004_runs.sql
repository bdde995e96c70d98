-- +goose Up
-- A workflow's latest run. Its stamp is random, and new with every change of the row.
CREATE TABLE chatfold_runs (
    workflow_id bigint PRIMARY KEY REFERENCES chatfold_workflows ON DELETE CASCADE,
    stamp       bigint  NOT NULL,
    stopping    boolean NOT NULL,
    id          text COLLATE "C" NOT NULL,
    holder      text    NOT NULL,
    state       text    NOT NULL,
    thread_ts   text    NOT NULL,
    error       bytea   NOT NULL,
    interrupts  bytea   NOT NULL
);
CREATE INDEX chatfold_runs_running ON chatfold_runs (workflow_id) WHERE state = 'running';

-- The runs before it, so that an action that is posted again is not done again.
CREATE TABLE chatfold_past_runs (
    workflow_id bigint NOT NULL REFERENCES chatfold_workflows ON DELETE CASCADE,
    id          text COLLATE "C" NOT NULL,
    state       text   NOT NULL,
    thread_ts   text   NOT NULL,
    PRIMARY KEY (workflow_id, id)
);

-- Tokens touch only the two tables below. They are unlogged, so a token costs no write-ahead log, and a
-- crash empties them: the writer then sends its drafts again. A lease is rewritten many times a second,
-- and the free room in its page lets that happen without touching the index.
CREATE UNLOGGED TABLE chatfold_leases (
    workflow_id bigint PRIMARY KEY REFERENCES chatfold_workflows ON DELETE CASCADE,
    expires_at  bigint  NOT NULL, -- by the database's clock
    version     bigint  NOT NULL DEFAULT 0,
    room        bigint  NOT NULL, -- bytes of changes that may be added before they are compacted
    stopping    boolean NOT NULL,
    lost        boolean NOT NULL,
    run         text    NOT NULL
) WITH (fillfactor = 20);

CREATE UNLOGGED TABLE chatfold_drafts (
    workflow_id  bigint NOT NULL,
    version      bigint NOT NULL,
    from_version bigint NOT NULL,
    run          text   NOT NULL,
    changes      bytea  NOT NULL,
    PRIMARY KEY (workflow_id, version)
);

-- Drafts go with their lease. A foreign key would do the same, but would be checked for every row inserted.
-- +goose StatementBegin
CREATE FUNCTION chatfold_delete_drafts() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM chatfold_drafts WHERE workflow_id = OLD.workflow_id;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER chatfold_delete_drafts AFTER DELETE ON chatfold_leases FOR EACH ROW EXECUTE FUNCTION chatfold_delete_drafts();
