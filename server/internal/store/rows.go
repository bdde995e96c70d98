package store

import (
	"context"
	"database/sql"
	"math/bits"
	"strconv"
	"strings"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/search"
	"github.com/chatfold/chatfold/server/internal/summary"
)

// Row is a workflow as a list shows it.
type Row struct {
	Workflow
	Key, Title           string // as they were given; empty for none
	Goal, Metadata       string // JSON text
	CreatedAt, UpdatedAt time.Time
	Run                  string // the latest run's state; empty if there has been none
	StatusEvent          string // the latest; empty likewise
	Pinned, Archived     bool
	TitleByUser          bool
	Shared               bool
	isOnTop              bool // it is pinned, in an owner's list

	// Unless Summarized, Summary and HasCheckpoints are missing or of an earlier head.
	Summary                    summary.Summary
	HasCheckpoints, Summarized bool

	Match string // JSON, which a search adds to the rows that it finds
}

// Position is a place in the order of lists, which is by falling UpdatedAt and then by falling ID. An owner's list has
// the pinned workflows first.
type Position struct {
	UpdatedAt int64 // microseconds since 1970
	ID        int64
	Pinned    bool
}

// Position returns the workflow's place in a list.
func (r Row) Position() Position { return Position{r.UpdatedAt.UnixMicro(), r.ID, r.isOnTop} }

// Above reports whether p comes earlier in a list than other.
func (p Position) Above(other Position) bool {
	if p.Pinned != other.Pinned {
		return p.Pinned
	}
	return p.UpdatedAt > other.UpdatedAt || p.UpdatedAt == other.UpdatedAt && p.ID > other.ID
}

// Filter chooses workflows. Its zero value chooses all.
type Filter struct {
	ID         *int64
	IDs        []int64 // any of these
	Key, Owner *string
	Search     string    // a part of the title
	Below      *Position // only those that come later in a list
	// Unsummarized chooses those without a current summary.
	Unsummarized bool
	// Terms chooses those that may have all of these words.
	Terms    []search.Term
	Archived *bool
}

// ForList is the filter of a list that says nothing of archived chats. An owner's leaves them out, unless it looks for
// certain ones.
func (f Filter) ForList() Filter {
	if f.Owner != nil && f.Key == nil && f.Search == "" {
		f.Archived = new(false)
	}
	return f
}

// Detail is how much of each row is read.
type Detail int

const (
	// Brief has no metadata and no last message, only the start of the goal, and a status only if that is short.
	Brief Detail = iota
	// Whole has all.
	Whole
)

const (
	rowTables = " FROM chatfold_workflows w LEFT JOIN chatfold_summaries s ON s.workflow_id = w.id"
	// The first argument of a query for rows is the rules of this node's summaries.
	isSummarized = "coalesce(s.revision = w.revision AND s.rules = $1 AND NOT s.last_hidden, false)"
	rowColumns   = workflowColumns + `, coalesce(w.key, ''), coalesce(w.title, ''), w.created_at, w.updated_at,
		w.pinned, w.archived, w.title_by_user, w.shared,
		coalesce((SELECT state FROM chatfold_runs WHERE workflow_id = w.id), ''), coalesce(w.status_event, ''),
		` + isSummarized + `, coalesce(s.latest, '') <> '', coalesce(s.first_words, ''), coalesce(s.preview, ''), coalesce(s.status_rule, 0), `
)

var detailColumns = map[Detail]string{
	Brief: "substr(w.goal, 1, 1024), CASE WHEN length(s.status) <= 64 THEN s.status END, NULL, NULL",
	Whole: "w.goal, s.status, s.last_message, w.metadata",
}

// rowQuery is a statement in the making.
type rowQuery struct {
	statement
	conditions  []string
	activity    string // how updated_at is spelled, which picks the index
	pinnedFirst string // the start of the order, where the rows may differ in that
}

func (q *rowQuery) where(condition string) { q.conditions = append(q.conditions, condition) }

func (q *rowQuery) whereClause() string {
	return " WHERE " + strings.Join(append(q.conditions, "true"), " AND ")
}

var likeEscaper = strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`)

func (q *rowQuery) filter(f Filter) {
	q.activity = "w.updated_at"
	if f.ID != nil {
		q.where("w.id = " + q.bind(*f.ID))
	}
	if len(f.IDs) > 0 {
		// Padded to a power of two, so that there are few statements to prepare.
		places := make([]string, 1<<bits.Len(uint(len(f.IDs)-1)))
		for i := range places {
			places[i] = q.bind(f.IDs[i%len(f.IDs)])
		}
		q.where("w.id IN (" + strings.Join(places, ", ") + ")")
	}
	if f.Key != nil {
		q.where("w.id = (SELECT workflow_id FROM chatfold_keys WHERE key = " + q.bind(*f.Key) + ")")
	}
	if f.Owner != nil {
		q.where("w.owner = " + q.bind(*f.Owner))
		q.activity, q.pinnedFirst = "w.updated_at + 0", "w.pinned DESC, "
	}
	if f.Archived != nil {
		q.where("w.archived = " + strconv.FormatBool(*f.Archived))
	}
	if f.Search != "" {
		pattern := "%" + likeEscaper.Replace(summary.Searchable(f.Search)) + "%"
		q.where("coalesce(w.searchable_title, s.searchable_words) LIKE " + q.bind(pattern) + ` ESCAPE '\'`)
	}
	if f.Below != nil {
		time := q.bind(f.Below.UpdatedAt)
		below := q.activity + " <= " + time + " AND (w.updated_at < " + time + " OR w.id < " + q.bind(f.Below.ID) + ")"
		if f.Below.Pinned {
			below = "(NOT w.pinned OR " + below + ")"
		} else if f.Owner != nil {
			below, q.pinnedFirst = "w.pinned = false AND "+below, ""
		}
		q.where(below)
	}
	if f.Unsummarized {
		q.where("NOT " + isSummarized)
	}
}

