-- +goose Up
-- Format 2: the data of a blob or a pending write may be a recipe, which refers to pieces in its workflow's packs.
-- Rows of format 1 stay as they are. The first byte of the data tells the two apart.
CREATE TABLE chatfold_packs (
    workflow_id INTEGER NOT NULL REFERENCES chatfold_workflows ON DELETE CASCADE,
    id          INTEGER NOT NULL,
    hashes      BLOB    NOT NULL,
    data        BLOB    NOT NULL,
    PRIMARY KEY (workflow_id, id)
) STRICT;
