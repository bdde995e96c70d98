package agui

import (
	"github.com/chatfold/chatfold/internal/rawjson"
)

// message is one of a conversation's, which events may change.
type message struct {
	object
	id, role string
	// answers is the id of the call that a tool's message is the result of.
	answers string
	calls   []*call
	content growing
	// raw is the message as it was read, until it changes.
	raw string
}

// call is one of an assistant's tool calls.
type call struct {
	object
	id        string
	function  object
	arguments growing
}

// growing is a JSON string that deltas are added to. They stay escaped, as one may end within a character.
type growing struct {
	inside  []byte
	isBegun bool
}

func (g *growing) add(before, delta string) {
	if !g.isBegun && rawjson.IsString(before) {
		g.inside = []byte(before[1 : len(before)-1])
	}
	if g.isBegun = true; rawjson.IsString(delta) {
		g.inside = append(g.inside, delta[1:len(delta)-1]...)
	}
}

func (g *growing) writeTo(o *object, name string) {
	if g.isBegun {
		o.set(name, `"`+string(g.inside)+`"`)
	}
}

func readMessage(raw string) *message {
	m := messageOf(objectOf(raw))
	m.raw = raw
	return m
}

func messageOf(members object) *message {
	m := &message{object: members, id: members.text("id"), role: members.text("role")}
	switch m.role {
	case "tool":
		m.answers = m.text("toolCallId")
	case "assistant":
		for _, raw := range rawjson.Items(m.Get("toolCalls")) {
			m.calls = append(m.calls, callOf(objectOf(raw)))
		}
	}
	return m
}

func callOf(members object) *call {
	return &call{object: members, id: members.text("id"), function: members.inner("function")}
}

// changed is how to get at a message in order to change it, or one of its calls.
func (m *message) changed() *message {
	m.raw = ""
	return m
}

// String returns the message as JSON, and brings its members up to date.
func (m *message) String() string {
	if m.raw != "" {
		return m.raw
	}
	m.content.writeTo(&m.object, "content")
	calls := make([]string, len(m.calls))
	for i, call := range m.calls {
		call.arguments.writeTo(&call.function, "arguments")
		call.set("function", call.function.String())
		calls[i] = call.String()
	}
	if len(calls) > 0 {
		m.set("toolCalls", rawjson.List(calls))
	}
	m.raw = m.object.String()
	return m.raw
}

// mergeMetadata gives a message or a call the keys of an event's metadata.
func (o *object) mergeMetadata(e event) (work int) {
	if !rawjson.IsObject(e.Get("metadata")) {
		return 0
	}
	both := append(o.inner("metadata").Object, e.inner("metadata").Object...).String()
	o.set("metadata", objectOf(both).String()) // of a repeated key, the last counts
	return len(both)
}
