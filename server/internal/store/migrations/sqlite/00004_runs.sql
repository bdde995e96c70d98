-- +goose Up
-- PostgreSQL's schema explains these tables.
CREATE TABLE chatfold_runs (
    workflow_id INTEGER PRIMARY KEY REFERENCES chatfold_workflows ON DELETE CASCADE,
    stamp       INTEGER NOT NULL,
    stopping    INTEGER NOT NULL,
    id          TEXT    NOT NULL,
    holder      TEXT    NOT NULL,
    state       TEXT    NOT NULL,
    thread_ts   TEXT    NOT NULL,
    error       BLOB    NOT NULL,
    interrupts  BLOB    NOT NULL
) STRICT;
CREATE INDEX chatfold_runs_running ON chatfold_runs (workflow_id) WHERE state = 'running';

CREATE TABLE chatfold_past_runs (
    workflow_id INTEGER NOT NULL REFERENCES chatfold_workflows ON DELETE CASCADE,
    id          TEXT    NOT NULL,
    state       TEXT    NOT NULL,
    thread_ts   TEXT    NOT NULL,
    PRIMARY KEY (workflow_id, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE chatfold_leases (
    workflow_id INTEGER PRIMARY KEY REFERENCES chatfold_workflows ON DELETE CASCADE,
    expires_at  INTEGER NOT NULL,
    version     INTEGER NOT NULL DEFAULT 0,
    room        INTEGER NOT NULL,
    stopping    INTEGER NOT NULL,
    lost        INTEGER NOT NULL,
    run         TEXT    NOT NULL
) STRICT;

CREATE TABLE chatfold_drafts (
    workflow_id  INTEGER NOT NULL REFERENCES chatfold_leases ON DELETE CASCADE,
    version      INTEGER NOT NULL,
    from_version INTEGER NOT NULL,
    run          TEXT    NOT NULL,
    changes      BLOB    NOT NULL,
    PRIMARY KEY (workflow_id, version)
) STRICT;
