package api

import (
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
)

// query reads a request's parameters. Of a repeated one the last counts. It keeps the first fault.
type query struct {
	url.Values
	malformed map[string]error // by name
	err       error
}

// query does not use url.ParseQuery, which fails on a semicolon, and on a parameter that nobody reads.
func (c *call) query() *query {
	q := &query{Values: url.Values{}, malformed: map[string]error{}}
	for pair := range strings.SplitSeq(c.URL.RawQuery, "&") {
		name, value, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		if name != "" {
			value, err := url.QueryUnescape(value)
			q.Add(name, value)
			if err != nil {
				q.malformed[name] = refusal.Invalid("the query string is malformed in %s: %v", name, err)
			}
		}
	}
	return q
}

func (q *query) all(name string) []string {
	q.fail(q.malformed[name])
	return q.Values[name]
}

func (q *query) fail(err error) {
	if q.err == nil {
		q.err = err
	}
}

func (q *query) last(name string) string {
	if values := q.all(name); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// name reads what is looked up in the database. One that is too long to be stored just finds nothing.
func (q *query) name(name string) string {
	q.fail(ingest.CheckName(name, q.last(name), math.MaxInt))
	return q.last(name)
}

func (q *query) requiredName(name string) string {
	if q.last(name) == "" {
		q.fail(refusal.Invalid("%s is missing", name))
	}
	return q.name(name)
}

func (q *query) integer(name string, absent, least int) int {
	if q.last(name) == "" {
		return absent
	}
	number, err := strconv.ParseInt(q.last(name), 10, 32)
	if err != nil || int(number) < least {
		q.fail(refusal.Invalid("%s must be an integer from %d to %d", name, least, math.MaxInt32))
		return absent
	}
	return int(number)
}

func (q *query) flag(name string) bool {
	value, err := strconv.ParseBool(q.last(name))
	if err != nil && q.last(name) != "" {
		q.fail(refusal.Invalid("%s must be true or false", name))
	}
	return value
}

// channels returns the names to filter by, or nil for no filter.
func (q *query) channels() []string {
	lists := q.all("channels[]")
	if lists == nil {
		if !q.Has("channels") {
			return nil
		}
		lists = []string{q.last("channels")}
	}
	var names []string
	for _, list := range lists {
		list = strings.TrimRight(list, ",")
		if list != "" {
			names = append(names, strings.SplitN(list, ",", ingest.MaxChannels+1)...)
		}
	}
	if len(names) == 0 || len(names) > ingest.MaxChannels {
		q.fail(refusal.Invalid("channels must have from 1 to the limit of %d items", ingest.MaxChannels))
	}
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
		if names[i] == "" {
			q.fail(refusal.Invalid("channels has an empty item"))
		}
		q.fail(ingest.CheckName("an item of channels", names[i], ingest.MaxName))
	}
	return names
}

func (q *query) page() store.Page {
	size := min(q.integer("per_page", 20, 1), 100)
	return store.Page{Offset: (q.integer("page", 1, 1) - 1) * size, Limit: size}
}

// askedPath is the request's path, with the prefix that a mount stripped.
func (c *call) askedPath() string {
	if asked, err := url.ParseRequestURI(c.RequestURI); err == nil {
		return asked.EscapedPath()
	}
	return c.URL.EscapedPath()
}

// setPageHeaders describes a page of a list. Links have no host, which a proxy may have changed.
func (c *call) setPageHeaders(q *query, page store.Page, total int) {
	number, pages := page.Offset/page.Limit+1, max(1, (total+page.Limit-1)/page.Limit)
	header := c.response.Header()
	path := c.askedPath()
	var links []string
	link := func(relation string, to int) string {
		if to < 1 || to > pages {
			return ""
		}
		q.Set("page", strconv.Itoa(to))
		q.Set("per_page", strconv.Itoa(page.Limit))
		links = append(links, fmt.Sprintf("<%s?%s>; rel=%q", path, q.Encode(), relation))
		return strconv.Itoa(to)
	}
	header.Set("X-Prev-Page", "")
	if number <= pages {
		header.Set("X-Prev-Page", link("prev", number-1))
	}
	header.Set("X-Next-Page", link("next", number+1))
	link("first", 1)
	header.Set("X-Total-Pages", link("last", pages))
	header.Set("X-Page", strconv.Itoa(number))
	header.Set("X-Per-Page", strconv.Itoa(page.Limit))
	header.Set("X-Total", strconv.Itoa(total))
	header.Set("Link", strings.Join(links, ", "))
}
