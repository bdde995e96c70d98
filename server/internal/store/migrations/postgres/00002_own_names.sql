-- +goose Up
-- Every name starts with chatfold_, so that the tables can share a schema with an application's. LangGraph's
-- PostgresSaver has a table "checkpoints" too. A new database therefore skips the first migration, which could not
-- run beside it, and gets the same tables here. That migration's comments explain their types and indexes.
-- +goose StatementBegin
DO $$
DECLARE
    name text;
    owner text;
BEGIN
IF EXISTS (SELECT FROM chatfold_migrations WHERE version_id = 1) THEN
    FOREACH owner IN ARRAY ARRAY['workflows', 'checkpoints', 'blobs', 'pending_writes', 'saved_histories'] LOOP
        FOR name IN SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = owner::regclass LOOP
            EXECUTE format('ALTER INDEX %I RENAME TO %I', name, 'chatfold_' || name);
        END LOOP;
        EXECUTE format('ALTER TABLE %I RENAME TO %I', owner, 'chatfold_' || owner);
    END LOOP;
    ALTER SEQUENCE workflows_id_seq RENAME TO chatfold_workflows_id_seq;
ELSE
    CREATE TABLE chatfold_workflows (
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
    CREATE INDEX chatfold_workflows_by_activity ON chatfold_workflows (updated_at, id);

    CREATE TABLE chatfold_checkpoints (
        workflow_id    bigint  NOT NULL REFERENCES chatfold_workflows ON DELETE CASCADE,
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
    CREATE INDEX chatfold_checkpoints_by_parent ON chatfold_checkpoints ((workflow_id - 0), parent_ts);
    CREATE INDEX chatfold_checkpoints_metadata ON chatfold_checkpoints ((workflow_id + 0), revision)
        INCLUDE (workflow_id, id, thread_ts, parent_ts, nested, current_thread, stamp, prior_stamp);

    CREATE TABLE chatfold_blobs (
        workflow_id   bigint  NOT NULL REFERENCES chatfold_workflows ON DELETE CASCADE,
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
    CREATE UNIQUE INDEX chatfold_blobs_once ON chatfold_blobs ((workflow_id - 0), checkpoint_id, channel, version, snapshot);
    CREATE INDEX chatfold_blobs_metadata ON chatfold_blobs ((workflow_id + 0), revision)
        INCLUDE (workflow_id, id, channel, version, snapshot, checkpoint_id, stored_size, inflated_size, sha256);
    -- Blobs and saved histories are compressed already.
    ALTER TABLE chatfold_blobs ALTER data SET STORAGE EXTERNAL;

    CREATE TABLE chatfold_pending_writes (
        workflow_id bigint NOT NULL REFERENCES chatfold_workflows ON DELETE CASCADE,
        id          bigint NOT NULL,
        idx         bigint NOT NULL,
        thread_ts   text COLLATE "C" NOT NULL,
        task        text COLLATE "C" NOT NULL,
        channel     text   NOT NULL,
        write_type  text   NOT NULL,
        data        bytea  NOT NULL,
        PRIMARY KEY (workflow_id, thread_ts, task, idx)
    );

    CREATE TABLE chatfold_saved_histories (
        workflow_id bigint PRIMARY KEY REFERENCES chatfold_workflows ON DELETE CASCADE,
        data        bytea NOT NULL
    );
    ALTER TABLE chatfold_saved_histories ALTER data SET STORAGE EXTERNAL;
END IF;
END $$;
-- +goose StatementEnd

ALTER TABLE chatfold_workflows ADD COLUMN epoch bigint NOT NULL DEFAULT 0;

-- A namespace can be longer than an index entry may be, so its hash stands in.
CREATE INDEX chatfold_checkpoints_by_namespace
    ON chatfold_checkpoints ((workflow_id * 1), hashtextextended(checkpoint_ns, 0), thread_ts);
-- Only a checkpoint whose name is less than its parent's can be part of a cycle, and few are.
CREATE INDEX chatfold_checkpoints_backward ON chatfold_checkpoints ((workflow_id / 1), parent_ts) WHERE parent_ts > thread_ts;
