-- +goose Up
-- The search index anew, which PostgreSQL's migration explains.
DROP TABLE chatfold_indexed;
DROP TABLE chatfold_words;
INSERT INTO chatfold_tokens (chatfold_tokens) VALUES ('delete-all');
UPDATE chatfold_workflows SET indexed_revision = -1 WHERE indexed_revision <> -1;

-- Its rows outlive their workflow's for a moment, like those of the other large tables.
CREATE TABLE chatfold_words (
    id            INTEGER PRIMARY KEY, -- which a vacuum keeps, unlike a bare rowid
    workflow_id   INTEGER NOT NULL,
    first_message INTEGER NOT NULL,
    letter_groups INTEGER NOT NULL,
    prefix        TEXT    NOT NULL,
    tokens        TEXT    NOT NULL,
    bits          BLOB    NOT NULL,
    progress      TEXT    NOT NULL,
    UNIQUE (workflow_id, first_message, letter_groups)
) STRICT;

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
