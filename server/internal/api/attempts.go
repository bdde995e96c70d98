package api

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/refusal"
)

func (a *API) getAttempts(c *call) error {
	q := c.query()
	leaf := q.name("leaf")
	if q.err != nil {
		return q.err
	}
	chat, err := a.Chats.Open(c.Context(), c.workflow)
	if err != nil {
		return err
	}
	if leaf != "" && !chat.Has(leaf, fold.TopLevel) {
		return refusal.NotFound("checkpoint_not_found", "leaf names no top-level checkpoint of this workflow")
	}
	leaf = cmp.Or(leaf, chat.Latest.Cursor.ThreadTS)
	latest, err := chat.Channels(c.Context())
	status := rawjson.Null
	if err == nil && a.viewer(c).Gets(fold.StatusChannel, latest.Readers.Rule(fold.StatusChannel)) {
		status, err = chat.Status(c.Context(), leaf)
	}
	if err != nil {
		return err
	}
	forks, err := chat.Forks(c.Context(), leaf)
	if err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.put(`{"leaf":`, rawjson.QuoteOrNull(leaf), `,"status":`, status, `,"forks":[`)
	for i, fork := range forks {
		c.comma(i)
		c.put(`{"thread_ts":`, rawjson.Quote(fork.ThreadTS), `,"index":`, strconv.Itoa(fork.Index), `,"leaves":`)
		c.putList(quoted(fork.Leaves))
		c.put("}")
	}
	c.put("]}")
	return nil
}

func quoted(texts []string) []string {
	values := make([]string, len(texts))
	for i, text := range texts {
		values[i] = rawjson.Quote(text)
	}
	return values
}
