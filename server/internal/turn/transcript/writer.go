package transcript

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// writer makes one page. Entries go to the end of page.Record.Held, and from its front into page.Entries.
type writer struct {
	Options
	chat Chat
	page Page
	time string
	seen []string

	sent map[string]format.JSON // the request's messages so far, by id
	// calls are those that a result may answer, by id, and callers the tasks that made them.
	calls   map[string]format.Call
	callers map[string]*Task
	held    map[string]int // positions in page.Record.Held

	decisions map[string]Decision // by the call's id
}

func newWriter(options Options, chat Chat, time string, seen []string) *writer {
	w := &writer{
		Options: options, chat: chat, time: time, seen: seen,
		sent: map[string]format.JSON{}, calls: map[string]format.Call{}, callers: map[string]*Task{},
		decisions: map[string]Decision{},
	}
	w.page = Page{Files: map[string]format.File{}, Record: chat.Record}
	w.page.Record.Open = chat.OpenCalls()
	w.setHeld(slices.Clone(chat.Record.Held))
	for _, call := range w.page.Record.Open {
		w.calls[call.ID] = format.Call{ID: call.ID, Name: call.Name}
		w.decisions[call.ID] = call.Decision
	}
	for _, entry := range chat.Recent {
		w.noteCalls(entry.calls())
	}
	for _, held := range chat.Record.Held {
		w.noteCalls(held.Entry.calls())
	}
	return w
}

func (w *writer) noteCalls(calls []format.Call) {
	for _, call := range calls {
		w.calls[call.ID] = call
	}
}

func (w *writer) setHeld(held []Held) {
	w.page.Record.Held, w.held = held, map[string]int{}
	for i, one := range held {
		w.held[one.Entry.ID()] = i
	}
}

func (w *writer) warn(problem string) {
	if !slices.Contains(w.page.Warnings, problem) {
		w.page.Warnings = append(w.page.Warnings, problem)
	}
}

func (w *writer) readAll(messages []Message) (all []*said) {
	for _, message := range messages {
		all = append(all, w.read(message))
	}
	return all
}

func (w *writer) read(given Message) *said {
	given.Raw = cmp.Or(given.Raw, w.sent[given.Same])
	isStep := func(name string) bool { return w.Graph.Steps[name] != nil || slices.Contains(w.seen, name) }
	message := w.Format.Message(string(given.Raw), format.Reading{Reasoning: w.Reasoning, IsStep: isStep})
	if message.Unreadable && message.ID != "" {
		message.Entry = format.NewNotice(message.ID, unshowableText)
	}
	w.sent[message.ID] = given.Raw
	return &said{Message: message, given: given}
}

func (w *writer) made(raw string) *said {
	message := w.read(Message{Raw: format.JSON(raw)})
	message.isMade = true
	return message
}

// waitOf is for a message that some steps wrote, in the graph at a depth of its task's path.
func (w *writer) waitOf(graph *format.Graph, message *said, by []string, depth int) wait {
	waiting := wait{graph: graph, isResult: message.is(format.Tool), hasCalls: len(message.Entry.Tool.Calls) > 0, by: by}
	if !waiting.isResult {
		return waiting
	}
	open := slices.IndexFunc(w.page.Record.Open, func(call OpenCall) bool { return call.ID == message.Entry.CallID })
	if caller := w.callers[message.Entry.CallID]; caller != nil && depth <= caller.depth() && nameOf(caller.Path[depth]) != "" {
		waiting.by = []string{nameOf(caller.Path[depth])}
	} else if open >= 0 && depth == 0 && w.page.Record.Open[open].By != nil {
		waiting.by = w.page.Record.Open[open].By
	} else {
		waiting.by = slices.Concat(by, callersOf(graph, by))
	}
	return waiting
}

