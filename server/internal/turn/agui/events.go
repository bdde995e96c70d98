package agui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// object is the members of a JSON object, in which null counts as absent.
type object struct{ rawjson.Object }

func objectOf(raw string) object { return object{rawjson.Members(raw)} }

func (o object) has(name string) bool { return o.Get(name) != rawjson.Null }

func (o object) text(name string) string { return rawjson.Unquote(o.Get(name)) }

func (o object) inner(name string) object { return objectOf(o.Get(name)) }

// set takes a member out if its value is null.
func (o *object) set(name, value string) {
	at := slices.IndexFunc(o.Object, func(member rawjson.Member) bool { return member.Name == name })
	switch {
	case value == rawjson.Null:
		o.Object = o.Without(name)
	case at < 0:
		o.Object = o.With(name, value)
	default:
		o.Object[at].Value = value
	}
}

// newObject takes names and JSON values in turn.
func newObject(members ...string) (made object) {
	for pair := range slices.Chunk(members, 2) {
		made.set(pair[0], pair[1])
	}
	return made
}

// streamKind is what an agent sends piece by piece. It is how the types of those events begin.
type streamKind string

const (
	textStream      streamKind = "TEXT_MESSAGE"
	callStream      streamKind = "TOOL_CALL"
	reasoningStream streamKind = "REASONING_MESSAGE"
)

func (k streamKind) idField() string {
	if k == callStream {
		return "toolCallId"
	}
	return "messageId"
}

// stage is where in its stream an event stands.
type stage int

const (
	opens stage = iota + 1
	goesOn
	closes
	chunk // implies the other three
)

// event is one of the agent's. For those of a stream, the parser has filled in what a chunk leaves out.
type event struct {
	object
	kind   string
	stream streamKind
	stage  stage
	// id is the stream's, and subagent is whose the event is. Both are JSON, since only that keeps any two ids apart.
	id, subagent string
}

type eventType struct {
	// needs are the fields that must be there. After a colon comes each first character that a value may have, unless
	// it must be a string.
	needs  string
	stream streamKind
	stage  stage
	// isAside says that it leaves a stream of chunks open.
	isAside bool
}

var eventTypes = map[string]eventType{
	"RUN_STARTED": {}, "RUN_FINISHED": {}, "RUN_ERROR": {},
	"STEP_STARTED": {}, "STEP_FINISHED": {}, "CUSTOM": {}, "RAW": {isAside: true},
	"SUBAGENT_STARTED": {needs: "subagentRunId name", isAside: true}, "SUBAGENT_FINISHED": {needs: "subagentRunId"}, "SUBAGENT_ERROR": {needs: "subagentRunId"},

	"TEXT_MESSAGE_START":   {needs: "messageId", stream: textStream, stage: opens},
	"TEXT_MESSAGE_CONTENT": {needs: "messageId delta", stream: textStream, stage: goesOn},
	"TEXT_MESSAGE_END":     {needs: "messageId", stream: textStream, stage: closes},
	"TEXT_MESSAGE_CHUNK":   {stream: textStream, stage: chunk},

	"TOOL_CALL_START":  {needs: "toolCallId toolCallName", stream: callStream, stage: opens},
	"TOOL_CALL_ARGS":   {needs: "toolCallId delta", stream: callStream, stage: goesOn},
	"TOOL_CALL_END":    {needs: "toolCallId", stream: callStream, stage: closes},
	"TOOL_CALL_CHUNK":  {stream: callStream, stage: chunk},
	"TOOL_CALL_RESULT": {needs: `messageId toolCallId content:"[`},

	"REASONING_START": {}, "REASONING_END": {},
	"REASONING_MESSAGE_START":   {needs: "messageId", stream: reasoningStream, stage: opens},
	"REASONING_MESSAGE_CONTENT": {needs: "messageId delta", stream: reasoningStream, stage: goesOn},
	"REASONING_MESSAGE_END":     {needs: "messageId", stream: reasoningStream, stage: closes},
	"REASONING_MESSAGE_CHUNK":   {stream: reasoningStream, stage: chunk},
	"REASONING_ENCRYPTED_VALUE": {needs: "subtype entityId encryptedValue", isAside: true},

	// Reasoning before version 1.0, which has no ids.
	"THINKING_START": {}, "THINKING_END": {},
	"THINKING_TEXT_MESSAGE_START":   {stream: reasoningStream, stage: opens},
	"THINKING_TEXT_MESSAGE_CONTENT": {needs: "delta", stream: reasoningStream, stage: goesOn},
	"THINKING_TEXT_MESSAGE_END":     {stream: reasoningStream, stage: closes},

	"STATE_SNAPSHOT": {needs: `snapshot:{["tfn-0123456789`}, "STATE_DELTA": {needs: "delta:["},
	"MESSAGES_SNAPSHOT": {needs: "messages:["},
	"ACTIVITY_SNAPSHOT": {needs: "messageId activityType content:{", isAside: true},
	"ACTIVITY_DELTA":    {needs: "messageId activityType patch:[", isAside: true},
}

// lacking returns the first of some fields that is missing, or has the wrong type.
func (o object) lacking(needs string) string {
	for need := range strings.FieldsSeq(needs) {
		name, starts, _ := strings.Cut(need, ":")
		if !o.Has(name) || !strings.Contains(cmp.Or(starts, `"`), o.Get(name)[:1]) {
			return name
		}
	}
	return ""
}

// maxOpen bounds what a parser remembers, and so the work of each event.
const maxOpen = 1000

