package store

// HotQuery is a statement of the busy paths, with arguments for the workflow 500, which none of them changes.
type HotQuery struct {
	SQL  string
	Args []any
}

func (s *Store) HotQueries() map[string]HotQuery {
	each := func(l lookup, keys string) HotQuery { return HotQuery{s.engine.forEach(l), []any{keys}} }
	const checkpoint = `[{"w":500,"ts":"t0400"}]`
	return map[string]HotQuery{
		"workflow":       {workflowByID, []any{500}},
		"workflow key":   {workflowByKey, []any{"key500"}},
		"workflow page":  {workflowPage, []any{20, 0}},
		"heads":          each(headsLookup, `[{"w":500},{"w":501}]`),
		"all metadata":   {s.changesQuery(), []any{`[{"w":500,"since":0}]`}},
		"new metadata":   {s.changesQuery(), []any{`[{"w":500,"since":499}]`}},
		"blobs":          each(blobsLookup, `[{"w":500,"c":"status","low":900,"high":940}]`),
		"saved history":  each(savedLookup, `[{"w":500}]`),
		"channel keys":   each(channelKeysLookup, checkpoint),
		"pending writes": each(pendingLookup, checkpoint),
		"header":         {headerByName, []any{500, "t0400"}},
		"header page":    {headerPage, []any{500, "", true, 20, 0}},
		"header write":   {upsertHeader, []any{450, "t0501", "t0500", 501, 1, 0, false, "", []byte("null"), []byte("{}"), []byte("{}")}},
	}
}
