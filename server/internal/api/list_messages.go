package api

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/summary"
)

// sendWithMessages answers a list with include=messages, the one kind that folds the chats on its page.
func (a *API) sendWithMessages(c *call, rows []store.Row) error {
	workflows := make([]store.Workflow, len(rows))
	for i, row := range rows {
		workflows[i] = row.Workflow
	}
	page, err := a.Chats.Page(c.Context(), workflows)
	if err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.put("[")
	for i, row := range rows {
		c.comma(i)
		if err := a.putWithMessages(c, page, row); err != nil {
			return err
		}
	}
	c.put("]")
	return nil
}

// putWithMessages holds a history only while it writes it. One that is damaged does not hide the others.
func (a *API) putWithMessages(c *call, page *chats.Page, row store.Row) error {
	ctx, release := a.Budget.Begin(c.Context())
	defer release()
	var history *chats.History
	chat, err := page.Open(ctx, row.Workflow)
	if err == nil {
		history, err = chat.History(ctx, chat.Latest)
	}
	if errors.Is(err, store.ErrNotFound) || err != nil && a.Lists.IsUnreadable(row.ID, err) {
		c.putObject(a.rowFields(c, row, summary.Empty))
		return nil
	} else if err != nil {
		return err
	}
	whole, err := a.unabridged(c, row)
	if err != nil {
		return err
	}
	c.open(a.rowFields(c, row, whole).With("incomplete", strconv.FormatBool(chat.Latest.Incomplete)))
	err = c.putMessages(history.Newest(ctx, history.Total()), chat.Latest.Alternatives)
	c.put("}")
	return err
}
