-- +goose Up
-- PostgreSQL's migration explains the column.
ALTER TABLE chatfold_summaries ADD COLUMN status_rule INTEGER NOT NULL DEFAULT 0;
