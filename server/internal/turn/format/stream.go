package format

import (
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// Change is one item of a list of changes to a run's drafts.
type Change struct {
	Draft string  `json:"draft"`
	Part  *int    `json:"part,omitempty"`
	Type  string  `json:"type,omitempty"`
	Name  string  `json:"name,omitempty"`
	ID    string  `json:"id,omitempty"`
	Text  *string `json:"text,omitempty"`

	Running *Running `json:"running,omitempty"`
	Drop    bool     `json:"drop,omitempty"`
}

// Running is a tool or a subgraph that is under way.
type Running struct {
	Type string `json:"type"`
	Name string `json:"name"`
	ID   string `json:"id,omitempty"`
	// Steps are the newest calls that it has made, as a subagent does, and Progress is what it last said of itself.
	Steps    JSON `json:"steps,omitempty"`
	Progress JSON `json:"progress,omitempty"`
}

// Stream turns one call of a model into changes to its draft. Its exported fields are all that it must know of the
// events so far, and hold almost none of their text, so that they can go to whichever node gets the next events.
type Stream struct {
	Splitter ThinkSplitter `json:"splitter,omitzero"`
	Parts    int           `json:"parts,omitempty"`
	// Words is the type of the last part, while more words of that type go on with it.
	Words   string `json:"words,omitempty"`
	HasText bool   `json:"has_text,omitempty"`
	// Calls are by their place in the provider's stream.
	Calls map[string]*StreamedCall `json:"calls,omitempty"`
	// Half is the escape of half a character, whose other half is in the next chunk.
	Half string `json:"half,omitempty"`

	key            string
	showsReasoning bool
	additions      []addition
}

// StreamedCall is a tool call whose arguments are arriving.
type StreamedCall struct {
	Part int    `json:"part"`
	ID   string `json:"id,omitempty"`
	Size int    `json:"size,omitempty"`
}

type addition struct {
	change Change
	text   []byte
}

// Begin prepares the stream for a batch of events.
func (s *Stream) Begin(key string, showsReasoning bool) {
	s.key, s.showsReasoning = key, showsReasoning
}

// Changes returns what has been added since it was last called.
func (s *Stream) Changes() []Change {
	changes := make([]Change, len(s.additions))
	for i, added := range s.additions {
		changes[i] = added.change
		changes[i].Text = new(string(added.text))
	}
	s.additions = nil
	return changes
}

var halfCharacter = regexp.MustCompile(`(?i)(?:^|[^\\])(?:\\\\)*(\\ud[89ab][0-9a-f]{2})$`)

// Whole returns the text of a JSON string. Where a chunk ends inside a character, it keeps that for the next.
func (s *Stream) Whole(chunk gjson.Result) string {
	if chunk.Type != gjson.String || s.Half == "" && !strings.Contains(chunk.Raw, `\u`) {
		return chunk.Str
	}
	escaped := s.Half + chunk.Raw[1:len(chunk.Raw)-1]
	s.Half = ""
	if match := halfCharacter.FindStringSubmatch(escaped); match != nil {
		s.Half, escaped = match[1], strings.TrimSuffix(escaped, match[1])
	}
	return strings.ToValidUTF8(rawjson.Unquote(`"`+escaped+`"`), "\uFFFD")
}

// Text adds a token, which may hold reasoning between tags.
func (s *Stream) Text(token string) { s.addAll(s.Splitter.Push(token)) }

// End adds what was undecided.
func (s *Stream) End() { s.addAll(s.Splitter.End("")) }

// Reasoning adds words that the provider sent apart from the text.
func (s *Stream) Reasoning(words string) { s.addWords(ReasoningPart, words) }

// EndPassage says that something other than words came.
func (s *Stream) EndPassage() { s.Words = "" }

func (s *Stream) addAll(parts []Part) {
	for _, part := range parts {
		s.addWords(part.Type, part.Text)
	}
}

func (s *Stream) addWords(kind, words string) {
	if words == "" {
		return
	} else if s.Words == kind {
		s.add(s.Parts-1, words)
		return
	}
	s.Words = ""
	if kind == ReasoningPart && !s.showsReasoning || strings.TrimSpace(words) == "" {
		return
	}
	words = strings.TrimLeft(words, "\n")
	if kind == TextPart && s.HasText {
		words = "\n\n" + words // a draft's content is its text parts joined
	}
	s.add(s.newPart(Change{Type: kind}), words)
	s.Words, s.HasText = kind, s.HasText || kind == TextPart
}

// Arguments goes on with the call at a place, or begins one if it is named. Arguments without a named call before
// them are those of a tool that the provider runs.
func (s *Stream) Arguments(place, name, id, more string) {
	call := s.Calls[place]
	if name != "" && (call == nil || id != "" && id != call.ID) { // some providers give every call the same place
		call = &StreamedCall{Part: s.newPart(Change{Type: CallPart, Name: name, ID: id}), ID: id}
		if s.Calls == nil {
			s.Calls = map[string]*StreamedCall{}
		}
		s.Calls[place], s.Words = call, ""
	}
	if call != nil && more != "" {
		s.add(call.Part, more)
		call.Size += len(more)
	}
}

// AllArguments is Arguments for a provider that repeats all that it has sent of them.
func (s *Stream) AllArguments(place, all string) {
	if call := s.Calls[place]; call != nil && call.Size >= 0 && call.Size < len(all) {
		s.Arguments(place, "", "", all[call.Size:])
	}
}

func (s *Stream) newPart(head Change) int {
	head.Draft, head.Part = s.key, new(s.Parts)
	s.additions = append(s.additions, addition{change: head})
	s.Parts++
	return *head.Part
}

func (s *Stream) add(part int, text string) {
	if len(s.additions) == 0 || *s.additions[len(s.additions)-1].change.Part != part {
		s.additions = append(s.additions, addition{change: Change{Draft: s.key, Part: &part}})
	}
	last := &s.additions[len(s.additions)-1]
	last.text = append(last.text, text...)
}
