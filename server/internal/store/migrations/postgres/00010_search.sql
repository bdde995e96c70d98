-- +goose Up
-- The search index, of the chats that have an owner. All of it is made from the chats, after their writes.

-- The revision up to which a chat is indexed. So no crash, import or lost hint leaves one behind unnoticed.
ALTER TABLE chatfold_workflows ADD COLUMN indexed_revision bigint NOT NULL DEFAULT -1;
-- The || keeps this apart from the index of all that an owner has.
CREATE INDEX chatfold_workflows_unindexed ON chatfold_workflows ((owner || '')) WHERE owner IS NOT NULL AND indexed_revision <> revision;

-- From where indexing goes on.
CREATE TABLE chatfold_indexed (
    workflow_id bigint PRIMARY KEY REFERENCES chatfold_workflows ON DELETE CASCADE,
    progress    text NOT NULL
);

-- A row has the words that are new in the messages from one on, or under -1 those of the title. search.Row explains it.
CREATE TABLE chatfold_words (
    workflow_id   bigint NOT NULL REFERENCES chatfold_workflows ON DELETE CASCADE,
    first_message bigint NOT NULL,
    prefix        text   NOT NULL,
    tokens        text   NOT NULL,
    words         bytea  NOT NULL,
    PRIMARY KEY (workflow_id, first_message)
) WITH (toast_tuple_target = 8160);
-- Statistics would keep samples of erased rows.
ALTER TABLE chatfold_words ALTER words SET STATISTICS 0, ALTER tokens SET STATISTICS 0;

-- Its cost keeps the planner from reading the table in place of the index.
-- +goose StatementBegin
CREATE FUNCTION chatfold_tokens(prefix text, tokens text) RETURNS tsvector
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 500
    AS $$ BEGIN RETURN array_to_tsvector(string_to_array(prefix || replace(tokens, ' ', ' ' || prefix), ' ')); END $$;
-- +goose StatementEnd
-- Every search reads the whole list of pending entries, so it is short.
CREATE INDEX chatfold_words_by_token ON chatfold_words USING gin (chatfold_tokens(prefix, tokens)) WITH (gin_pending_list_limit = 256);