func (s *Store) rowsQuery(f Filter, page Page, detail Detail) (string, []any) {
	q := rowQuery{statement: statement{args: []any{s.summaryRules}}}
	q.filter(f)
	q.filterByWords(s.engine, f.Terms)
	query := "SELECT " + rowColumns + detailColumns[detail] + rowTables + q.whereClause() +
		" ORDER BY " + q.pinnedFirst + q.activity + " DESC, w.id DESC LIMIT " + q.bind(page.Limit) + " OFFSET " + q.bind(page.Offset)
	return query, q.args
}

// onOneShard looks a filter's key up first, where a query without the id would go to every shard.
func (s *Store) onOneShard(ctx context.Context, f Filter) (Filter, error) {
	if f.Key == nil || f.ID != nil || !s.engine.isSharded() {
		return f, nil
	}
	id, err := s.IDByKey(ctx, *f.Key)
	f.ID, f.Key = &id, nil
	return f, err
}

// Rows lists workflows by newest activity, in one query that reads no blob.
func (s *Store) Rows(ctx context.Context, f Filter, page Page, detail Detail) (found []Row, err error) {
	if f, err = s.onOneShard(ctx, f); err != nil {
		return nil, err
	}
	query, args := s.rowsQuery(f, page, detail)
	err = s.read(ctx, quickTimeout, func(rows scanner) error {
		var r Row
		var created, updated int64
		var status, metadata sql.NullString
		var lastMessage []byte
		err := rows.Scan(append(r.places(), &r.Key, &r.Title, &created, &updated, &r.Pinned, &r.Archived, &r.TitleByUser, &r.Shared, &r.Run, &r.StatusEvent,
			&r.Summarized, &r.HasCheckpoints, &r.Summary.FirstWords, &r.Summary.Preview, &r.Summary.StatusRule, &r.Goal, &status, &lastMessage, &metadata)...)
		r.CreatedAt, r.UpdatedAt = time.UnixMicro(created).UTC(), time.UnixMicro(updated).UTC()
		r.Summary.Status, r.Summary.LastMessage, r.Metadata = status.String, unpackMessage(lastMessage), rawjson.Null
		if metadata.Valid {
			r.Metadata = metadata.String
		}
		r.isOnTop = r.Pinned && f.Owner != nil
		found = append(found, r)
		return unavailable(err)
	}, query, args...)
	return found, err
}

// Row reads one workflow's whole row.
func (s *Store) Row(ctx context.Context, id int64) (Row, error) {
	found, err := s.Rows(ctx, Filter{ID: &id}, Page{Limit: 1}, Whole)
	if err != nil {
		return Row{}, err
	} else if len(found) == 0 {
		return Row{}, ErrNotFound
	}
	return found[0], nil
}

// CountRows counts the workflows of a filter that does not ask for Unsummarized or for words.
func (s *Store) CountRows(ctx context.Context, f Filter) (total int, err error) {
	if f, err = s.onOneShard(ctx, f); err != nil {
		return 0, err
	}
	tables := " FROM chatfold_workflows w"
	if f.Search != "" {
		tables = rowTables
	}
	var q rowQuery
	q.filter(f)
	err = s.read(ctx, quickTimeout, into(&total), "SELECT count(*)"+tables+q.whereClause(), q.args...)
	return total, err
}

// Owners returns the owners of those workflows that exist. A workflow that has none gets the empty text.
func (s *Store) Owners(ctx context.Context, ids []int64) (map[int64]string, error) {
	owners := make(map[int64]string, len(ids))
	var id int64
	var owner string
	scan := into(&id, &owner)
	query := s.ofWorkflows("id, coalesce(owner, '')", ids)
	return owners, s.read(ctx, quickTimeout, func(rows scanner) error {
		err := scan(rows)
		owners[id] = owner
		return err
	}, query.text, query.args...)
}

// Unsummarized looks at up to limit workflows with an id below the given one. It returns those without a current
// summary, and the lowest id that it saw, which is 0 at the end.
func (s *Store) Unsummarized(ctx context.Context, below int64, limit int) (ids []int64, lowest int64, err error) {
	var summarized bool
	scan := into(&lowest, &summarized)
	err = s.read(ctx, quickTimeout, func(rows scanner) error {
		err := scan(rows)
		if !summarized {
			ids = append(ids, lowest)
		}
		return err
	}, "SELECT w.id, "+isSummarized+rowTables+" WHERE w.id < $2 ORDER BY w.id DESC LIMIT $3", s.summaryRules, below, limit)
	return ids, lowest, err
}