// add makes a message's entry, if the chat lacks it or shows another.
func (w *writer) add(message *said, by, passed []string) {
	if message.Entry == nil || message.isHidden || slices.Contains(w.chat.Record.Hidden, message.ID) {
		return
	}
	var old Stored
	at, isHeld := w.held[message.ID]
	inChat := false
	if isHeld = isHeld && !message.given.Unnamed; isHeld {
		old = w.page.Record.Held[at].Entry
		inChat = old.Get("chatfold.edit").Bool()
	} else if !message.given.Unnamed {
		old, inChat = w.chat.Find(message.ID)
	}
	w.noteOpenCalls(message, by, isHeld || inChat || message.given.Changed)
	// What was left out stays out.
	if !isHeld && (message.given.Changed && !inChat || inChat && (old.Speaker() == format.Notice || message.isUnchecked)) {
		return
	}
	entry, shows := w.entryOf(message, old)
	if !shows && inChat {
		entry, shows = stored(&format.Entry{ID: message.ID, Speaker: old.Speaker(), Content: removedText, Status: format.Success}, old.Get("timestamp").Str), true
	}
	if inChat && !isHeld && looksTheSame(entry, old) {
		return
	} else if inChat {
		entry = withOwn(entry, "edit", "true")
	}
	if draft := cmp.Or(message.given.Draft, old.Get("chatfold.draft").Str); shows && draft != "" {
		entry = withOwn(entry, "draft", rawjson.Quote(draft))
	}
	if decision := cmp.Or(w.decisions[message.Entry.CallID].Kind, old.Get("chatfold.decision").Str); shows && decision != "" {
		entry = withOwn(entry, "decision", rawjson.Quote(decision))
	}
	switch held := w.page.Record.Held; {
	case isHeld && shows:
		held[at].Entry = entry
	case isHeld:
		w.setHeld(slices.Delete(held, at, at+1))
	case shows:
		w.held[message.ID], w.page.Record.Held = len(held), append(held, Held{entry, by, passed})
	}
}

func (w *writer) noteOpenCalls(message *said, by []string, isOld bool) {
	open := &w.page.Record.Open
	if message.is(format.User) && !isOld {
		*open = nil
	}
	*open = slices.DeleteFunc(*open, func(call OpenCall) bool { return call.ID == message.Entry.CallID })
	for _, call := range message.Entry.Tool.Calls {
		if message.isUnchecked {
			call.Args = ""
		}
		if w.calls[call.ID] = call; call.ID != "" && !isOld {
			*open = append(*open, OpenCall{ID: call.ID, Name: call.Name, By: by})
			delete(w.decisions, call.ID) // some providers use an id again
		}
	}
}

// entryOf returns a message's entry as the application wants it, and false if that is not at all.
func (w *writer) entryOf(message *said, old Stored) (entry Stored, shows bool) {
	time := cmp.Or(old.Get("timestamp").Str, w.time)
	if message.isUnchecked {
		return stored(format.NewNotice(message.ID, withheldText), time), true
	}
	made := *message.Entry
	made.Timestamp = time
	if made.Speaker == format.Tool {
		call := w.calls[made.CallID]
		if made.CallID == "" {
			call = format.Call{}
		}
		made.Tool.Name = cmp.Or(made.Tool.Name, old.Get("tool_info.name").Str, call.Name)
		made.Tool.Args = cmp.Or(format.JSON(old.Get("tool_info.args").Raw), w.decisions[made.CallID].Args, call.Args)
		if made.Status == format.Failure && (message.isDecision || format.Status(old.Get("status").Str) == format.Rejected) {
			made.Status = format.Rejected
		}
	}
	entry, shows = stored(&made, time), true
	if w.Mapped != nil && made.Speaker != format.Notice {
		entry, shows = w.mapped(message, &made, entry)
	}
	for _, part := range entry.Get("chatfold.parts").Array() {
		if file, named := message.Files[part.Get("attachment").Str]; named {
			w.page.Files[part.Get("attachment").Str] = file
		}
	}
	return entry, shows
}