// parser checks a run's events, and spells out what chunks imply. Its fields hold no text of the chat, so that they
// can go to whichever node gets the next events.
type parser struct {
	Started bool `json:"started,omitempty"`
	// Over says that the run has finished or failed.
	Over bool         `json:"over,omitempty"`
	Open []openStream `json:"open,omitempty"`
	// Thoughts counts the reasoning messages that came without an id.
	Thoughts int `json:"thoughts,omitempty"`
}

type openStream struct {
	Kind     streamKind `json:"kind"`
	ID       string     `json:"id"`
	Subagent string     `json:"subagent"`
	// InChunks says that its subagent's next event closes it, unless that goes on with it. Each has at most one such.
	InChunks bool `json:"chunks,omitempty"`
}

// read gives what an event stands for to emit, which is nothing for one of an unknown type. The run's id names the
// messages that have none. Its errors are about the stream, and quote none of it.
func (p *parser) read(run, raw string, emit func(event)) error {
	e := event{object: objectOf(raw)}
	e.kind, e.subagent = e.text("type"), e.Get("subagentRunId")
	known, isKnown := eventTypes[e.kind]
	e.stream, e.stage, e.id = known.stream, known.stage, e.Get(known.stream.idField())
	isRuns := strings.HasPrefix(e.kind, "RUN_")
	switch lacking := e.lacking(known.needs); {
	case e.kind == "":
		return fmt.Errorf("an event has no type")
	case !isKnown || p.Over && e.kind != "RUN_STARTED" && e.kind != "RUN_ERROR":
		return nil
	case lacking != "":
		return fmt.Errorf("%s lacks its %s, or has it in the wrong type", e.kind, lacking)
	case !p.Started && e.kind != "RUN_STARTED" && e.kind != "RUN_ERROR":
		return fmt.Errorf("%s came before RUN_STARTED", e.kind)
	case e.stage == chunk:
		return p.readChunk(e, emit)
	case strings.HasPrefix(e.kind, "THINKING_"):
		if e.stage == opens {
			p.Thoughts++
		}
		e.id = rawjson.Quote(fmt.Sprintf("%s-reasoning-%d", run, p.Thoughts))
	}
	if isRuns {
		p.Started, p.Over = true, e.kind != "RUN_STARTED"
	}
	if !known.isAside {
		p.closeChunks(emit, func(subagent string) bool { return subagent == e.subagent || isRuns || e.kind == "MESSAGES_SNAPSHOT" })
	}
	if e.kind == "RUN_STARTED" {
		p.Open = nil
	}
	return p.pass(e, false, emit)
}

func (p *parser) find(e event) int {
	return slices.IndexFunc(p.Open, func(open openStream) bool {
		return open.Kind == e.stream && (open.ID == e.id || rawjson.Unquote(open.ID) == rawjson.Unquote(e.id))
	})
}

// pass keeps track of the open streams.
func (p *parser) pass(e event, inChunks bool, emit func(event)) error {
	switch at := p.find(e); {
	case e.stream == "":
	case e.stage == opens && at >= 0:
		return fmt.Errorf("%s names what has started already", e.kind)
	case e.stage == opens && len(p.Open) == maxOpen:
		return fmt.Errorf("more than %d messages and calls are open at once", maxOpen)
	case e.stage == opens:
		p.Open = append(p.Open, openStream{e.stream, e.id, e.subagent, inChunks})
	case at < 0:
		return fmt.Errorf("%s names what has not started", e.kind)
	case e.stage == closes:
		e.subagent, p.Open = p.Open[at].Subagent, slices.Delete(p.Open, at, at+1)
	default:
		e.subagent = p.Open[at].Subagent
	}
	emit(e)
	return nil
}

func (p *parser) closeChunks(emit func(event), of func(subagent string) bool) {
	p.Open = slices.DeleteFunc(p.Open, func(open openStream) bool {
		isOver := open.InChunks && of(open.Subagent)
		if isOver {
			emit(event{stream: open.Kind, stage: closes, id: open.ID, subagent: open.Subagent})
		}
		return isOver
	})
}

func (p *parser) readChunk(e event, emit func(event)) error {
	if e.id == rawjson.Null {
		// It goes on with its subagent's stream. Without a subagent, it may also mean the only one of its kind.
		bySubagent := map[string]string{}
		for _, open := range p.Open {
			if open.InChunks && open.Kind == e.stream {
				bySubagent[open.Subagent] = open.ID
			}
		}
		if e.id = bySubagent[e.subagent]; len(bySubagent) == 1 && e.subagent == rawjson.Null {
			e.id = slices.Collect(maps.Values(bySubagent))[0]
		}
	}
	if !rawjson.IsString(e.id) {
		return fmt.Errorf("%s lacks its %s, and it is not clear what it goes on with", e.kind, e.stream.idField())
	} else if e.has("delta") && e.lacking("delta") != "" {
		return fmt.Errorf("%s has its delta in the wrong type", e.kind)
	}
	if at := p.find(e); at < 0 || !p.Open[at].InChunks {
		if e.stream == callStream && e.lacking("toolCallName") != "" {
			return fmt.Errorf("the first %s of a call lacks its toolCallName", e.kind)
		}
		p.closeChunks(emit, func(subagent string) bool { return subagent == e.subagent })
		e.stage = opens
		if err := p.pass(e, true, emit); err != nil || !e.has("delta") && !e.has("rawEvent") {
			return err
		}
	} else if !e.has("delta") && !e.has("rawEvent") && !e.has("metadata") {
		return nil
	}
	e.stage = goesOn
	return p.pass(e, true, emit)
}
