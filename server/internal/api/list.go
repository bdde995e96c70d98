package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/lists"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/summary"
)

func (a *API) listWorkflows(c *call) error {
	if !c.grant.Service && c.grant.Owner == "" {
		return notAnOwner("this route needs the service token or an owner's token")
	}
	q := c.query()
	filter, page := q.workflowFilter(), q.page()
	brief := q.flag("brief") || !c.grant.Service
	if q.err != nil {
		return q.err
	}
	if !c.grant.Service {
		if filter.Owner != nil && *filter.Owner != c.grant.Owner {
			return notAnOwner("owner is not the token's")
		}
		filter.Owner = &c.grant.Owner
	}
	if filter = q.withArchived(filter); q.err != nil {
		return q.err
	}
	if q.last("q") != "" && filter.Owner == nil {
		return refusal.Invalid("q needs an owner; search looks through everyone's titles")
	}
	if brief {
		return a.listBrief(c, q, filter, page)
	}
	return a.listWhole(c, q, filter, page)
}

func (a *API) subscribeToList(c *call) error { return a.Hub.ServeList(c.response, c.Request) }

func (a *API) getTitles(c *call) error {
	var ids []int64
	if json.Unmarshal([]byte("["+c.query().last("workflows")+"]"), &ids) != nil || len(ids) > lists.MostTitles {
		return refusal.Invalid("workflows must be ids with commas between them, up to the limit of %d", lists.MostTitles)
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	titles, err := a.Lists.Titles(c.Context(), ids, func(w store.Workflow) bool {
		return c.grant.Opens(auth.Workflow{ID: w.ID, Owner: w.Owner, MadeAt: w.MadeAt})
	})
	if err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.put(lists.TitlesReply(nil, ids, titles))
	return nil
}

func notAnOwner(message string) error {
	return &refusal.Error{Status: http.StatusForbidden, Code: "not_an_owner", Message: message}
}

func (q *query) workflowFilter() (filter store.Filter) {
	if q.Has("key") {
		filter.Key = new(q.name("key"))
	}
	if q.Has("owner") {
		filter.Owner = new(q.name("owner"))
	}
	filter.Search = q.last("search")
	q.fail(ingest.CheckName("search", filter.Search, ingest.MaxTitle))
	q.fail(ingest.CheckName("q", q.last("q"), ingest.MaxTitle))
	if cursor := q.last("cursor"); cursor != "" {
		if filter.Below = lists.ReadCursor(cursor); filter.Below == nil {
			q.fail(refusal.Invalid("cursor must be the X-Next-Cursor of an earlier page"))
		}
	}
	return filter
}

// withArchived takes a filter whose owner is settled.
func (q *query) withArchived(filter store.Filter) store.Filter {
	switch asked := q.last("archived"); {
	case asked == "" && q.last("q") != "":
	case asked == "":
		return filter.ForList()
	case asked == "only":
		filter.Archived = new(true)
	case !q.flag("archived"):
		filter.Archived = new(false)
	}
	return filter
}

// linkToCursor points to the page after a row. A row that moves to the top shifts no such page.
func (c *call) linkToCursor(q *query, last store.Row) { c.linkToNext(q, lists.Cursor(last.Position())) }

func (c *call) linkToNext(q *query, cursor string) {
	q.Del("page")
	q.Set("cursor", cursor)
	c.response.Header().Set("X-Next-Cursor", q.Get("cursor"))
	c.response.Header().Set("Link", fmt.Sprintf(`<%s?%s>; rel="next"`, c.askedPath(), q.Encode()))
}

// withOneMore is a page with the row that shows whether another follows.
func withOneMore(page store.Page) store.Page {
	return store.Page{Offset: page.Offset, Limit: page.Limit + 1}
}

// listBrief counts nothing, so that a page costs the same however many rows there are.
func (a *API) listBrief(c *call, q *query, filter store.Filter, page store.Page) error {
	rows, err := a.Lists.Search(c.Context(), q.last("q"), filter, withOneMore(page), store.Brief)
	if err != nil {
		return err
	}
	texts := make([]string, len(rows))
	for i, row := range rows {
		texts[i] = lists.Brief(row, a.viewer(c))
	}
	count := min(len(rows), page.Limit)
	if !q.Has("page") { // the next numbered page would not start with the rows left out
		count = lists.Fit(texts, page.Limit)
	}
	if count < len(rows) {
		c.linkToCursor(q, rows[count-1])
	}
	c.begin(http.StatusOK)
	c.put(rawjson.List(texts[:count]))
	return nil
}

func (a *API) listWhole(c *call, q *query, filter store.Filter, page store.Page) error {
	counted := filter.Below == nil && q.last("q") == "" && (!q.Has("count") || q.flag("count"))
	if q.err != nil {
		return q.err
	}
	rows, err := a.Lists.Search(c.Context(), q.last("q"), filter, withOneMore(page), store.Whole)
	if err != nil {
		return err
	}
	hasMore := len(rows) > page.Limit
	rows = rows[:min(len(rows), page.Limit)]
	switch {
	case counted:
		total, err := a.Store.CountRows(c.Context(), filter)
		if err != nil {
			return err
		}
		// GitLab's clients number their pages, and use neither of these filters.
		byCursor := !q.Has("page") && (q.Has("owner") || q.Has("search"))
		c.setPageHeaders(q, page, total)
		if hasMore && byCursor {
			c.linkToCursor(q, rows[len(rows)-1])
		} else if hasMore {
			c.response.Header().Set("X-Next-Cursor", lists.Cursor(rows[len(rows)-1].Position()))
		}
	case hasMore:
		c.linkToCursor(q, rows[len(rows)-1])
	}
	if slices.Contains(strings.Split(q.last("include"), ","), "messages") {
		return a.sendWithMessages(c, rows)
	}
	c.begin(http.StatusOK)
	c.put("[")
	for i, row := range rows {
		c.comma(i)
		if err := a.putRow(c, row); err != nil {
			return err
		}
	}
	c.put("]")
	return nil
}

// putRow holds a large last message only while it writes it.
func (a *API) putRow(c *call, row store.Row) error {
	whole, err := a.unabridged(c, row)
	if err != nil {
		return err
	}
	size := len(whole.LastMessage) + len(whole.Status)
	if err := c.share.Wait(c.Context(), size); err != nil {
		return err
	}
	defer c.share.Give(size)
	c.putObject(a.rowFields(c, row, whole))
	return nil
}

// unabridged gives a chat that cannot be read an empty summary, so that it is still listed.
func (a *API) unabridged(c *call, row store.Row) (summary.Summary, error) {
	whole, err := a.Lists.Unabridged(c.Context(), row)
	if err != nil && a.Lists.IsUnreadable(row.ID, err) {
		return summary.Empty, nil
	}
	return whole, err
}
