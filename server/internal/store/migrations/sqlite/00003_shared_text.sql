-- +goose Up
-- Format 2: the data of a blob or a pending write may be a recipe, which refers to pieces in its workflow's packs.
-- Rows of format 1 stay as they are. The first byte of the data tells the two apart.
CREATE TABLE chatfold_packs (
    workflow_id INTEGER NOT NULL,
    id          INTEGER NOT NULL,
    hashes      BLOB    NOT NULL,
    data        BLOB    NOT NULL,
    PRIMARY KEY (workflow_id, id)
) STRICT;

-- The recipe of a saved history's entries. In format 1 they are part of its data.
ALTER TABLE chatfold_saved_histories ADD COLUMN entries BLOB;

-- SQLite has one writer, and a cascade through a long chat would hold it for seconds. So the rows of the large
-- tables outlive their workflow's for a moment, unseen, and are deleted in batches. This lists whose are left.
CREATE TABLE chatfold_deleted (workflow_id INTEGER PRIMARY KEY) STRICT;
-- +goose StatementBegin
CREATE TRIGGER chatfold_workflow_deleted AFTER DELETE ON chatfold_workflows BEGIN
    INSERT OR IGNORE INTO chatfold_deleted VALUES (old.id);
END;
-- +goose StatementEnd
-- This is how SQLite's manual for ALTER TABLE drops a foreign key without copying the table.
PRAGMA writable_schema = ON;
UPDATE sqlite_schema SET sql = replace(sql, ' REFERENCES "chatfold_workflows" ON DELETE CASCADE', '')
WHERE name IN ('chatfold_checkpoints', 'chatfold_blobs', 'chatfold_pending_writes');
PRAGMA writable_schema = RESET;
