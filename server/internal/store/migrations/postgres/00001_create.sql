-- +goose Up
-- Users' JSON is bytea, since text cannot hold NUL and jsonb rewrites what it is given.
-- Times are microseconds since 1970.
--
-- Each index of a table spells the workflow's id in its own way (plain, + 0, - 0), and a statement picks its index by
-- that spelling. Statistics are older than a new chat, so the planner expects a row or two under any index that starts
-- with the id. Left to choose, it reads the whole chat through the wrong one.
CREATE TABLE workflows (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key          text COLLATE "C" UNIQUE,
    goal         bytea  NOT NULL,
    created_at   bigint NOT NULL,
    updated_at   bigint NOT NULL,
    revision     bigint NOT NULL DEFAULT 0,
    stamp        bigint NOT NULL DEFAULT 0,
    last_blob_id bigint NOT NULL DEFAULT 0,
    last_pending bigint NOT NULL DEFAULT 0
);
CREATE INDEX workflows_by_activity ON workflows (updated_at, id);

CREATE TABLE checkpoints (
    workflow_id    bigint  NOT NULL REFERENCES workflows ON DELETE CASCADE,
    thread_ts      text COLLATE "C" NOT NULL,
    parent_ts      text COLLATE "C" NOT NULL,
    id             bigint  NOT NULL,
    revision       bigint  NOT NULL,
    stamp          bigint  NOT NULL,
    current_thread bigint  NOT NULL,
    nested         boolean NOT NULL,
    checkpoint_ns  text COLLATE "C" NOT NULL,
    channel_keys   bytea   NOT NULL,
    metadata       bytea   NOT NULL,
    checkpoint     bytea   NOT NULL,
    prior_stamp    bigint  NOT NULL DEFAULT 0, -- the stamp that a resend replaced
    PRIMARY KEY (workflow_id, thread_ts)
);
CREATE INDEX checkpoints_by_parent ON checkpoints ((workflow_id - 0), parent_ts);
CREATE INDEX checkpoints_metadata ON checkpoints ((workflow_id + 0), revision)
    INCLUDE (workflow_id, id, thread_ts, parent_ts, nested, current_thread, stamp, prior_stamp);

CREATE TABLE blobs (
    workflow_id   bigint  NOT NULL REFERENCES workflows ON DELETE CASCADE,
    id            bigint  NOT NULL,
    revision      bigint  NOT NULL,
    checkpoint_id bigint  NOT NULL,
    stored_size   bigint  NOT NULL,
    inflated_size bigint  NOT NULL,
    snapshot      boolean NOT NULL,
    channel       text COLLATE "C" NOT NULL,
    version       text COLLATE "C" NOT NULL,
    sha256        bytea   NOT NULL,
    data          bytea   NOT NULL,
    PRIMARY KEY (workflow_id, channel, id)
);
CREATE UNIQUE INDEX blobs_once ON blobs ((workflow_id - 0), checkpoint_id, channel, version, snapshot);
CREATE INDEX blobs_metadata ON blobs ((workflow_id + 0), revision)
    INCLUDE (workflow_id, id, channel, version, snapshot, checkpoint_id, stored_size, inflated_size, sha256);
-- Blobs and saved histories are compressed already.
ALTER TABLE blobs ALTER data SET STORAGE EXTERNAL;

CREATE TABLE pending_writes (
    workflow_id bigint NOT NULL REFERENCES workflows ON DELETE CASCADE,
    id          bigint NOT NULL,
    idx         bigint NOT NULL,
    thread_ts   text COLLATE "C" NOT NULL,
    task        text COLLATE "C" NOT NULL,
    channel     text   NOT NULL,
    write_type  text   NOT NULL,
    data        bytea  NOT NULL,
    PRIMARY KEY (workflow_id, thread_ts, task, idx)
);

CREATE TABLE saved_histories (
    workflow_id bigint PRIMARY KEY REFERENCES workflows ON DELETE CASCADE,
    data        bytea NOT NULL
);
ALTER TABLE saved_histories ALTER data SET STORAGE EXTERNAL;
