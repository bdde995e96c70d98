package transcript

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"math"
	"slices"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// Ending is what an agent did after its last checkpoint.
type Ending struct {
	// ID is the same whenever this ending is told again.
	ID, Time string
	Tasks    []Task
	Resumed  bool
	// Seen are the steps of the top-level graph that have ever run.
	Seen []string
	// Drafts are the answers that were being generated.
	Drafts []format.Draft
	// IsBlind says that nobody was left to tell which tools had begun, beyond those that Drafts show as running.
	IsBlind bool
}

const unsavedText = "The call finished, but its result was not saved."

// unsaved is what an ending's tasks said, and what became of the tools in those that did not finish.
type unsaved struct {
	*work
	messages []*said
	tools    []ToolRun
}

func (w *writer) readEnding(ending Ending) unsaved {
	u := unsaved{work: w.readTasks(ending.Tasks, ending.Resumed)}
	for i := range ending.Tasks {
		task := &ending.Tasks[i]
		if len(task.Path) > 0 && task.Open {
			u.readTools(task)
		}
	}
	u.messages = slices.DeleteFunc(u.standing(), func(message *said) bool { return message.given.Changed })
	for i, message := range u.messages {
		// Of the messages in a subgraph's stored state, all but the last reply have passed its guardrails.
		isEarlier := message.task.name() == "" &&
			slices.ContainsFunc(u.messages[i+1:], func(later *said) bool { return later.task == message.task && later.is(format.Agent) })
		message.isUnchecked = message.isUnchecked || u.isDue(message, isEarlier)
	}
	return u
}

// readTools takes what a tool has returned for its task's own words, though the task has not written it.
func (u *unsaved) readTools(task *Task) {
	for _, tool := range task.Tools {
		u.tools = append(u.tools, tool)
		if tool.Result == nil {
			continue
		}
		result := u.read(*tool.Result)
		if !result.is(format.Tool) {
			continue
		}
		if step := u.graphOf(task, task.depth()).Step(task.name()); !step.KeepsResults && !step.IsTrusted {
			// The step might have changed it. The model gets it, and readers learn that it ran.
			call := format.Call{ID: result.Entry.CallID, Name: tool.Name}
			result.Message = u.made(u.Format.Result(result.ID, call, result.Entry.Status, unsavedText)).Message
		}
		u.apply(task, []*said{result})
	}
}

// isDue reports whether a guardrail has yet to see a message, in its own graph or in one around that.
func (u *unsaved) isDue(message *said, skipsOwnGraph bool) bool {
	if !message.is(format.Agent) && !message.is(format.Tool) {
		return false
	}
	path := message.task.Path
	for depth := range path {
		if depth > 0 {
			outer := u.tasks[pathKey(path[:depth])]
			isTrusted := u.graphOf(message.task, depth).Steps == nil && u.graphOf(message.task, depth-1).Step(nameOf(path[depth-1])).IsTrusted
			if outer != nil && !outer.Open || isTrusted || skipsOwnGraph && depth == len(path)-1 {
				return false
			}
		}
		waiting, next := u.waitAt(message, depth, math.MaxInt)
		switch seen := slices.Concat(u.namesIn(path[:depth]), u.seen); {
		case next != nil && waiting.isDue(next):
		case next != nil:
			continue
		case waiting.graph.Steps != nil && waiting.isDue(after(waiting.graph, nameOf(path[depth]))):
		case waiting.graph.Steps != nil || slices.ContainsFunc(waiting.passed, waiting.isModel):
			continue
		// Nothing tells what would have followed. What ran must be said, unless the graph is known to check results.
		case waiting.isResult && len(u.Graph.Declared) == 0 && !hasGuardrail(waiting.graph, seen):
			continue
		case waiting.hasCalls && depth < len(path)-1 && len(u.Graph.Declared) == 0:
			continue
		}
		return true
	}
	return false
}

// toolOf returns how a call stands, if it has begun. A step of the application's may run a tool without the call's id.
func (u *unsaved) toolOf(call format.Call) (tool ToolRun, hasBegun bool) {
	for _, tool := range slices.Backward(u.tools) {
		if tool.ID == call.ID || tool.ID == "" && tool.Name == call.Name {
			return tool, true
		}
	}
	return tool, false
}

func (w *writer) result(ending Ending, call format.Call, status format.Status, text string) *said {
	digest := sha256.Sum256([]byte(format.Encode([]string{ending.ID, call.ID})))
	return w.made(w.Format.Result(hex.EncodeToString(digest[:16]), call, status, text))
}

