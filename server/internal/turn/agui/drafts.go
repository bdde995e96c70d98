package agui

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// The types of what runs, as drafts spell them.
const (
	tool     = "tool"
	subagent = "subgraph"
)

// progress is what a run's drafts need to know of the events before them.
type progress struct {
	parser
	// Running are the subagents that work, and the calls that have started and have no result.
	Running []format.Running `json:"running,omitempty"`
	// Spoken are the ids of the last few messages with text.
	Spoken []string `json:"spoken,omitempty"`
}

func (p *progress) findRunning(kind, id string) int {
	return slices.IndexFunc(p.Running, func(one format.Running) bool { return one.Type == kind && one.ID == id })
}

// follow returns what an event has ended, if anything.
func (p *progress) follow(e event) (ended format.Running) {
	const mostRunning, mostSpoken = 100, 8
	var begun format.Running
	switch {
	case e.stage == opens && e.stream == textStream:
		p.Spoken = append(p.Spoken[max(0, len(p.Spoken)+1-mostSpoken):], plain(e.id))
	case e.stage == opens && e.stream == callStream:
		begun = format.Running{Type: tool, ID: plain(e.id), Name: plain(e.Get("toolCallName"))}
	case e.kind == "SUBAGENT_STARTED":
		begun = format.Running{Type: subagent, ID: plain(e.subagent), Name: plain(e.Get("name"))}
	case e.kind == "TOOL_CALL_RESULT":
		ended = format.Running{Type: tool, ID: plain(e.Get("toolCallId"))}
	case e.kind == "SUBAGENT_FINISHED" || e.kind == "SUBAGENT_ERROR":
		ended = format.Running{Type: subagent, ID: plain(e.subagent)}
	}
	if begun.Type != "" && p.findRunning(begun.Type, begun.ID) < 0 {
		p.Running = append(p.Running[max(0, len(p.Running)+1-mostRunning):], begun)
	} else if at := p.findRunning(ended.Type, ended.ID); at >= 0 {
		p.Running = slices.Delete(p.Running, at, at+1)
	}
	return ended
}

// drafting is the memo of a run's drafts. The first is a conversation's, which has only the progress.
type drafting struct {
	progress
	IsBegun bool `json:"begun,omitempty"`
	// Saved are the messages that were in the chat when the drafts began. More words of theirs need a key of their own.
	Saved []string `json:"saved,omitempty"`
	// Streams are by their drafts' keys. Keys has the draft of each open stream that readers see.
	Streams map[string]*format.Stream `json:"streams,omitempty"`
	Keys    map[string]string         `json:"keys,omitempty"`
	Run     string                    `json:"run,omitempty"`

	showsReasoning bool
	changes        []format.Change
	// current is the draft whose changes are not among those yet.
	current *format.Stream
}

// Draft implements format.Stateless.
func (Format) Draft(memo format.JSON, events []gjson.Result, showsReasoning bool) (drafted format.Drafted) {
	d := drafting{showsReasoning: showsReasoning}
	_ = json.Unmarshal([]byte(memo), &d) // a wrong memo costs only drafts
	d.Streams, d.Keys = orEmpty(d.Streams), orEmpty(d.Keys)
	if !d.IsBegun {
		d.IsBegun, d.Saved = true, slices.Clone(d.Spoken)
		for _, running := range d.Running {
			d.changes = append(d.changes, format.Change{Draft: runningKey(running), Running: &running})
		}
	}
	for i, raw := range events {
		// Drafts cannot go on without an event that was left out, so it must also settle when it comes to be saved. Its
		// adapter may have measured it in another spelling.
		settles := raw.Type == gjson.Null || len(raw.Raw) > format.MaxDraftedEvent/2
		var err error
		if raw.Type != gjson.Null {
			err = d.read(d.Run, raw.Raw, func(e event) {
				d.add(e)
				settles = settles || endsStep(e)
			})
		}
		if err != nil || settles && (len(d.Open) == 0 || d.Over) {
			drafted.Settled = i + 1
		}
	}
	d.switchTo(nil)
	drafted.Changes, drafted.Memo = d.changes, format.JSON(format.Encode(d))
	return drafted
}

func orEmpty[V any](m map[string]V) map[string]V {
	if m == nil {
		return map[string]V{}
	}
	return m
}

// endsStep is false at the end of a text, since calls may yet join its message.
func endsStep(e event) bool {
	switch e.kind {
	case "TOOL_CALL_RESULT", "MESSAGES_SNAPSHOT", "ACTIVITY_SNAPSHOT", "ACTIVITY_DELTA", "SUBAGENT_FINISHED", "SUBAGENT_ERROR", "RUN_ERROR":
		return true
	}
	return e.stream == callStream && e.stage == closes
}

func runningKey(running format.Running) string { return running.Type + " " + running.ID }

func (d *drafting) switchTo(stream *format.Stream) {
	if d.current != nil && d.current != stream {
		d.changes = append(d.changes, d.current.Changes()...)
	}
	d.current = stream
}

func (d *drafting) addChange(change format.Change) {
	d.switchTo(nil)
	d.changes = append(d.changes, change)
}

func (d *drafting) add(e event) {
	if ended := d.follow(e); ended.Type != "" {
		d.addChange(format.Change{Draft: runningKey(ended), Drop: true})
	}
	if e.stream != "" {
		d.addStreamed(e)
	}
	at := -1
	if e.kind == "SUBAGENT_STARTED" {
		at = d.findRunning(subagent, plain(e.subagent))
	} else if e.stream == callStream && e.stage == closes {
		at = d.findRunning(tool, plain(e.id))
	}
	if at >= 0 {
		d.addChange(format.Change{Draft: runningKey(d.Running[at]), Running: new(d.Running[at])})
	}
}

func (d *drafting) addStreamed(e event) {
	id := plain(e.id)
	place := string(e.stream) + " " + id
	if e.stage == opens {
		d.open(e, place)
	}
	key := d.Keys[place]
	stream := d.Streams[key]
	if stream == nil {
		return
	}
	d.switchTo(stream)
	stream.Begin(key, d.showsReasoning)
	switch {
	case e.stage == closes:
		stream.End()
		delete(d.Keys, place)
		delete(stream.Calls, id)
	case e.stream == callStream && e.stage == opens:
		stream.Arguments(id, cmp.Or(plain(e.Get("toolCallName")), "tool"), id, "")
	case e.stage == opens:
	case e.stream == callStream:
		stream.Arguments(id, "", "", stream.Whole(gjson.Parse(e.Get("delta"))))
	case e.stream == reasoningStream:
		stream.Reasoning(stream.Whole(gjson.Parse(e.Get("delta"))))
	default:
		stream.Text(stream.Whole(gjson.Parse(e.Get("delta"))))
	}
}

// open gives a stream a draft, unless readers are not to see it.
func (d *drafting) open(e event, place string) {
	key, role := plain(e.id), roleOf(e)
	if e.stream == callStream {
		key, role = cmp.Or(plain(e.Get("parentMessageId")), key), "assistant"
	}
	if slices.Contains(d.Saved, key) {
		key += " continued"
	}
	isShown := role == "assistant" || role == "reasoning" && d.showsReasoning
	if key == "" || !isShown || d.Streams[key] == nil && len(d.Streams) >= maxOpen {
		return
	}
	d.Keys[place], d.Streams[key] = key, cmp.Or(d.Streams[key], new(format.Stream))
}

// plain decodes a JSON string for readers.
func plain(text string) string { return strings.ToValidUTF8(rawjson.Unquote(text), "\uFFFD") }
