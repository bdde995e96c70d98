package gitlab

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/graph-gophers/graphql-go"

	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/lists"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
)

const maxPage = 100

type arguments struct {
	WorkflowID *globalID
	First      *int32
	After      *string
}

// globalID is a workflow's id, which GitLab writes after globalIDPrefix.
type globalID int64

const globalIDPrefix = "gid://gitlab/Ai::DuoWorkflows::Workflow/"

func (globalID) ImplementsGraphQLType(name string) bool { return name == "AiDuoWorkflowsWorkflowID" }

func (g *globalID) UnmarshalGraphQL(input any) error {
	text, _ := input.(string)
	digits, hasPrefix := strings.CutPrefix(text, globalIDPrefix)
	id, err := strconv.ParseInt(digits, 10, 64)
	if !hasPrefix || err != nil {
		return refusal.Invalid("workflowId must be like %s42", globalIDPrefix)
	}
	*g = globalID(id)
	return nil
}

type connection struct {
	Nodes    []*workflow
	Edges    []edge
	PageInfo pageInfo
}

type edge struct {
	Cursor string
	Node   *workflow
}

type pageInfo struct {
	HasNextPage, HasPreviousPage bool
	StartCursor, EndCursor       *string
}

// selection is the fields that a query selects of a workflow, as paths such as "latestCheckpoint.duoMessages".
type selection map[string]bool

func selectionIn(ctx context.Context) selection {
	selected := selection{}
	for _, path := range graphql.SelectedFieldNames(ctx) {
		selected[strings.TrimPrefix(strings.TrimPrefix(path, "nodes."), "edges.node.")] = true
	}
	return selected
}

// ofCheckpoint reports whether a field of either checkpoint is selected.
func (s selection) ofCheckpoint(field string) bool { return s[first+"."+field] || s[latest+"."+field] }

func (q *query) page(ctx context.Context, args arguments, selected selection) (*connection, error) {
	size := lists.PageRows
	if args.First != nil {
		size = min(int(*args.First), maxPage)
	}
	if size < 0 {
		return nil, refusal.Invalid("first must not be negative")
	}
	filter := store.Filter{ID: (*int64)(args.WorkflowID)}
	if args.After != nil && *args.After != "" {
		if filter.Below = lists.ReadCursor(*args.After); filter.Below == nil {
			return nil, refusal.Invalid("after must be the endCursor of an earlier page")
		}
	}
	rows, err := q.readable(ctx, filter, size+1)
	if err != nil {
		return nil, err
	}
	page := &connection{PageInfo: pageInfo{HasNextPage: len(rows) > size, HasPreviousPage: filter.Below != nil}}
	rows = rows[:min(len(rows), size)]
	if page.Nodes, err = q.workflows(ctx, rows, selected); err != nil {
		return nil, err
	}
	for i, row := range rows {
		cursor := lists.Cursor(row.Position())
		page.Edges = append(page.Edges, edge{cursor, page.Nodes[i]})
		page.PageInfo.StartCursor, page.PageInfo.EndCursor = cmp.Or(page.PageInfo.StartCursor, &cursor), &cursor
	}
	return page, nil
}

// readable returns the first of a filter's rows that the token opens.
func (q *query) readable(ctx context.Context, filter store.Filter, limit int) ([]store.Row, error) {
	if q.grant.Service || filter.ID != nil {
		return q.opened(ctx, filter, limit)
	}
	// A token may have an owner and name workflows too, and may name some that it does not open.
	var rows []store.Row
	if q.grant.Owner != "" {
		owned, err := q.opened(ctx, store.Filter{Owner: &q.grant.Owner, Below: filter.Below}, limit)
		if err != nil {
			return nil, err
		}
		rows = owned
	}
	const idsAtOnce = 128
	if filter.Below != nil && filter.Below.Pinned { // the owner's pinned chats come before all others
		filter.Below = nil
	}
	for ids := range slices.Chunk(q.grant.Named(), idsAtOnce) {
		named, err := q.opened(ctx, store.Filter{IDs: ids, Below: filter.Below}, len(ids))
		if err != nil {
			return nil, err
		}
		rows = append(rows, slices.DeleteFunc(named, func(row store.Row) bool { return q.grant.Owns(row.Owner) })...)
		slices.SortFunc(rows, func(a, b store.Row) int {
			if a.Position().Above(b.Position()) {
				return -1
			}
			return 1
		})
		rows = slices.CompactFunc(rows, func(a, b store.Row) bool { return a.ID == b.ID })
		rows = rows[:min(len(rows), limit)]
	}
	return rows, nil
}

func (q *query) opened(ctx context.Context, filter store.Filter, limit int) ([]store.Row, error) {
	rows, err := q.Store.Rows(ctx, filter, store.Page{Limit: limit}, store.Whole)
	return slices.DeleteFunc(rows, func(row store.Row) bool { return !q.opens(row.Workflow) }), err
}

func (q *query) opens(w store.Workflow) bool {
	return q.grant.Opens(auth.Workflow{ID: w.ID, Owner: w.Owner, MadeAt: w.MadeAt})
}
