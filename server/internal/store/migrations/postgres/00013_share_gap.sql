-- +goose Up
ALTER TABLE chatfold_shares ADD COLUMN missing_ts text COLLATE "C" NOT NULL DEFAULT '';
