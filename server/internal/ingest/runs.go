package ingest

import (
	"slices"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/drafts"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
)

// Limits of the routes of runs.
const (
	MaxRunBody    = 4 << 20
	maxRuns       = 1000 // in one request
	maxInterrupts = 1000
	maxErrorSize  = 16 << 10 // bytes; the rest is cut, since a run must be able to end
)

// NewRun reads the body that starts a run.
func (f Fields) NewRun() (store.NewRun, error) {
	run := store.NewRun{ID: f.name("id"), Holder: f.name("holder")}
	if f.members.Has("after") {
		run.After = new(f.optionalName("after", MaxName))
	}
	return run, f.Err()
}

// RunID reads the field "run", which is empty if absent.
func (f Fields) RunID() (string, error) {
	id := f.optionalName("run", MaxName)
	return id, f.Err()
}

var endStates = []store.RunState{store.Finished, store.Waiting, store.Stopped, store.Failed}

// Ending reads the body that ends a run.
func (f Fields) Ending() (store.Run, error) {
	run := store.Run{ID: f.name("run"), State: store.RunState(f.name("state")), ThreadTS: f.optionalName("thread_ts", MaxName)}
	if !slices.Contains(endStates, run.State) {
		f.invalid("state", `must be "finished", "waiting", "stopped" or "failed"`)
	}
	f.readOutcome(&run)
	return run, f.Err()
}

// readOutcome reads a run's error and interrupts.
func (f Fields) readOutcome(run *store.Run) {
	run.Error = ErrorText(f.text("error"))
	interrupts := f.list("interrupts", maxInterrupts)
	for i, value := range interrupts {
		interrupt := f.item("interrupts", i, value)
		id := rawjson.Quote(interrupt.name("id"))
		interrupts[i] = rawjson.Object{}.With("id", id).With("value", interrupt.members.Get("value")).String()
	}
	run.Interrupts = rawjson.List(interrupts)
}

// ErrorText is a run's error as JSON.
func ErrorText(text string) string {
	return rawjson.QuoteOrNull(strings.ToValidUTF8(text[:min(len(text), maxErrorSize)], ""))
}

// Updates are what an adapter sends of a run in the place of changes.
type Updates struct {
	Run, Format, Memo string
	Reasoning         bool
	List              string // JSON
}

// Translated is what an adapter is told of its updates.
type Translated struct {
	Memo string
	// Save asks for the events to be stored.
	Save bool
}

// Drafts reads the changes of many runs. An item that has an adapter's updates in their place goes to translate.
func (f Fields) Drafts(translate func(Updates) (string, Translated, error)) (all []store.DraftChanges, replies []Translated, err error) {
	f.require("runs")
	items := f.list("runs", maxRuns)
	all, replies = make([]store.DraftChanges, len(items)), make([]Translated, len(items))
	for i, value := range items {
		item := f.item("runs", i, value)
		all[i] = item.draftChanges()
		if !item.Has("updates") {
			continue
		}
		updates := Updates{
			Run: all[i].Run, Format: item.text("format"), Memo: item.text("memo"), List: item.members.Get("updates"),
			Reasoning: item.raw("reasoning", "true or false", func(value string) bool { return value == "true" || value == "false" }) == "true",
		}
		if f.Err() == nil {
			all[i].Changes, replies[i], err = translate(updates)
			f.fail(err)
		}
	}
	return all, replies, f.Err()
}

func (f Fields) draftChanges() store.DraftChanges {
	f.require("workflow", "from", "to")
	c := store.DraftChanges{Workflow: f.Integer("workflow"), Run: f.name("run"), From: f.Integer("from"), To: f.Integer("to"), Changes: "[]"}
	if c.From < 0 || c.To < c.From {
		f.invalid("from", "must be from 0 up to the value of to")
	}
	if !f.Has("changes") {
		return c
	}
	c.Changes = f.members.Get("changes")
	if err := drafts.Check(c.Changes); err != nil {
		f.fail(refusal.Invalid("%s%v", f.path, err))
	} else if c.From == c.To && rawjson.Inside(c.Changes) != "" {
		f.invalid("to", "must be greater than from, as there are changes")
	}
	return c
}
