-- +goose Up
-- The last status_event that GitLab's gateway sent, from which the status follows.
ALTER TABLE chatfold_workflows ADD COLUMN status_event text;
