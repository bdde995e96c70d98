package store

import (
	"context"
	"fmt"

	"github.com/pressly/goose/v3/database"

	"github.com/chatfold/chatfold/server/internal/metrics"
)

// HotQuery is a statement of the busy paths, with arguments for the workflow 500.
type HotQuery struct {
	SQL  string
	Args []any
}

// HotQueries are for a long workflow.
func (s *Store) HotQueries(checkpoints int) map[string]HotQuery {
	each := func(keys string, lookups ...lookup) HotQuery {
		step := s.lookupSteps(keys, lookups...)[0]
		return HotQuery{step.text, step.args}
	}
	since := func(revision int) HotQuery {
		return each(fmt.Sprintf(`[{"w":500,"since":%d,"until":999999}]`, revision), s.changeLookups(long)...)
	}
	heads := s.ofWorkflows("revision", []int64{500, 501})
	page := func(filter HeaderFilter) HotQuery {
		filter.length = long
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
		"workflows below": rows(Filter{Below: &Position{400, 400, false}}),
		"owner's page":    rows(Filter{Owner: new("ann"), Below: &Position{400, 400, false}}.ForList()),
		"owner's top":     rows(Filter{Owner: new("ann")}.ForList()),
		"owner's pinned":  rows(Filter{Owner: new("ann"), Below: &Position{400, 400, true}}),
		"heads":           {heads.text, heads.args},
		"much metadata":   since(checkpoints - 500),
		"new metadata":    since(checkpoints - 1),
		"blobs":           each(`[{"w":500,"c":"status","low":900,"high":940}]`, blobsLookup),
		"named blob":      each(`[{"w":500,"ts":"t00400","c":"status","v":"1","s":false,"n":0}]`, s.namedBlobLookup(long)),
		"packs":           each(`[{"w":500,"low":400,"high":420}]`, packsLookup),
		"new packs":       {packsFrom, []any{500, checkpoints - 1, 20_000}},
		"channel keys":    {channelsByName, []any{500, "t00400"}},
		"pending writes":  each(checkpoint, pendingLookup),
		"header":          {headerByName, []any{500, "t00400"}},
		"header page":     page(HeaderFilter{}),
		"lineage page":    page(HeaderFilter{Namespace: new("")}),
		"other lineage":   page(HeaderFilter{Namespace: new("tools:7")}),
		"earlier page":    page(HeaderFilter{Namespace: new(""), Before: "t00400"}),
		"backward link":   {s.hasBackwardLink(), []any{500, "t00400"}},
		"placement":       {s.selectPlacement(long), []any{500, "t00400"}},
		"recent":          {s.selectRecent(), []any{500}},
	}
}

// ShortQueries are for the workflow 700, which is short.
func (s *Store) ShortQueries() map[string]HotQuery {
	changes := s.lookupSteps(`[{"w":700,"since":0,"until":999999}]`, s.changeLookups(short)...)[0]
	named := s.lookupSteps(`[{"w":700,"ts":"t00004","c":"status","v":"1","s":false,"n":0}]`, s.namedBlobLookup(short))[0]
	page := s.selectHeaders(headerColumns("$1"), 700, HeaderFilter{Namespace: new("")}).newestFirst(Page{Limit: 20})
	return map[string]HotQuery{
		"short changes":    {changes.text, changes.args},
		"short named blob": {named.text, named.args},
		"short page":       {page.text, page.args},
		"short placement":  {s.selectPlacement(short), []any{700, "t00004"}},
	}
}

// LastWritesQueries are those with which a node takes the workflow 500 over.
func (s *Store) LastWritesQueries() map[string]HotQuery {
	queries := map[string]HotQuery{"recent": {SQL: s.selectRecent()}}
	for i, step := range new(lastWrites).steps(s, 500) {
		queries[fmt.Sprint("last writes ", i)] = HotQuery{step.text, step.args}
	}
	return queries
}

// DistributeAt makes a database as a release did whose last migration had this number.
func DistributeAt(ctx context.Context, address string, version int64) error {
	opened, err := openPostgres(Options{Database: address})
	if err != nil {
		return err
	}
	p, s := opened.(*postgres), &Store{engine: opened, metrics: metrics.New()}
	s.reader, s.writer = p.pools()
	defer s.Close()
	p.hasCitus = true
	skipped := []int64{1}
	for later := range int64(99) {
		skipped = append(skipped, version+1+later)
	}
	versions, _ := database.NewStore(database.DialectPostgres, versionsTable)
	if err = runMigrations(ctx, p.db, p.migrations(), versions, skipped...); err == nil {
		_, err = s.Distribute(ctx, func(Table) {})
	}
	return err
}
