-- +goose Up
-- The search index, which PostgreSQL's migration explains.
ALTER TABLE chatfold_workflows ADD COLUMN indexed_revision INTEGER NOT NULL DEFAULT -1;
CREATE INDEX chatfold_workflows_unindexed ON chatfold_workflows (owner || '') WHERE owner IS NOT NULL AND indexed_revision <> revision;

CREATE TABLE chatfold_indexed (
    workflow_id INTEGER PRIMARY KEY REFERENCES chatfold_workflows ON DELETE CASCADE,
    progress    TEXT NOT NULL
) STRICT;

-- Its rows outlive their workflow's for a moment, like those of the other large tables.
CREATE TABLE chatfold_words (
    id            INTEGER PRIMARY KEY, -- which a vacuum keeps, unlike a bare rowid
    workflow_id   INTEGER NOT NULL,
    first_message INTEGER NOT NULL,
    prefix        TEXT    NOT NULL,
    tokens        TEXT    NOT NULL,
    words         BLOB    NOT NULL,
    UNIQUE (workflow_id, first_message)
) STRICT;

-- No search reads the view. It lets a tool that reads every table, or rebuilds an index, do so with this one.
CREATE VIEW chatfold_token_rows AS SELECT id, prefix || replace(tokens, ' ', ' ' || prefix) AS tokens FROM chatfold_words;
CREATE VIRTUAL TABLE chatfold_tokens
    USING fts5 (tokens, content = chatfold_token_rows, content_rowid = id, detail = none, columnsize = 0, tokenize = ascii);
-- Otherwise a delete would only add a mark.
INSERT INTO chatfold_tokens (chatfold_tokens, rank) VALUES ('secure-delete', 1);

-- +goose StatementBegin
CREATE TRIGGER chatfold_words_inserted AFTER INSERT ON chatfold_words BEGIN
    INSERT INTO chatfold_tokens (rowid, tokens) VALUES (new.id, new.prefix || replace(new.tokens, ' ', ' ' || new.prefix));
END;
-- +goose StatementEnd
-- +goose StatementBegin
CREATE TRIGGER chatfold_words_deleted AFTER DELETE ON chatfold_words BEGIN
    INSERT INTO chatfold_tokens (chatfold_tokens, rowid, tokens)
    VALUES ('delete', old.id, old.prefix || replace(old.tokens, ' ', ' ' || old.prefix));
END;
-- +goose StatementEnd
