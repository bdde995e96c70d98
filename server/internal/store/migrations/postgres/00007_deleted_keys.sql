-- +goose Up
-- The SHA-256 of each key that a deleted workflow had, so that an import need not bring it back.
CREATE TABLE chatfold_deleted_keys (sha256 bytea PRIMARY KEY);
