-- +goose Up
ALTER TABLE chatfold_shares ADD COLUMN missing_ts TEXT NOT NULL DEFAULT '';