// resultInChat returns the entry that the chat has for a call's result, if it is not followed by the same call again.
func (w *writer) resultInChat(call string) (Stored, bool) {
	for _, entry := range slices.Backward(w.chat.Recent) {
		if call != "" && entry.Get("correlation_id").Str == call {
			return entry, true
		} else if slices.ContainsFunc(entry.calls(), func(one format.Call) bool { return one.ID == call }) {
			break
		}
	}
	return Stored{}, false
}

// Pause returns what the chat keeps of a turn that may go on from its last checkpoint: one that waits, has failed or is
// lost. Drafts end with their run, so all that they showed must be in the chat by then. The state stays as it is.
func Pause(chat Chat, ending Ending, options Options) Page {
	w := newWriter(options, chat, ending.Time, ending.Seen)
	u := w.readEnding(ending)
	held := w.page.Record.Held
	w.setHeld(nil)
	spoken := map[string]bool{}
	for _, entry := range chat.Recent {
		spoken[entry.Get("chatfold.draft").Str] = true
	}
	waits := len(held) > 0
	for _, message := range u.messages {
		spoken[message.Entry.Content] = message.is(format.Agent)
		waits = waits || message.isUnchecked
		if message.isHidden {
			w.page.Record.Hidden = append(w.page.Record.Hidden, message.ID)
		} else if !waits && !message.given.Unnamed { // one without an id would show again with its checkpoint
			w.add(message, nil, nil)
		} else if message.is(format.Tool) {
			w.noteOpenCalls(message, nil, true)
		}
	}
	for _, draft := range ending.Drafts {
		if tool := draft.Running; tool != nil && tool.Type == "tool" {
			// The last tool of a step still shows as running while its result is being stored.
			_, hasResult := w.resultInChat(tool.ID)
			if !hasResult && !slices.ContainsFunc(u.messages, func(message *said) bool { return message.is(format.Tool) && message.Entry.CallID == tool.ID }) {
				u.tools = append(u.tools, ToolRun{ID: tool.ID, Name: tool.Name})
			}
		} else if (draft.Text != "" || draft.Reasoning != "") && !spoken[draft.Key] && (!ending.IsBlind || !spoken[draft.Text]) {
			draft.Calls = nil // they will never be made
			message := w.made(w.Format.Stopped(draft))
			message.given.Draft = draft.Key
			w.add(message, nil, nil)
		}
	}
	unknown := u.settleCalls(ending, waits)
	w.release(func(Held) bool { return false })
	isResult := func(entry Stored) bool { return entry.Speaker() == format.Tool }
	w.page.Record.IsAhead = chat.Record.IsAhead || slices.ContainsFunc(w.page.Entries, isResult)
	if unknown != nil {
		w.notice("unknown-"+ending.ID, UnknownOutcome(unknown))
	}
	w.setHeld(held)
	return w.page
}

// settleCalls gives the open calls that threw their entries, and returns the names of those that may have run.
func (u *unsaved) settleCalls(ending Ending, waits bool) (unknown []string) {
	for _, open := range slices.Clone(u.page.Record.Open) {
		call := format.Call{ID: open.ID, Name: open.Name}
		switch tool, hasBegun := u.toolOf(call); {
		case tool.Threw && !waits:
			u.add(u.result(ending, call, format.Failure, format.CutOffText(format.Failure)), nil, nil)
		case tool.Returned && !waits:
			u.add(u.result(ending, call, format.Success, unsavedText), nil, nil)
		case hasBegun || ending.IsBlind:
			at := slices.IndexFunc(u.page.Record.Open, func(one OpenCall) bool { return one.ID == open.ID })
			u.page.Record.Open[max(at, 0)].MayHaveRun = true
			unknown = append(unknown, open.Name)
		}
	}
	// A call that was retried, or is held back, is not among the open ones.
	for _, tool := range u.tools {
		if tool.Threw || tool.Returned {
			continue
		}
		if tool.ID != "" && !slices.ContainsFunc(u.page.Record.Open, func(open OpenCall) bool { return open.ID == tool.ID }) {
			u.page.Record.Open = append(u.page.Record.Open, OpenCall{ID: tool.ID, Name: tool.Name, MayHaveRun: true})
		}
		if !slices.Contains(unknown, tool.Name) {
			unknown = append(unknown, tool.Name)
		}
	}
	return unknown
}

// UnknownOutcome tells readers of tools that were under way when their run ended.
func UnknownOutcome(tools []string) string {
	return "The outcome of " + format.Names(tools) + " is unknown, and trying again may run it again."
}

