// Package transcript decides what an agent's work adds to its chat: which messages become entries, which wait for a
// guardrail, and how a turn that was cut off is closed. It takes values and returns values.
package transcript

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// Record is what a checkpoint leaves unsettled. It is stored beside the checkpoint, so that any node and any process
// can go on from there. Most checkpoints have none.
type Record struct {
	// Held are the entries that wait for a guardrail, and those after them.
	Held []Held `json:"held,omitempty"`
	// Next are the steps that were due, while any entry is held.
	Next []string `json:"next,omitempty"`
	// Open are the calls without a result.
	Open []OpenCall `json:"open,omitempty"`
	// Hidden are the ids of messages that were left out of the chat before they reached the state.
	Hidden []string `json:"hidden,omitempty"`
	// IsAhead says that the chat shows work that the state lacks, until the turn goes on or is closed.
	IsAhead bool `json:"ahead,omitempty"`
	// Unsent are the user's messages that are in the chat, and not yet in the state.
	Unsent []format.JSON `json:"unsent,omitempty"`
}

// IsEmpty reports whether nothing is unsettled.
func (r Record) IsEmpty() bool {
	return len(r.Held)+len(r.Next)+len(r.Open)+len(r.Hidden)+len(r.Unsent) == 0 && !r.IsAhead
}

// Held is an entry on its way into the chat.
type Held struct {
	Entry Stored `json:"entry"`
	// By are the steps at which a search for its guardrails ends: the one that said it, and for a result its model.
	By []string `json:"by,omitempty"`
	// Passed are the steps that have run since.
	Passed []string `json:"passed,omitempty"`
}

// OpenCall lacks the model's arguments, since the application may keep those out of the chat.
type OpenCall struct {
	ID   string   `json:"id"`
	Name string   `json:"name"`
	By   []string `json:"by,omitempty"`
	// MayHaveRun says that its run ended while it was, or may have been, under way.
	MayHaveRun bool     `json:"may_have_run,omitempty"`
	Decision   Decision `json:"decision,omitzero"`
}

// Stored is an entry as JSON text. The application may have given it any fields.
type Stored struct{ format.JSON }

// Get reads a field, by one of our own paths.
func (s Stored) Get(path string) gjson.Result { return gjson.Get(string(s.JSON), path) }

// ID is the entry's message_id.
func (s Stored) ID() string { return s.Get("message_id").Str }

// Speaker is the entry's message_type.
func (s Stored) Speaker() format.Speaker { return format.Speaker(s.Get("message_type").Str) }

func (s Stored) calls() (calls []format.Call) {
	for _, call := range s.Get("tool_info.tool_calls").Array() {
		calls = append(calls, format.Call{ID: call.Get("id").Str, Name: call.Get("name").Str, Args: format.JSON(call.Get("args").Raw)})
	}
	return calls
}

// Chat is as much as is needed of the chat at one checkpoint.
type Chat struct {
	Record Record
	// Recent are its entries from the user's last message on.
	Recent []Stored
	// Find returns the newest entry with an id.
	Find func(id string) (Stored, bool)
}

// OpenCalls returns the calls of the last turn that have no result.
func (c Chat) OpenCalls() []OpenCall {
	open := slices.Clone(c.Record.Open)
	// An entry that a saver wrote itself is in no record.
	answered := map[string]bool{}
	for _, entry := range slices.Backward(c.Recent) {
		answered[entry.Get("correlation_id").Str] = true
		for _, call := range entry.calls() {
			if call.ID != "" && !answered[call.ID] && !slices.ContainsFunc(open, func(o OpenCall) bool { return o.ID == call.ID }) {
				open = append(open, OpenCall{ID: call.ID, Name: call.Name})
			}
		}
	}
	return open
}

// Options are the same for all that one adapter writes.
type Options struct {
	Format    format.Format
	Graph     *format.Graph
	Reasoning bool
	// Mapped is nil unless the application maps entries. It has those that it has been given, by id: as an object,
	// as null to hide one, or as anything else if that failed.
	Mapped map[string]format.JSON
}

// Message is one of the agent's, with what its adapter knows of it.
type Message struct {
	Raw format.JSON `json:"message"`
	// Same stands in for Raw: the id of a message that is earlier in the same request.
	Same string `json:"same"`
	// Changed says that the state held it before, in another form.
	Changed bool `json:"changed"`
	// Unnamed says that the agent gave it no id. The one that it has is the adapter's, and may come again.
	Unnamed bool `json:"unnamed"`
	// Draft is the key of the draft that it began as.
	Draft string `json:"draft"`
}

// Page is what a checkpoint adds to the chat.
type Page struct {
	Entries []Stored
	Files   map[string]format.File
	Record  Record
	// Unmapped are entries that the application has yet to map. If there are any, the rest does not count.
	Unmapped []Unmapped
	// Warnings are for the application's developer.
	Warnings []string
}

// Unmapped is an entry, with its message unless the adapter has sent that.
type Unmapped struct {
	Entry   *format.Entry `json:"entry"`
	Message format.JSON   `json:"message,omitempty"`
}

// What the chat says in a message's place.
const (
	withheldText   = "A message is not shown, because it was never checked."
	unshowableText = "A message could not be shown."
	removedText    = "[removed]"
	gapText        = "Some messages may be missing here: they were summarized before they were saved."
)
