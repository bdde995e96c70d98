package gitlab

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/graph-gophers/graphql-go"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/lists"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/status"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/summary"
)

type workflow struct {
	ID                                graphql.ID
	Goal, Title, Status, StatusName   *string
	CreatedAt, UpdatedAt              graphql.Time
	FirstCheckpoint, LatestCheckpoint *checkpoint
	facts
}

func (q *query) workflows(ctx context.Context, rows []store.Row, selected selection) ([]*workflow, error) {
	page, err := q.chatsOf(ctx, rows, selected)
	if err != nil {
		return nil, err
	}
	nodes := make([]*workflow, len(rows))
	for i := range rows {
		row := &rows[i]
		if nodes[i], err = q.workflow(ctx, row, selected); err != nil {
			return nil, err
		} else if page == nil {
			continue
		}
		// A damaged chat does not hide the others. Alone it is an error, or an agent would start it afresh.
		err := q.addCheckpoints(ctx, nodes[i], page, row, selected)
		if err != nil && (len(rows) == 1 || isRefusal(err) || !q.Lists.IsUnreadable(row.ID, err)) {
			return nil, err
		}
	}
	return nodes, nil
}

// chatsOf returns nil if no checkpoint is selected.
func (q *query) chatsOf(ctx context.Context, rows []store.Row, selected selection) (*chats.Page, error) {
	workflows := make([]store.Workflow, len(rows))
	for i, row := range rows {
		workflows[i] = row.Workflow
	}
	switch {
	case selected[latest+".duoMessages"]:
		return q.Chats.Page(ctx, workflows)
	case selected[latest] || selected[first]:
		return q.Chats.PageWithoutBlobs(ctx, workflows)
	default:
		return nil, nil
	}
}

// workflow makes all of a node but its checkpoints.
func (q *query) workflow(ctx context.Context, row *store.Row, selected selection) (w *workflow, err error) {
	if err := q.hold(len(row.Goal) + len(row.Metadata) + len(row.Title)); err != nil {
		return nil, err
	}
	hasStatus := selected["status"] || selected["statusName"] || selected.ofCheckpoint("workflowStatus")
	if selected["title"] && row.Title == "" || hasStatus && row.StatusEvent == "" {
		if err := q.Lists.Summarize(ctx, row); err != nil {
			if !q.Lists.IsUnreadable(row.ID, err) {
				return nil, err
			}
			row.Summary, row.HasCheckpoints = summary.Empty, true
		}
	}
	w = &workflow{
		ID: graphql.ID(globalIDPrefix + strconv.FormatInt(row.ID, 10)), Goal: text(row.Goal), Title: text(lists.Title(*row)),
		CreatedAt: graphql.Time{Time: row.CreatedAt.Truncate(time.Millisecond)}, UpdatedAt: graphql.Time{Time: row.UpdatedAt.Truncate(time.Millisecond)},
	}
	if name := q.statusOf(*row); name != "" {
		w.StatusName, w.Status = &name, new(strings.ToUpper(name))
	}
	metadata := rawjson.Null
	if q.grant.Service {
		metadata = row.Metadata
	}
	w.facts, err = factsIn(metadata, selected)
	return w, err
}

// statusOf is empty if the token may not know.
func (q *query) statusOf(row store.Row) string {
	switch {
	case row.StatusEvent != "":
		return lists.EventStatus(row, q.viewer)
	case !row.HasCheckpoints:
		return status.Created
	case !q.viewer.Gets(fold.StatusChannel, row.Summary.StatusRule):
		return ""
	default:
		return status.OfChannel(rawjson.Unquote(row.Summary.Status))
	}
}

func isRefusal(err error) bool {
	var refused *refusal.Error
	return errors.As(err, &refused)
}
