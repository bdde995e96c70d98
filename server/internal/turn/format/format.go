// Package format is the words that a turn and an agent's framework have in common: entries, messages, drafts
// and graphs. Each framework has a package that translates its own into these. Nothing here does I/O.
package format

import "github.com/tidwall/gjson"

// Format translates one framework. Messages, events and answers are JSON text in the framework's own shape, and may
// be of any shape at all: what a Format cannot read it passes over, and it never fails a write.
type Format interface {
	// Message reads one message.
	Message(raw string, reading Reading) Message
	// UserMessage makes what the user sent into a message.
	UserMessage(id, text string, files []Upload) string
	// Resent is a user's message under a new id and, unless text is nil, with other words beside its files.
	Resent(original, id string, text *string) string
	// Result makes the answer to a call that gave none of its own.
	Result(id string, call Call, status Status, text string) string
	// Stopped makes a message of what a model had said when it was cut off.
	Stopped(draft Draft) string
	// Stream adds one event of a model's to its draft.
	Stream(stream *Stream, event gjson.Result)
	// Model is the name of the model that a call's usage reports.
	Model(reported string) string

	// Graph reads an adapter's description of its graph, which is empty if it has none. The application has
	// declared of some steps, by name, whether they rewrite messages.
	Graph(description string, declared map[string]bool) *Graph
	// Interrupts gives what a run waits for as readers get it. A graph that raised none has paused before some steps.
	Interrupts(raised []Interrupt, pausedBefore []string) []Interrupt
	// Resume checks a browser's answer to one of those, and gives the value to go on with. Its error is for the user.
	Resume(interrupt Interrupt, answer gjson.Result) (string, error)
	// State reads the header of a checkpoint. It is not ok if another kind of writer made that.
	State(header string) (state State, ok bool)
}

// Reading is what a message's entry depends on besides the message.
type Reading struct {
	Reasoning bool
	// IsStep reports whether the graph has a step of this name.
	IsStep func(name string) bool
}

// Message is one item of an agent's conversation.
type Message struct {
	ID string
	// Entry is nil for what only the model is meant to read. It has no time, and a result's lacks its call.
	Entry *Entry
	// Files are the bytes that the entry names, by id.
	Files map[string]File
	// Unreadable says that the item is no message of this format.
	Unreadable bool
	// IsSummary says that the framework wrote it in place of older messages.
	IsSummary bool
	// Removes says that it is an order to take out the message with its id, and RemovesAll every one before it.
	Removes, RemovesAll bool
}

// Upload is a file that a user has attached. Its type has been checked against its bytes.
type Upload struct {
	Name string
	File
	IsImage, IsText bool
}

// Breakpoint is the id of the interrupt that stands for a pause between two steps.
const Breakpoint = "breakpoint"

// Interrupt is a question or an approval that a run waits on.
type Interrupt struct {
	ID    string `json:"id"`
	Value JSON   `json:"value"`
	// Schema describes the answers that the framework takes, where it says so. Readers do not get it.
	Schema JSON `json:"response_schema,omitempty"`
}

// State is what a checkpoint's header tells.
type State struct {
	// HasNextStep may be false although a step follows, but is never true in error.
	HasNextStep bool
	// ReaderChannels is a list of names, or empty.
	ReaderChannels JSON
}
