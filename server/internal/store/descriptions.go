package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/summary"
)

// Description is what an application says about a workflow. A nil field is left as it is, or gets its default.
type Description struct {
	Key, Owner, Title    *string // empty for none
	Goal, Metadata       *string // JSON text
	CreatedAt, UpdatedAt *time.Time
	StatusEvent          *string
	Pinned, Archived     *bool
	// TitleByUser says who gave the Title. Without it, Describe leaves a title that the user gave.
	TitleByUser *bool
	Action      Action // that of the user who describes it
}

// NewWorkflow is what Create takes.
type NewWorkflow struct {
	Description
	UnlessDeleted bool // has Create fail with ErrKeyDeleted; it needs a Key
}

// columns returns the names and values of the columns that a description sets.
func (d Description) columns() (names []string, values []any) {
	set := func(name string, value any) { names, values = append(names, name), append(values, value) }
	orNull := func(text string) any {
		if text == "" {
			return nil
		}
		return text
	}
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
	if d.Title != nil && d.TitleByUser != nil {
		set("title_by_user", *d.TitleByUser && *d.Title != "")
	}
	if d.Pinned != nil {
		set("pinned", *d.Pinned)
	}
	if d.Archived != nil {
		set("archived", *d.Archived)
	}
	if d.Goal != nil {
		set("goal", []byte(*d.Goal))
	}
	if d.Metadata != nil {
		set("metadata", []byte(*d.Metadata))
	}
	if d.StatusEvent != nil {
		set("status_event", *d.StatusEvent)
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
	for {
		if d.Key != nil {
			if id, err = s.IDByKey(ctx, *d.Key); err != nil || id != 0 {
				return id, false, err
			}
		}
		if deleted := false; d.UnlessDeleted {
			if err := s.read(ctx, quickTimeout, into(&deleted), "SELECT "+wasDeleted, keyHash(*d.Key)); err != nil || deleted {
				return 0, false, cmp.Or(err, ErrKeyDeleted)
			}
		}
		if id, err = s.insert(ctx, d); !errors.Is(err, errStale) {
			return id, err == nil, err
		}
	}
}

// insert returns errStale if the key has just been taken, or deleted.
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
	made := recent{Workflow: Workflow{MadeAt: now.UnixMicro()}, version: rand.Int64(), firstBlobID: 1}
	made.summary = storedSummary{MadeSummary: MadeSummary{Summary: summary.Empty, Unforked: true}, rules: s.summaryRules}
	names, values = append(names, "made_at", "version"), append(values, made.MadeAt, made.version)
	steps := []step{newGuard("INSERT INTO chatfold_workflows ("+strings.Join(names, ", ")+") VALUES "+
		placeholders(len(values), len(values))+" ON CONFLICT DO NOTHING RETURNING id, coalesce(owner, '')", values...)}
	steps[0].row = into(&made.ID, &made.Owner)
	if d.Key != nil && *d.Key != "" {
		made.key, steps = strings.Clone(*d.Key), append(steps, claimKey(*d.Key, s.engine.insertedID()))
	}
	if d.UnlessDeleted {
		steps = append(steps, newGuard("SELECT true WHERE "+orAbort("NOT "+wasDeleted), keyHash(*d.Key)))
	}
	if err := s.commitSteps(ctx, 0, append(steps, made.summary.put(s.engine.insertedID()))); err != nil {
		return 0, err
	}
	if s.remember(made); made.key != "" {
		s.noteKey(made.key, made.ID)
	}
	s.feed.Announce(feed.Change{Workflow: made.ID, Kind: feed.Created})
	return made.ID, nil
}

// Describe changes a workflow's description. That is no activity, so it does not move the workflow in a list.
func (s *Store) Describe(ctx context.Context, id int64, d Description) error {
	return s.annotateOnce(ctx, id, d.Action, func(ctx context.Context, t Tx) error {
		tx := t.tx
		if d.Key != nil {
			if err := s.changeKey(ctx, tx, id, *d.Key); err != nil {
				return err
			}
		}
		if byUser := false; d.Title != nil && d.TitleByUser == nil {
			if err := s.query(ctx, tx, into(&byUser), "SELECT title_by_user FROM chatfold_workflows WHERE id = $1", id); err != nil {
				return err
			} else if byUser {
				d.Title = nil
			}
		}
		if d.Title != nil {
			if err := t.hideNewTitle(ctx, *d.Title); err != nil {
				return err
			}
		}
		return s.setColumns(ctx, tx, id, d)
	})
}

// annotate runs a small write that readers notice, though it leaves the chat and its summary as they are.
func (s *Store) annotate(ctx context.Context, id int64, write func(context.Context, *sql.Tx) error) error {
	return s.commitOne(ctx, 0, feed.Change{Workflow: id, Kind: feed.Described}, func(ctx context.Context, tx *sql.Tx) error {
		if err := s.lockExpected(ctx, tx, id, Expected{}); err != nil {
			return err
		}
		// With a new head, a node that missed the hint still finds the change, as of the owner.
		revision, err := s.newHead(ctx, tx, id)
		if err == nil {
			err = write(ctx, tx)
		}
		if err != nil {
			return err
		}
		return s.exec(ctx, tx, "UPDATE chatfold_summaries SET revision = $2 WHERE workflow_id = $1 AND revision + 1 = $2", id, revision)
	})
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
	for {
		some, err := s.readIDs(ctx, "SELECT id FROM chatfold_workflows WHERE owner = $1 LIMIT 10", owner)
		if err != nil {
			return err
		} else if len(some) == 0 {
			return s.FinishDeletes(ctx) // an interrupted call may have left the rows of its last workflows
		}
		slices.Sort(some) // so that two such calls cannot deadlock
		if _, err := s.deleteWhere(ctx, some, len(some), "owner = $2", owner); err != nil {
			return err
		}
	}
}
