-- +goose Up
-- A row has a filter of the words in a section of a chat, which search.Row explains. The last row of a chat of several
-- sections says from where indexing goes on.
DROP TABLE chatfold_indexed;
TRUNCATE chatfold_words;
UPDATE chatfold_workflows SET indexed_revision = -1 WHERE indexed_revision <> -1;

ALTER TABLE chatfold_words RENAME words TO bits;
ALTER TABLE chatfold_words ADD COLUMN letter_groups integer NOT NULL, ADD COLUMN progress text NOT NULL;
ALTER TABLE chatfold_words DROP CONSTRAINT chatfold_words_pkey;
ALTER TABLE chatfold_words ADD CONSTRAINT chatfold_words_pkey PRIMARY KEY (workflow_id, first_message, letter_groups);
-- A chat's last section is written anew as it grows.
ALTER TABLE chatfold_words SET (autovacuum_vacuum_scale_factor = 0.05);
-- Every search would read the whole list of pending entries, other owners' too.
ALTER INDEX chatfold_words_by_token SET (fastupdate = off);