// Addition is a message for the state: one of the adapter's, by id, or else one that the server made.
type Addition struct {
	ID      string      `json:"id,omitempty"`
	Message format.JSON `json:"message,omitempty"`
}

// Close ends a turn that its graph did not finish, so that the next can begin: what was said stays, and every call gets
// a result right after it, as providers demand. Tail is the state's messages from the last one that is no result.
// It returns what the chat gains, and what the state must.
func Close(chat Chat, ending Ending, tail []Message, options Options) (Page, []Addition) {
	w := newWriter(options, chat, ending.Time, ending.Seen)
	inState := w.readAll(tail)
	u := w.readEnding(ending)
	w.abandon()
	w.page.Record.Next = nil
	messages := slices.DeleteFunc(u.messages, func(message *said) bool { return message.remover != nil && message.isUnchecked })
	for _, draft := range ending.Drafts {
		if draft.Text != "" || draft.Reasoning != "" || draft.Calls != nil {
			message := w.made(w.Format.Stopped(draft))
			message.given.Draft = draft.Key
			messages = append(messages, message)
		}
	}

	conversation := u.paired(ending, inState, messages)
	// The chat may show calls of a subgraph that left no state.
	for _, open := range slices.Clone(w.page.Record.Open) {
		isPaired := func(message *said) bool { return message.Entry != nil && message.Entry.CallID == open.ID }
		if !slices.ContainsFunc(conversation, isPaired) {
			w.add(u.outcome(ending, format.Call{ID: open.ID, Name: open.Name}), nil, nil)
		}
	}
	var additions []Addition
	for _, message := range conversation {
		if slices.Contains(inState, message) {
			continue
		}
		w.add(message, nil, nil)
		// Whether or not it shows, it is no news when the state gets it.
		w.page.Record.Hidden = append(w.page.Record.Hidden, message.ID)
		// Providers refuse a message with nothing in it.
		if isEmpty := message.Entry.Content == "" && message.is(format.Agent); isEmpty && message.isMade || message.remover != nil {
			continue
		} else if message.isMade {
			additions = append(additions, Addition{Message: message.given.Raw})
		} else {
			additions = append(additions, Addition{ID: message.ID})
		}
	}
	w.release(func(Held) bool { return false })
	w.page.Record.Open, w.page.Record.IsAhead = nil, false
	return w.page, additions
}

// paired puts each call's result after the message that made it, and makes those that are missing. A result without
// a call is left out.
func (u *unsaved) paired(ending Ending, inState, messages []*said) (conversation []*said) {
	var spoken []*said
	results, callers, known := map[*said][]*said{}, map[string]*said{}, map[string]bool{}
	for _, message := range slices.Concat(inState, messages) {
		if message.Entry == nil || known[message.ID] {
			continue
		}
		known[message.ID] = true
		if id := message.Entry.CallID; id == "" {
			spoken = append(spoken, message)
		} else if caller := callers[id]; caller != nil {
			results[caller] = append(results[caller], message)
			delete(callers, id)
		}
		for _, call := range message.Entry.Tool.Calls {
			callers[call.ID] = message
		}
	}
	for _, message := range spoken {
		conversation = append(append(conversation, message), results[message]...)
		for _, call := range message.Entry.Tool.Calls {
			if call.ID != "" && !slices.ContainsFunc(results[message], func(result *said) bool { return result.Entry.CallID == call.ID }) {
				conversation = append(conversation, u.outcome(ending, call))
			}
		}
	}
	return conversation
}

// outcome makes the result of a call that has written none.
func (u *unsaved) outcome(ending Ending, call format.Call) *said {
	tool, hasBegun := u.toolOf(call)
	entry, inChat := u.resultInChat(call.ID)
	switch {
	case tool.Threw:
		return u.result(ending, call, format.Failure, format.CutOffText(format.Failure))
	case tool.Returned:
		return u.result(ending, call, format.Success, unsavedText)
	case !hasBegun && inChat: // the model is told what the user was
		text := cmp.Or(entry.Get("tool_info.tool_response").Str, entry.Get("content").Str)
		message := u.made(u.Format.Result(entry.ID(), call, format.Status(entry.Get("status").Str), text))
		message.isHidden = true
		return message
	case slices.ContainsFunc(u.chat.Record.Open, func(open OpenCall) bool { return open.ID == call.ID && open.MayHaveRun }):
		return u.result(ending, call, format.Unknown, format.CutOffText(format.Unknown))
	}
	return u.result(ending, call, format.Cancelled, format.CutOffText(format.Cancelled))
}
