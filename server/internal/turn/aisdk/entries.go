package aisdk

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// Entries implements format.Stateless. Each step of an answer is an entry, followed by one for each of its results.
//
// The Native of a user's or an agent's entry is {position, parts}, and in a message's first entry also has its id and
// metadata. Each of those parts is as readers may see it, with its place in the message as "at". What the chat shows
// anyway is left out of it, and "from" says where that is:
//
//	part    the text or the file, in the entry's parts; if the entry has none, the text is its content
//	call    the input, in the entry's calls
//	result  the output, as the tool_response of the entry with this id; with "json", as JSON text
func (Format) Entries(c format.Conversation, from int, showsReasoning bool) (all []format.Message) {
	run := progressIn(c.Memo)
	for position := from; position < len(c.Messages); position++ {
		m := parseMessage(c.Messages[position])
		if role := m.text("role"); role != "user" && role != "assistant" {
			continue
		}
		steps := view{showsReasoning}.stepsOf(m, position)
		for i, s := range steps {
			made := s.entry(m, i == 0)
			if position == run.Position && i == len(steps)-1 && made.Entry.Speaker == format.Agent {
				made.Entry.Status = cmp.Or(run.Status, format.Success)
			}
			all = append(append(all, made), s.results...)
		}
	}
	return all
}

// step gathers the parts that become one entry.
type step struct {
	view
	// first is the place of the step-start that it shows.
	position, first int
	parts           []format.Part
	calls           []format.Call
	sources         []format.Citation
	files           map[string]format.File
	results         []format.Message
	native          []object
}

// shows reports whether the panel would draw a part. Data is for the application's own views.
func (v view) shows(part object) bool {
	kind := part.text("type")
	if kind == "text" || kind == "reasoning" {
		return !v.hides(part) && strings.TrimSpace(part.text("text")) != ""
	}
	return kind != stepStart && !strings.HasPrefix(kind, dataPrefix)
}

// stepsOf joins a step that shows nothing to the one before it, or else to the next.
func (v view) stepsOf(m message, position int) (steps []*step) {
	if !slices.ContainsFunc(m.parts, func(part object) bool { return part.text("type") != stepStart }) {
		return nil
	}
	isShown := false
	for first, end := 0, 0; first < len(m.parts); first = end {
		for end = first + 1; end < len(m.parts) && m.parts[end].text("type") != stepStart; {
			end++
		}
		shows := slices.ContainsFunc(m.parts[first:end], v.shows)
		if steps == nil || shows && isShown {
			steps = append(steps, &step{view: v, position: position, files: map[string]format.File{}})
		}
		s := steps[len(steps)-1]
		if shows {
			s.first, isShown = first, true
		}
		for at := first; at < end; at++ {
			s.add(at, m.parts[at])
		}
	}
	return steps
}

func (s *step) add(at int, part object) {
	if s.hides(part) {
		return
	}
	native, from := s.part(part), object{}.with("part", strconv.Itoa(len(s.parts)))
	switch kind := part.text("type"); {
	case !s.shows(part):
		from = nil
	case kind == "text" || kind == "reasoning":
		s.parts, native = append(s.parts, format.Part{Type: kind, Text: part.text("text")}), native.without("text")
	case kind == "file":
		file, files := format.Attach(part.text("mediaType"), part.text("filename"), part.text("url"))
		if s.parts = append(s.parts, file); file.Attachment != "" {
			native = native.without("url")
		}
		maps.Copy(s.files, files)
	case strings.HasPrefix(kind, "source-"):
		s.sources, from = append(s.sources, format.Citation{URL: part.text("url"), Title: cmp.Or(part.text("title"), part.text("filename"))}), nil
	case isTool(part):
		native, from = s.addCall(at, native)
	default:
		s.parts, from = append(s.parts, format.Part{Type: format.UnknownPart, Name: kind}), nil
	}
	if native = native.with("at", strconv.Itoa(at)).without("from"); from != nil {
		native = native.with("from", from.String())
	}
	s.native = append(s.native, native)
}

// addCall takes the part as readers may see it.
func (s *step) addCall(at int, part object) (native, from object) {
	made := format.Call{ID: part.text("toolCallId"), Name: toolName(part), Args: argumentsOf(part)}
	status, result := resultOf(part)
	if part.isTrue("providerExecuted") {
		s.parts = append(s.parts, format.Part{Type: format.ServerToolPart, Name: made.Name, Args: made.Args, Result: result, Status: status})
		return part, nil
	}
	const mostItems = 100_000 // past this an entry has them as a string
	if part.get("input") == string(made.Args) && strings.Count(string(made.Args), ",") <= mostItems {
		part, from = part.without("input"), from.with("call", strconv.Itoa(len(s.calls)))
	}
	if s.calls = append(s.calls, made); !hasResult(part) {
		return part, from
	}
	entry := format.NewEntry(entryID(s.position, at)+"-result", format.Tool, []format.Part{{Type: format.TextPart, Text: result}}, nil)
	entry.Status, entry.CallID, entry.Tool.Name = status, made.ID, made.Name
	if parseObject(part.get("approval")).isTrue("approved") {
		entry.Own.Decision = format.CallApproved
	}
	if len(made.Args) <= mostItems {
		entry.Tool.Args = made.Args
	}
	s.results = append(s.results, format.Message{ID: entry.ID, Entry: entry})
	if output := part.get("output"); output != "" && status == format.Success {
		part, from = part.without("output"), from.with("result", rawjson.Quote(entry.ID))
		if !rawjson.IsString(output) {
			from = from.with("json", "true")
		}
	}
	return part, from
}

func resultOf(part object) (format.Status, string) {
	switch state := part.text("state"); {
	case !hasResult(part):
		return format.Pending, ""
	case state == outputError:
		return format.CutOffStatus(part.text("errorText")), part.text("errorText")
	case state == outputDenied:
		return format.Rejected, cmp.Or(parseObject(part.get("approval")).text("reason"), "The call was declined.")
	case rawjson.IsString(part.get("output")):
		return format.Success, part.text("output")
	}
	return format.Success, part.get("output")
}

func (s *step) entry(m message, isFirst bool) format.Message {
	s.cite()
	native := object{}.with("position", strconv.Itoa(s.position)).with("parts", listOf(s.native))
	id, speaker, draft := entryID(s.position, s.first), format.Agent, entryID(s.position, s.first)
	if isFirst {
		id, native = entryID(s.position, 0), native.withFrom(m.object, "id").with("metadata", s.metadata(m.get("metadata")))
	}
	if m.text("role") == "user" {
		speaker, draft = format.User, ""
	}
	if speaker == format.User && isFirst {
		id = cmp.Or(m.text("id"), id)
	}
	entry := format.NewEntry(id, speaker, s.parts, s.calls)
	if entry.Own.Draft, entry.Own.Native = draft, format.JSON(native.String()); len(s.parts) > 1 {
		entry.Own.Parts = s.parts
	}
	return format.Message{ID: id, Entry: entry, Files: s.files}
}

// cite gives the sources to the step's last text, as they name no place in it.
func (s *step) cite() {
	if s.sources == nil {
		return
	}
	for i, part := range slices.Backward(s.parts) {
		if part.Type == format.TextPart {
			s.parts[i].Citations = s.sources
			return
		}
	}
	s.parts = append(s.parts, format.Part{Type: format.TextPart, Citations: s.sources})
}
