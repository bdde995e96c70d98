package ingest

import (
	"cmp"
	"strings"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/status"
	"github.com/chatfold/chatfold/server/internal/store"
)

const (
	// MaxTitle is the most characters of a title, and of a search for one.
	MaxTitle        = 1000
	maxMetadataSize = 64 << 10
)

// Description reads the body that creates or changes a workflow. A field that is null is cleared.
func (f Fields) Description() (store.Description, error) {
	d := store.Description{
		Key: f.clearableName("key"), Owner: f.clearableName("owner"),
		CreatedAt: f.pastTime("created_at"), UpdatedAt: f.pastTime("updated_at"),
		Pinned: f.clearableFlag("pinned"), Archived: f.clearableFlag("archived"), TitleByUser: f.clearableFlag("title_by_user"),
	}
	if f.members.Has("title") {
		d.Title = new(strings.TrimSpace(f.optionalName("title", MaxTitle)))
		if !f.Has("title") {
			d.TitleByUser = new(false) // null is no generated title, so it clears the user's too
		}
	}
	if f.members.Has("goal") {
		d.Goal = new(cmp.Or(f.raw("goal", "a string", rawjson.IsString), rawjson.Null))
		if len(rawjson.Unquote(*d.Goal)) > maxGoalLength {
			f.fail(refusal.TooLarge("goal is larger than the limit of %d bytes", maxGoalLength))
		}
	}
	if f.members.Has("metadata") {
		d.Metadata = new(cmp.Or(f.raw("metadata", "an object", rawjson.IsObject), rawjson.Null))
		if len(*d.Metadata) > maxMetadataSize {
			f.fail(refusal.TooLarge("metadata is larger than the limit of %d bytes", maxMetadataSize))
		}
	}
	if f.Has("status_event") {
		if d.StatusEvent = new(f.text("status_event")); status.After(*d.StatusEvent) == "" {
			f.invalid("status_event", "must be one of %s", strings.Join(status.Events(), ", "))
		}
	}
	return d, f.Err()
}

// NewWorkflow reads the body that creates a workflow.
func (f Fields) NewWorkflow() (store.NewWorkflow, error) {
	unlessDeleted := f.flag("unless_deleted")
	if unlessDeleted {
		f.require("key")
	}
	description, err := f.Description()
	return store.NewWorkflow{Description: description, UnlessDeleted: unlessDeleted}, err
}

// Owner reads the owner that a body must name.
func (f Fields) Owner() (string, error) {
	owner := f.name("owner")
	return owner, f.Err()
}

// clearableName returns nil for an absent field, and the empty text for null.
func (f Fields) clearableName(name string) *string {
	if f.Has(name) {
		return new(f.name(name))
	} else if f.members.Has(name) {
		return new("")
	}
	return nil
}

func (f Fields) flag(name string) bool {
	return f.raw(name, "true or false", func(value string) bool { return value == "true" || value == "false" }) == "true"
}

// clearableFlag returns nil for an absent field, and false for null.
func (f Fields) clearableFlag(name string) *bool {
	if !f.members.Has(name) {
		return nil
	}
	return new(f.flag(name))
}

// pastTime refuses the future, where a workflow would stay above every newer one.
func (f Fields) pastTime(name string) *time.Time {
	if !f.Has(name) {
		return nil
	}
	const clocksDiffer = 24 * time.Hour
	given, err := time.Parse(time.RFC3339, f.text(name))
	if err != nil || given.Unix() < 0 || time.Until(given) > clocksDiffer {
		f.invalid(name, "must be a time since 1970 that has passed, such as 2026-01-31T12:00:00Z")
	}
	return &given
}
