package store

import (
	"context"
	"database/sql"
	"strconv"
)

// HeaderFilter picks some of a workflow's checkpoints. The zero value picks all.
type HeaderFilter struct {
	Namespace *string                    // one lineage
	Before    string                     // only those with a lesser thread_ts
	Metadata  func(metadata string) bool // SQL never looks inside users' JSON

	length length // of the workflow, where that matters
}

func (s *Store) withLength(ctx context.Context, workflow int64, filter HeaderFilter) (_ HeaderFilter, err error) {
	if filter.Namespace != nil {
		filter.length, err = s.lengthOf(ctx, workflow)
	}
	return filter, err
}

// PicksLatest reports whether a page is what a saver asks for before each turn.
func (f HeaderFilter) PicksLatest(page Page) bool {
	return f.Namespace != nil && *f.Namespace == "" && f.Before == "" && f.Metadata == nil && page == Page{Limit: 1}
}

// latestHeader answers that, if the context remembers it.
func (s *Store) latestHeader(ctx context.Context, workflow int64, filter HeaderFilter, page Page) (found []Header) {
	if known := s.loadedFor(ctx, workflow); known != nil && filter.PicksLatest(page) {
		found, _ = known.header(known.latest)
	}
	return found
}

// statement is SQL that is put together with its arguments.
type statement struct {
	text string
	args []any
}

// bind adds an argument and returns its placeholder.
func (q *statement) bind(arg any) string {
	q.args = append(q.args, arg)
	return "$" + strconv.Itoa(len(q.args))
}

// selectHeaders selects the checkpoints that pass a filter, its Metadata aside. The workflow is $1.
func (s *Store) selectHeaders(columns string, workflow int64, filter HeaderFilter) *statement {
	q := &statement{text: "SELECT " + columns + " FROM chatfold_checkpoints WHERE "}
	q.text += "workflow_id = " + q.bind(workflow)
	if filter.Namespace != nil {
		q.text += " AND " + s.engine.inNamespace(q.bind(*filter.Namespace)) + s.through("by_namespace", filter.length)
	}
	if filter.Before != "" {
		q.text += " AND thread_ts < " + q.bind(filter.Before)
	}
	return q
}

// newestFirst hides the limit from the planner, or it would sort a whole chat that it takes for short.
func (q *statement) newestFirst(page Page) *statement {
	q.text += " ORDER BY thread_ts DESC LIMIT (SELECT CAST(" + q.bind(page.Limit) + " AS bigint)) OFFSET " + q.bind(page.Offset)
	return q
}

// Headers lists a page of the checkpoints that pass a filter, by falling thread_ts.
func (s *Store) Headers(ctx context.Context, workflow int64, filter HeaderFilter, page Page) (found []Header, err error) {
	if found = s.latestHeader(ctx, workflow, filter, page); found != nil {
		return found, nil
	} else if filter, err = s.withLength(ctx, workflow, filter); err != nil {
		return nil, err
	}
	if filter.Metadata == nil {
		q := s.selectHeaders(headerColumns("$1"), workflow, filter).newestFirst(page)
		err = s.read(ctx, quickTimeout, collectHeaders(ctx, &found), q.text, q.args...)
		return found, err
	}
	var places []Place
	matched := 0
	err = s.matchMetadata(ctx, workflow, filter, func(threadTS string) (more bool) {
		matched++
		if matched > page.Offset && len(places) < page.Limit {
			places = append(places, Place{Workflow: workflow, ThreadTS: threadTS})
		}
		return len(places) < page.Limit
	})
	if err != nil || len(places) == 0 {
		return nil, err
	}
	return s.HeadersAt(ctx, places)
}

// HeadersAt returns the headers of those of some checkpoints that are stored.
func (s *Store) HeadersAt(ctx context.Context, places []Place) (found []Header, err error) {
	err = s.lookUp(ctx, quickTimeout, collectHeaders(ctx, &found), keys(places), headersLookup)
	return found, err
}

// CountHeaders counts the checkpoints that pass a filter.
func (s *Store) CountHeaders(ctx context.Context, workflow int64, filter HeaderFilter) (total int, err error) {
	if filter, err = s.withLength(ctx, workflow, filter); err != nil {
		return 0, err
	}
	if filter.Metadata == nil {
		q := s.selectHeaders("count(*)", workflow, filter)
		err = s.read(ctx, quickTimeout, into(&total), q.text, q.args...)
		return total, err
	}
	err = s.matchMetadata(ctx, workflow, filter, func(string) bool {
		total++
		return true
	})
	return total, err
}

// matchMetadata calls match for each checkpoint that passes a filter, newest first, until it has enough.
// It reads in batches, so that a match near the top does not cost the whole workflow.
func (s *Store) matchMetadata(ctx context.Context, workflow int64, filter HeaderFilter, match func(threadTS string) (more bool)) error {
	const batchSize = 200
	for {
		var candidates []Header // those that match, and the large ones, which have yet to be read
		read := 0
		q := s.selectHeaders("thread_ts, "+ifSmall+"metadata END, "+unloadedSize, workflow, filter).newestFirst(Page{Limit: batchSize})
		err := s.read(ctx, quickTimeout, func(rows scanner) error {
			var h Header
			var metadata sql.RawBytes
			if err := rows.Scan(&h.ThreadTS, &metadata, &h.unloaded); err != nil {
				return unavailable(err)
			} else if err := h.setTexts(metadata, nil); err != nil {
				return err
			}
			filter.Before, read = h.ThreadTS, read+1
			if h.unloaded > 0 || filter.Metadata(h.Metadata) {
				candidates = append(candidates, Header{ThreadTS: h.ThreadTS, unloaded: h.unloaded})
			}
			return nil
		}, q.text, q.args...)
		for i := 0; i < len(candidates) && err == nil; i++ {
			matches := candidates[i].unloaded == 0
			if !matches {
				err = s.WithText(ctx, workflow, candidates[i], func(h Header) error {
					matches = filter.Metadata(h.Metadata)
					return nil
				})
			}
			if matches && !match(candidates[i].ThreadTS) {
				return nil
			}
		}
		if err != nil || read < batchSize {
			return err
		}
	}
}
