-- +goose Up
-- Format 2: the data of a blob or a pending write may be a recipe, which refers to pieces in its workflow's packs.
-- Rows of format 1 stay as they are. The first byte of the data tells the two apart.
CREATE TABLE chatfold_packs (
    workflow_id bigint NOT NULL REFERENCES chatfold_workflows ON DELETE CASCADE,
    id          bigint NOT NULL,
    hashes      bytea  NOT NULL,
    data        bytea  NOT NULL,
    PRIMARY KEY (workflow_id, id)
);
-- Neither would compress. Writers read only the hashes, so those stay in the row.
ALTER TABLE chatfold_packs ALTER data SET STORAGE EXTERNAL, ALTER hashes SET STORAGE MAIN;
