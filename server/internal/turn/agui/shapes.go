package agui

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// shape is the members that the protocol gives an object. AG-UI's client drops any others, so an agent never gets them back.
type shape struct{ needs, may string }

const inEachMessage = "subagentRunId metadata"

var (
	messageShapes = map[string]shape{
		"developer": {"id role content", "name encryptedValue " + inEachMessage},
		"system":    {"id role content", "name encryptedValue " + inEachMessage},
		"user":      {`id role content:"[`, "name encryptedValue " + inEachMessage},
		"assistant": {"id role", "content toolCalls name encryptedValue " + inEachMessage},
		"tool":      {`id role toolCallId content:"[`, "error encryptedValue " + inEachMessage},
		"activity":  {"id role activityType content:{", inEachMessage},
		"reasoning": {"id role content", "encryptedValue " + inEachMessage},
	}
	callShape     = shape{"id type function:{", "encryptedValue metadata"}
	functionShape = shape{needs: "name arguments"}
	mediaShape    = shape{"type source:{", "id metadata"}
	partShapes    = map[string]shape{
		"text": {"type text", "id metadata"}, "image": mediaShape, "audio": mediaShape, "video": mediaShape, "document": mediaShape,
	}
	sourceShapes = map[string]shape{
		"data": {needs: "type value mimeType"}, "url": {"type value", "mimeType"}, "file": {"type value", "provider mimeType"},
	}
)

func (s shape) fit(o object, what string) (object, error) {
	if lacking := o.lacking(s.needs); lacking != "" {
		return o, fmt.Errorf("%s lacks its %s, or has it in the wrong type", what, lacking)
	}
	o.Object = slices.DeleteFunc(o.Object, func(member rawjson.Member) bool {
		for field := range strings.FieldsSeq(s.needs + " " + s.may) {
			if name, _, _ := strings.Cut(field, ":"); name == member.Name {
				return member.Value == rawjson.Null
			}
		}
		return true
	})
	return o, nil
}

// cleanMessage returns a message from outside as AG-UI's client would keep it, which is not at all if its role is unknown.
func cleanMessage(raw string) (clean string, err error) {
	m := objectOf(raw)
	known, isKnown := messageShapes[m.text("role")]
	if m.lacking("role") != "" {
		return "", errors.New("a message lacks its role")
	} else if !isKnown {
		return "", nil
	} else if m, err = known.fit(m, "a message"); err != nil {
		return "", err
	}
	content, err := cleanContent(m.Get("content"))
	if err != nil {
		return "", err
	}
	m.set("content", content)
	if m.has("toolCalls") {
		calls, err := cleanEach(m.Get("toolCalls"), cleanCall)
		if err != nil {
			return "", err
		}
		m.set("toolCalls", rawjson.List(calls))
	}
	return m.String(), nil
}

// cleanEach leaves out the items for which clean gives the empty text.
func cleanEach(list string, clean func(item string) (string, error)) (items []string, err error) {
	for _, item := range rawjson.Items(list) {
		if item, err = clean(item); err != nil {
			return nil, err
		} else if item != "" {
			items = append(items, item)
		}
	}
	return items, nil
}

func cleanCall(raw string) (string, error) {
	call, err := callShape.fit(objectOf(raw), "a tool call")
	if err != nil {
		return "", err
	}
	function, err := functionShape.fit(call.inner("function"), "a tool call's function")
	call.set("function", function.String())
	return call.String(), err
}

func cleanContent(content string) (string, error) {
	if !rawjson.IsList(content) {
		return content, nil
	}
	// Some agents send a file twice, for clients from before version 1.0 and after.
	sources := map[string]bool{}
	for _, part := range rawjson.Items(content) {
		sources[objectOf(part).inner("source").Get("value")] = true
	}
	parts, err := cleanEach(content, func(raw string) (string, error) {
		part := objectOf(raw)
		if part.text("type") == "binary" {
			if part = fromBinary(part); sources[part.inner("source").Get("value")] {
				return "", nil
			}
		}
		return cleanPart(part)
	})
	return rawjson.List(parts), err
}

func cleanPart(part object) (clean string, err error) {
	known, isKnown := partShapes[part.text("type")]
	if !isKnown {
		return "", nil
	} else if part, err = known.fit(part, "a part of a message"); err != nil || !part.has("source") {
		return part.String(), err
	}
	source := part.inner("source")
	if known, isKnown = sourceShapes[source.text("type")]; !isKnown {
		return "", nil
	}
	source, err = known.fit(source, "a file's source")
	part.set("source", source.String())
	return part.String(), err
}

// fromBinary spells a file from before version 1.0 anew. One that has only an id stays unknown.
func fromBinary(part object) object {
	for _, kind := range []string{"data", "url"} {
		if part.text(kind) != "" {
			return filePart(newObject("type", rawjson.Quote(kind), "value", part.Get(kind), "mimeType", part.Get("mimeType")), part.text("filename"))
		}
	}
	return part
}

func filePart(source object, name string) object {
	kind, _, _ := strings.Cut(source.text("mimeType"), "/")
	if kind != "image" && kind != "audio" && kind != "video" {
		kind = "document"
	}
	part := newObject("type", rawjson.Quote(kind), "source", source.String())
	if name != "" {
		part.set("metadata", newObject("filename", rawjson.Quote(name)).String())
	}
	return part
}
