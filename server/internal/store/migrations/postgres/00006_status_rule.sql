-- +goose Up
-- Whether readers get the status: a visibility.Rule. The default hides it until the summary is made again.
ALTER TABLE chatfold_summaries ADD COLUMN status_rule smallint NOT NULL DEFAULT 0;
