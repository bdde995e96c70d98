package store

import "fmt"

// HotQuery is a statement of the busy paths, with arguments for the workflow 500.
type HotQuery struct {
	SQL  string
	Args []any
}

// HotQueries names the one that writes so that it sorts last.
func (s *Store) HotQueries(checkpoints int) map[string]HotQuery {
	each := func(l lookup, keys string) HotQuery { return HotQuery{s.engine.forEach(l), []any{keys}} }
	since := func(revision int) HotQuery {
		return HotQuery{s.changesQuery(), []any{fmt.Sprintf(`[{"w":500,"since":%d,"until":999999}]`, revision)}}
	}
	page := func(filter HeaderFilter) HotQuery {
		q := s.selectHeaders(headerColumns("$1"), 500, filter).newestFirst(Page{Limit: 20})
		return HotQuery{q.text, q.args}
	}
	rows := func(filter Filter) HotQuery {
		query, args := s.rowsQuery(filter, Page{Limit: 8}, Whole)
		return HotQuery{query, args}
	}
	const checkpoint = `[{"w":500,"ts":"t00400"}]`
	return map[string]HotQuery{
		"workflow":        {workflowByID, []any{500}},
		"workflow key":    rows(Filter{Key: new("key500")}),
		"workflow page":   rows(Filter{}),
		"workflows below": rows(Filter{Below: &Position{400, 400}}),
		"owner's page":    rows(Filter{Owner: new("ann"), Below: &Position{400, 400}}),
		"heads":           each(headsLookup, `[{"w":500},{"w":501}]`),
		"much metadata":   since(checkpoints - 500),
		"new metadata":    since(checkpoints - 1),
		"blobs":           each(blobsLookup, `[{"w":500,"c":"status","low":900,"high":940}]`),
		"named blob":      each(namedBlobLookup, `[{"w":500,"ts":"t00400","c":"status","v":"1","s":false,"n":0}]`),
		"packs":           each(packsLookup, `[{"w":500,"low":400,"high":420}]`),
		"new packs":       {packsFrom, []any{500, checkpoints - 1, 20_000}},
		"channel keys":    {channelsByName, []any{500, "t00400"}},
		"pending writes":  each(pendingLookup, checkpoint),
		"header":          {headerByName, []any{500, "t00400"}},
		"header page":     page(HeaderFilter{}),
		"lineage page":    page(HeaderFilter{Namespace: new("")}),
		"other lineage":   page(HeaderFilter{Namespace: new("tools:7")}),
		"earlier page":    page(HeaderFilter{Namespace: new(""), Before: "t00400"}),
		"backward link":   {hasBackwardLink, []any{500, "t00400"}},
		"write header":    {upsertHeader, []any{500, "t99999", "t00500", 99999, 1, 0, false, "", []byte("null"), []byte("{}"), []byte("{}")}},
	}
}
