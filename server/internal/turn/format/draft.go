package format

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// Draft is what a model had said at some time, or else something that was running.
type Draft struct {
	Key             string
	Text, Reasoning string
	Calls           []Call // each with as much of its arguments as had come
	Running         *Running
	Native          string
	// Parts are the texts of all its parts by number, if it begins with a native one.
	Parts map[int]string
}

// Drafts joins a list of changes, in which no draft is dropped.
func Drafts(changes []Change) []Draft {
	type part struct {
		Change
		text strings.Builder
	}
	type place struct {
		draft string
		part  int
	}
	var drafts []Draft
	var parts []*part
	byPlace, byKey := map[place]*part{}, map[string]int{}
	for _, change := range changes {
		if _, known := byKey[change.Draft]; !known {
			byKey[change.Draft] = len(drafts)
			drafts = append(drafts, Draft{Key: change.Draft, Parts: map[int]string{}})
		}
		if change.Running != nil {
			drafts[byKey[change.Draft]].Running = change.Running
		}
		if change.Part == nil || change.Text == nil {
			continue
		}
		at := place{change.Draft, *change.Part}
		if byPlace[at] == nil {
			byPlace[at] = &part{Change: change}
			parts = append(parts, byPlace[at])
		}
		byPlace[at].text.WriteString(*change.Text)
	}
	for _, part := range parts {
		draft, text := &drafts[byKey[part.Draft]], part.text.String()
		if draft.Native != "" {
			draft.Parts[*part.Part] = text
		}
		switch {
		case part.Type == CallPart:
			draft.Calls = append(draft.Calls, Call{ID: part.ID, Name: part.Name, Args: CompleteObject(text)})
		case part.Type == NativePart:
			draft.Native += text
		case part.Type != ReasoningPart:
			draft.Text += text
		case draft.Reasoning == "":
			draft.Reasoning = text
		default:
			draft.Reasoning += "\n\n" + text
		}
	}
	return drafts
}

// CompleteObject closes the JSON of an object that was cut off, less a last member that had no value yet.
func CompleteObject(start string) JSON {
	const deepest, longestEscape = 100, len(`\u000`)
	var closers, closersAtCut []byte
	cut, inString := 0, false
	for at := 0; at < len(start) && len(closers) <= deepest; at++ {
		switch letter := start[at]; {
		case inString && letter == '\\':
			at++
		case letter == '"':
			inString = !inString
		case inString:
		case letter == '{' || letter == '[':
			closers = slices.Insert(closers, 0, letter+2) // its closing bracket
			cut, closersAtCut = at+1, slices.Clone(closers)
		case (letter == '}' || letter == ']') && len(closers) > 0:
			closers = closers[1:]
		case letter == ',':
			cut, closersAtCut = at, slices.Clone(closers)
		}
	}
	tries := []string{start + string(closers)}
	for less := 0; inString && less <= min(longestEscape, len(start)); less++ {
		tries = append(tries, start[:len(start)-less]+`"`+string(closers))
	}
	for _, try := range append(tries, start[:cut]+string(closersAtCut)) {
		if try = rawjson.Trim(try); len(closers) <= deepest && rawjson.IsObject(try) && json.Valid([]byte(try)) {
			return JSON(strings.ToValidUTF8(try, ""))
		}
	}
	return "{}"
}
