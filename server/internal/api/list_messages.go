package api

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/summary"
)

// foldedChat is a chat with its latest history.
type foldedChat struct {
	*chats.Chat
	history *chats.History
}

// sendWithMessages answers a list with include=messages, the one kind that folds the chats on its page.
func (a *API) sendWithMessages(c *call, rows []store.Row) error {
	folded := map[int64]foldedChat{}
	if err := a.foldReadable(c, rows, folded); err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.put("[")
	for i, row := range rows {
		c.comma(i)
		chat, readable := folded[row.ID]
		if !readable {
			c.putObject(a.rowFields(c, row, summary.Empty))
			continue
		}
		whole, err := a.unabridged(c, row)
		if err != nil {
			return err
		}
		c.open(a.rowFields(c, row, whole).With("incomplete", strconv.FormatBool(chat.Latest.Incomplete)))
		c.putMessages(chat.history, chat.Latest, chat.history.Total())
		c.put("}")
	}
	c.put("]")
	return nil
}

// foldReadable keeps one damaged chat from hiding the others.
func (a *API) foldReadable(c *call, rows []store.Row, folded map[int64]foldedChat) error {
	err := a.foldAll(c, rows, folded)
	if err == nil || len(rows) == 1 && a.Lists.IsUnreadable(rows[0].ID, err) {
		return nil
	} else if len(rows) == 1 {
		return err
	}
	for alone := range slices.Chunk(rows, 1) {
		if err := a.foldReadable(c, alone, folded); err != nil {
			return err
		}
	}
	return nil
}

func (a *API) foldAll(c *call, rows []store.Row, folded map[int64]foldedChat) error {
	workflows := make([]store.Workflow, len(rows))
	for i, row := range rows {
		workflows[i] = row.Workflow
	}
	opened, err := a.Chats.OpenAll(c.Context(), workflows)
	if err != nil {
		return err
	}
	histories, err := a.Chats.Histories(c.Context(), opened)
	for i, history := range histories {
		folded[opened[i].ID] = foldedChat{opened[i], history}
	}
	return err
}
