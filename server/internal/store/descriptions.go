package store

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/summary"
)

// ErrKeyTaken means that another workflow has the key.
var ErrKeyTaken = errors.New("key is taken")

// Description is what an application says about a workflow. A nil field is left as it is, or gets its default.
type Description struct {
	Key, Owner, Title    *string // empty for none
	Goal, Metadata       *string // JSON text
	CreatedAt, UpdatedAt *time.Time
}

// NewWorkflow is what Create takes.
type NewWorkflow struct {
	Description
	UnlessDeleted bool // has Create fail with ErrKeyDeleted; it needs a Key
}

// columns returns the names and values of the columns that a description sets.
func (d Description) columns() (names []string, values []any) {
	set := func(name string, value any) { names, values = append(names, name), append(values, value) }
	orNull := func(text string) sql.NullString { return sql.NullString{String: text, Valid: text != ""} }
	if d.Key != nil {
		set("key", orNull(*d.Key))
	}
	if d.Owner != nil {
		set("owner", orNull(*d.Owner))
	}
	if d.Title != nil {
		set("title", orNull(*d.Title))
		set("searchable_title", orNull(summary.Searchable(*d.Title)))
	}
	if d.Goal != nil {
		set("goal", []byte(*d.Goal))
	}
	if d.Metadata != nil {
		set("metadata", []byte(*d.Metadata))
	}
	if d.CreatedAt != nil {
		set("created_at", d.CreatedAt.UnixMicro())
	}
	if d.UpdatedAt != nil {
		set("updated_at", d.UpdatedAt.UnixMicro())
	}
	return names, values
}

// Create makes a workflow. If one has the key already, it returns that one's id and changes nothing.
func (s *Store) Create(ctx context.Context, d NewWorkflow) (id int64, created bool, err error) {
	// Looking first spares the usual case a write. Looking again covers a race for the key.
	for id == 0 && err == nil {
		if d.Key != nil {
			if err := s.read(ctx, quickTimeout, into(&id), idByKey, *d.Key); err != nil || id != 0 {
				return id, false, err
			}
		}
		id, err = s.insert(ctx, d)
	}
	return id, err == nil, err
}

const idByKey = "SELECT id FROM chatfold_workflows WHERE key = $1"

// IDByKey returns 0 if no workflow has the key.
func (s *Store) IDByKey(ctx context.Context, key string) (id int64, err error) {
	err = s.read(ctx, quickTimeout, into(&id), idByKey, key)
	return id, err
}

// insert returns 0 if the key is taken.
func (s *Store) insert(ctx context.Context, d NewWorkflow) (id int64, err error) {
	now := new(time.Now())
	if d.Goal == nil {
		d.Goal = new(rawjson.Null)
	}
	if d.CreatedAt == nil {
		d.CreatedAt = now
	}
	if d.UpdatedAt == nil {
		d.UpdatedAt = now
	}
	names, values := d.columns()
	names, values = append(names, "made_at"), append(values, now.UnixMicro())
	err = s.commit(ctx, 0, func(ctx context.Context, tx *sql.Tx) ([]feed.Change, error) {
		err := s.query(ctx, tx, into(&id), "INSERT INTO chatfold_workflows ("+strings.Join(names, ", ")+") VALUES "+
			placeholders(len(values), len(values))+" ON CONFLICT (key) DO NOTHING RETURNING id", values...)
		if err != nil || id == 0 {
			return nil, err
		}
		if d.UnlessDeleted {
			if err := s.refuseDeleted(ctx, tx, *d.Key); err != nil {
				return nil, err
			}
		}
		return []feed.Change{{Workflow: id, Kind: feed.Created}}, s.putSummary(ctx, tx, id, 0, MadeSummary{Summary: summary.Empty, Unforked: true})
	})
	return id, err
}

// Describe changes a workflow's description. That is no activity, so it does not move the workflow in a list.
func (s *Store) Describe(ctx context.Context, id int64, d Description) error {
	err := s.commitOne(ctx, 0, feed.Change{Workflow: id, Kind: feed.Described}, func(ctx context.Context, tx *sql.Tx) error {
		// With a new head, a node that missed the hint still finds that the owner has changed.
		var revision int64
		err := s.query(ctx, tx, into(&revision), "UPDATE chatfold_workflows SET revision = revision + 1, stamp = $2 WHERE id = $1"+
			s.engine.leased()+" RETURNING revision", id, rand.Int64())
		if err != nil {
			return err
		} else if revision == 0 {
			return ErrNotFound
		}
		if err := s.setColumns(ctx, tx, id, d); err != nil {
			return err
		}
		return s.exec(ctx, tx, keepSummary, id, revision)
	})
	if errors.Is(err, ErrUnavailable) && d.Key != nil {
		// Each database has its own error for a broken constraint, and this asks both the same.
		var holder int64
		if s.read(ctx, quickTimeout, into(&holder), idByKey, *d.Key) == nil && holder != 0 && holder != id {
			return ErrKeyTaken
		}
	}
	return err
}

func (s *Store) setColumns(ctx context.Context, tx *sql.Tx, id int64, d Description) error {
	names, values := d.columns()
	if len(names) == 0 {
		return nil
	}
	for i := range names {
		names[i] += " = $" + strconv.Itoa(i+2)
	}
	return s.exec(ctx, tx, "UPDATE chatfold_workflows SET "+strings.Join(names, ", ")+" WHERE id = $1", append([]any{id}, values...)...)
}

// DeleteOwned removes every workflow of an owner. It commits a few at a time, so that no other write waits for
// long, and what an interrupted call has done stays done.
func (s *Store) DeleteOwned(ctx context.Context, owner string) error {
	const some = "SELECT id FROM chatfold_workflows WHERE owner = $1 LIMIT 10"
	for {
		var left int64
		if err := s.read(ctx, quickTimeout, into(&left), some, owner); err != nil {
			return err
		} else if left == 0 {
			return s.FinishDeletes(ctx) // an interrupted call may have left the rows of its last workflows
		}
		if _, err := s.deleteWhere(ctx, "owner = $1 AND id IN ("+some+")", owner); err != nil {
			return err
		}
	}
}
