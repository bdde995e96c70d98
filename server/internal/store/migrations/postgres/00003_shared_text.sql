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

-- The recipe of a saved history's entries. In format 1 they are part of its data.
ALTER TABLE chatfold_saved_histories ADD COLUMN entries bytea;

-- Recipes stay in their rows. Once all rows are converted the TOAST tables are then empty, and a vacuum cuts them off.
ALTER TABLE chatfold_blobs SET (toast_tuple_target = 8160);
ALTER TABLE chatfold_pending_writes SET (toast_tuple_target = 8160);
