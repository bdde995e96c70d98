-- +goose Up
-- Times are microseconds since 1970. AUTOINCREMENT keeps a deleted workflow's id from coming back.
-- The + 0 and - 0 in indexes are explained in PostgreSQL's schema, which has the same statements to serve.
CREATE TABLE workflows (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    key          TEXT UNIQUE,
    created_at   INTEGER NOT NULL,
    updated_at   INTEGER NOT NULL,
    revision     INTEGER NOT NULL DEFAULT 0,
    stamp        INTEGER NOT NULL DEFAULT 0,
    last_blob_id INTEGER NOT NULL DEFAULT 0,
    last_pending INTEGER NOT NULL DEFAULT 0,
    goal         BLOB    NOT NULL
) STRICT;
CREATE INDEX workflows_by_activity ON workflows (updated_at, id);

CREATE TABLE checkpoints (
    workflow_id    INTEGER NOT NULL REFERENCES workflows ON DELETE CASCADE,
    thread_ts      TEXT    NOT NULL,
    parent_ts      TEXT    NOT NULL,
    id             INTEGER NOT NULL,
    revision       INTEGER NOT NULL,
    stamp          INTEGER NOT NULL,
    prior_stamp    INTEGER NOT NULL DEFAULT 0, -- the stamp that a resend replaced
    current_thread INTEGER NOT NULL,
    nested         INTEGER NOT NULL,
    checkpoint_ns  TEXT    NOT NULL,
    channel_keys   BLOB    NOT NULL,
    metadata       BLOB    NOT NULL,
    checkpoint     BLOB    NOT NULL,
    PRIMARY KEY (workflow_id, thread_ts)
) STRICT;
CREATE INDEX checkpoints_by_parent ON checkpoints (workflow_id - 0, parent_ts);
CREATE INDEX checkpoints_metadata
    ON checkpoints (workflow_id + 0, revision, workflow_id, id, thread_ts, parent_ts, nested, current_thread, stamp, prior_stamp);

CREATE TABLE blobs (
    workflow_id   INTEGER NOT NULL REFERENCES workflows ON DELETE CASCADE,
    id            INTEGER NOT NULL,
    revision      INTEGER NOT NULL,
    checkpoint_id INTEGER NOT NULL,
    stored_size   INTEGER NOT NULL,
    inflated_size INTEGER NOT NULL,
    snapshot      INTEGER NOT NULL,
    channel       TEXT    NOT NULL,
    version       TEXT    NOT NULL,
    sha256        BLOB    NOT NULL,
    data          BLOB    NOT NULL,
    PRIMARY KEY (workflow_id, channel, id)
) STRICT;
CREATE UNIQUE INDEX blobs_once ON blobs (workflow_id - 0, checkpoint_id, channel, version, snapshot);
CREATE INDEX blobs_metadata
    ON blobs (workflow_id + 0, revision, workflow_id, id, channel, version, snapshot, checkpoint_id, stored_size, inflated_size, sha256);

CREATE TABLE pending_writes (
    workflow_id INTEGER NOT NULL REFERENCES workflows ON DELETE CASCADE,
    id          INTEGER NOT NULL,
    idx         INTEGER NOT NULL,
    thread_ts   TEXT    NOT NULL,
    task        TEXT    NOT NULL,
    channel     TEXT    NOT NULL,
    write_type  TEXT    NOT NULL,
    data        BLOB    NOT NULL,
    PRIMARY KEY (workflow_id, thread_ts, task, idx)
) STRICT;

CREATE TABLE saved_histories (
    workflow_id INTEGER PRIMARY KEY REFERENCES workflows ON DELETE CASCADE,
    data        BLOB NOT NULL
) STRICT;
