package api

import (
	"net/http"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/store"
)

func (a *API) getUsage(c *call) error {
	q := c.query()
	filter := store.UsageFilter{Since: q.time("since"), Until: q.time("until")}
	if q.Has("owner") {
		filter.Owner = new(q.name("owner"))
	}
	if q.err != nil {
		return q.err
	}
	sums, err := a.Store.Spent(c.Context(), filter)
	if err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.put("[")
	for i, sum := range sums {
		c.comma(i)
		c.putObject(spentFields(sum))
	}
	c.put("]")
	return nil
}

func spentFields(spent store.Spent) rawjson.Object {
	return rawjson.Object{}.With("model", rawjson.QuoteOrNull(spent.Model)).
		With("input_tokens", number(spent.Input)).With("output_tokens", number(spent.Output))
}
