package format

import "github.com/tidwall/gjson"

// Stateless translates a protocol whose agents keep nothing: they take the conversation so far, and stream events.
// The server stands where the protocol's own client stood. No method changes the Conversation that it is given.
//
// Events are valid JSON of any shape. An event that a format does not know is passed over.
type Stateless interface {
	// UserMessage makes what the user sent into a message.
	UserMessage(id, text string, files []Upload) string
	// Resent is a user's message once more and, unless text is nil, with other words beside its files. It takes the
	// new id if the protocol's client would give it one.
	Resent(original, id string, text *string) string
	// Check says what is wrong with a message that is to be imported, without quoting it.
	Check(message string) error
	// Entries reads the messages from a position on, into whole entries without a time, and their files. An entry keeps
	// its id while its message changes. Its Own.Draft is the key that Draft has for it, if any. Own.Edit
	// says that the chat may have it from an earlier time, although the conversation had lost it since.
	Entries(c Conversation, from int, showsReasoning bool) []Message

	// Answer checks a browser's answer to an interrupt, and applies or notes it. Its error is for the user.
	Answer(c Conversation, interrupt Interrupt, answer gjson.Result) (Conversation, error)
	// Begin gives what the protocol's client would post, and the conversation with the memo of a new run.
	Begin(c Conversation, turn Turn) (input JSON, begun Conversation)
	// Draft turns a run's next events into changes to its drafts. Its first memo is the conversation's, and the drafts
	// then begin anew. It never fails, and gets null in place of an event that is too large.
	Draft(memo JSON, events []gjson.Result, showsReasoning bool) Drafted
	// Apply adds a run's next events to the conversation, up to the first that fails the run. If the stream has ended
	// after them, the outcome must say how.
	Apply(c Conversation, events []gjson.Result, hasEnded bool) (Conversation, Outcome)
	// Usage reads the tokens that a run's next events report. The conversation has them applied.
	Usage(after Conversation, events []gjson.Result) Reported
	// Recover adds what a run's drafts show, when its events are gone.
	Recover(c Conversation, drafts []Draft) Conversation
	// Close gives each call that has no result an error with CutOffText(status), which is Cancelled, Failure or Unknown.
	// It also comes before a user's message, and leaves a turn that is complete as it is.
	Close(c Conversation, status Status) Conversation
}

// Conversation is what the protocol's client would hold. Readers get none of it.
type Conversation struct {
	Messages []string
	// State is what agent and client share besides messages, if anything.
	State JSON
	// Memo is the format's own: how the last run stands. It goes with each request for drafts, so it is small.
	Memo JSON
}

// Reason is why an agent is called.
type Reason int

// With Regenerated, the answers to the user's last message have been taken out.
const (
	Sent Reason = iota
	Edited
	Regenerated
	Answered
)

// Turn is what an agent's input depends on besides the conversation.
type Turn struct {
	Thread, Run string
	Reason      Reason
	// Target is the message that the user chose to edit or regenerate, as it was. A retry of a run has none.
	Target string
	// Body is an object of the browser's, or empty. It must not replace anything else in the input.
	Body JSON
}

// MaxDraftedEvent is the size past which adapters leave an event out of drafts, as it would hold up other runs'.
const MaxDraftedEvent = 256 << 10

// Drafted is what some events do to a run's drafts.
type Drafted struct {
	Changes []Change
	Memo    JSON
	// Settled counts the events that should be saved now: up to the last one that ends a step or fails the run. The
	// drafts so far then go, so none may be in the middle of its text there.
	Settled int
}

// Verdict is how a run's events end it. The values are the states of a run.
type Verdict string

// The verdicts.
const (
	GoesOn   Verdict = ""
	Finishes Verdict = "finished"
	Waits    Verdict = "waiting"
	Stops    Verdict = "stopped"
	Fails    Verdict = "failed"
)

// Outcome is how a run stands after some events.
type Outcome struct {
	Verdict Verdict
	// Error names the cause of a failure, for readers.
	Error string
	// Exception stands in its place where the agent has reported a failure in words that may not be for readers.
	Exception string
	// Interrupts are what it waits for, as readers get them.
	Interrupts []Interrupt
}

// CutOffText is what a call gets for a result when it gave none.
func CutOffText(status Status) string { return cutOffTexts[status] }

// CutOffStatus is the status of a result with this error: Failure, unless it is a CutOffText.
func CutOffStatus(text string) Status {
	for _, status := range []Status{Cancelled, Unknown} {
		if text == cutOffTexts[status] {
			return status
		}
	}
	return Failure
}

var cutOffTexts = map[Status]string{
	Cancelled: "The call was cancelled, and gave no result.",
	Failure:   "The call failed, and gave no result.",
	Unknown:   "The call was cut off. It may or may not have taken effect.",
}
