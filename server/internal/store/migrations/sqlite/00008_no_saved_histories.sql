-- +goose Up
-- They were a cache. Their few pieces stay in their packs until a redaction or a delete.
DROP TABLE chatfold_saved_histories;
