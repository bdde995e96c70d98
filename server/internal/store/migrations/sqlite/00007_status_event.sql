-- +goose Up
-- PostgreSQL's migration explains the column.
ALTER TABLE chatfold_workflows ADD COLUMN status_event TEXT;