func (w *writer) mapped(message *said, made *format.Entry, original Stored) (entry Stored, shows bool) {
	given, isMapped := w.Mapped[message.ID]
	entry = Stored{given}
	switch {
	case !isMapped && message.isMade:
		w.page.Unmapped = append(w.page.Unmapped, Unmapped{made, message.given.Raw})
		return Stored{}, false
	case !isMapped:
		w.page.Unmapped = append(w.page.Unmapped, Unmapped{Entry: made})
		return Stored{}, false
	case given == rawjson.Null:
		return Stored{}, false
	case entry.Get("content").Type != gjson.String:
		w.warn("mapEntry threw, or gave no entry with content")
		return stored(format.NewNotice(message.ID, unshowableText), made.Timestamp), true
	}
	members := rawjson.Members(string(given)).Without("message_id")
	// The panel draws parts in place of the text, so parts that were left behind would undo a change to the text.
	if !haveSame(entry, original, "content", "tool_info.tool_response") && haveSame(entry, original, "chatfold") {
		members = members.Without("chatfold")
	}
	members = append(rawjson.Object{}.With("message_id", rawjson.Quote(message.ID)), members...)
	return Stored{format.JSON(members.String())}, true
}

func (w *writer) notice(id, text string) {
	if _, inChat := w.chat.Find(id); !inChat {
		w.page.Entries = append(w.page.Entries, stored(format.NewNotice(id, text), w.time))
	}
}

// release moves the held entries into the chat, as far as the first that has to wait.
func (w *writer) release(waits func(Held) bool) {
	held := w.page.Record.Held
	for len(held) > 0 && (!canBeRewritten(held[0].Entry) || !waits(held[0])) {
		w.page.Entries, held = append(w.page.Entries, held[0].Entry), held[1:]
	}
	w.setHeld(held)
}

func canBeRewritten(entry Stored) bool {
	return entry.Speaker() == format.Agent || entry.Speaker() == format.Tool
}

// abandon releases all that is held, since the steps that it waits for will never run.
func (w *writer) abandon() {
	for _, held := range w.page.Record.Held {
		if canBeRewritten(held.Entry) && waitOf(w.Graph, held).isUnchecked(w.chat.Record.Next, w.seen) {
			held.Entry = w.withhold(held.Entry)
		}
		if held.Entry.JSON != "" {
			w.page.Entries = append(w.page.Entries, held.Entry)
		}
	}
	w.setHeld(nil)
}

// withhold returns what takes the place of an entry that must not show, which for an edit is nothing.
func (w *writer) withhold(entry Stored) Stored {
	for _, call := range entry.calls() {
		w.calls[call.ID] = format.Call{ID: call.ID, Name: call.Name}
	}
	if entry.Get("chatfold.edit").Bool() {
		return Stored{}
	}
	return stored(format.NewNotice(entry.ID(), withheldText), entry.Get("timestamp").Str)
}

func stored(entry *format.Entry, time string) Stored {
	entry.Timestamp = time
	return Stored{format.JSON(format.Encode(entry))}
}

func withOwn(entry Stored, name, value string) Stored {
	members := rawjson.Members(string(entry.JSON))
	var own rawjson.Object
	if rawjson.IsObject(members.Get("chatfold")) {
		own = rawjson.Members(members.Get("chatfold")).Without(name)
	}
	return Stored{format.JSON(members.Without("chatfold").With("chatfold", own.With(name, value).String()).String())}
}

func looksTheSame(a, b Stored) bool {
	return haveSame(a, b, "content", "status", "tool_info", "chatfold.parts")
}

func haveSame(a, b Stored, paths ...string) bool {
	return !slices.ContainsFunc(paths, func(path string) bool {
		return rawjson.Canonical(cmp.Or(a.Get(path).Raw, rawjson.Null)) != rawjson.Canonical(cmp.Or(b.Get(path).Raw, rawjson.Null))
	})
}
