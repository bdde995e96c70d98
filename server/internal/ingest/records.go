package ingest

import (
	"cmp"
	"slices"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/drafts"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
)

// RecordNames are the fields of a workflow file that POST records takes.
var RecordNames = []string{"past_runs", "latest_run", "feedback", "usage"}

// MaxPastRuns is the limit of one request. They are stored in one transaction, which SQLite's other writes wait for.
const MaxPastRuns = 1000

// Records reads those of RecordNames that a body has.
func (f Fields) Records() (store.Records, error) {
	var r store.Records
	for i, item := range f.list("past_runs", MaxPastRuns) {
		r.PastRuns = append(r.PastRuns, f.item("past_runs", i, item).copiedRun())
	}
	if latest := f.raw("latest_run", "an object", rawjson.IsObject); latest != "" {
		run := Fields{members: f.split("latest_run", latest), path: "latest_run.", fault: f.fault}
		r.LatestRun, r.Drafts = run.copiedRun(), run.raw("drafts", "a list", rawjson.IsList)
		if err := drafts.Check(r.Drafts); r.Drafts != "" && err != nil {
			f.fail(refusal.Invalid("latest_run.drafts are not valid: %v", err))
		}
	}
	for i, item := range f.list("feedback", store.MaxFeedback) {
		r.Feedback = append(r.Feedback, f.item("feedback", i, item).copiedFeedback())
	}
	for i, item := range f.list("usage", store.MaxUsage) {
		r.Usage = append(r.Usage, f.item("usage", i, item).copiedUsage())
	}
	return r, f.Err()
}

func (f Fields) copiedUsage() (copied store.Usage) {
	tokens := func(name string) int64 {
		count := f.Integer(name)
		if count < 0 || count > store.MaxTokens {
			f.invalid(name, "must be from 0 to %d", store.MaxTokens)
		}
		return count
	}
	copied.Call, copied.Model = f.name("call"), f.optionalName("model", MaxName)
	copied.Input, copied.Output = tokens("input_tokens"), tokens("output_tokens")
	f.require("at")
	if at := f.pastTime("at"); at != nil {
		copied.At = *at
	}
	return copied
}

// MaxComment is the most characters of a user's comment on a message.
const MaxComment = 2000

func (f Fields) copiedFeedback() (copied store.Feedback) {
	copied.ThreadTS, copied.MessageID = f.name("thread_ts"), f.name("message_id")
	if copied.Score = f.Integer("score"); copied.Score != 1 && copied.Score != -1 {
		f.invalid("score", "must be 1 or -1")
	}
	const maxBytes = 8 * MaxComment // as JSON, and after redactions, which may lengthen it
	if copied.Comment = cmp.Or(f.raw("comment", "a string", rawjson.IsString), rawjson.Null); len(copied.Comment) > maxBytes {
		f.fail(refusal.TooLarge("%scomment is larger than the limit of %d bytes", f.path, maxBytes))
	}
	f.require("updated_at")
	if at := f.pastTime("updated_at"); at != nil {
		copied.UpdatedAt = at.UnixMilli()
	}
	return copied
}

// copiedRun reads a run of another workflow. One that is running there is lost here, as nobody holds this lease.
func (f Fields) copiedRun() store.Run {
	run := store.Run{ID: f.name("id"), State: store.RunState(f.name("state")), ThreadTS: f.optionalName("thread_ts", MaxName)}
	if run.State.Open() {
		run.State = store.Lost
	} else if !slices.Contains(endStates, run.State) {
		f.invalid("state", "must be the state of a run")
	}
	f.readOutcome(&run)
	return run
}
