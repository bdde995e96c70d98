-- +goose Up
-- PostgreSQL's migration explains the table.
CREATE TABLE chatfold_deleted_keys (sha256 BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;
