package aisdk

import (
	"slices"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// object holds its values as they were written. The empty text stands for JavaScript's undefined.
type object rawjson.Object

// parseObject takes anything else for an empty one.
func parseObject(raw string) object { return object(rawjson.Members(raw)) }

// texts makes an object of names and strings, in turns.
func texts(pairs ...string) (o object) {
	for pair := range slices.Chunk(pairs, 2) {
		o = o.with(pair[0], rawjson.Quote(pair[1]))
	}
	return o
}

func (o object) String() string { return rawjson.Object(o).String() }

func (o object) get(name string) string {
	for _, member := range o {
		if member.Name == name {
			return member.Value
		}
	}
	return ""
}

// given is get, but takes null for undefined too.
func (o object) given(name string) string {
	if value := o.get(name); value != rawjson.Null {
		return value
	}
	return ""
}

func (o object) text(name string) string {
	return strings.ToValidUTF8(rawjson.Unquote(o.get(name)), "\uFFFD")
}

func (o object) isTrue(name string) bool { return o.get(name) == "true" }

// with and without change the object in place.
func (o object) with(name, value string) object {
	at := slices.IndexFunc(o, func(member rawjson.Member) bool { return member.Name == name })
	switch {
	case value == "":
		return o.without(name)
	case at < 0:
		return object(rawjson.Object(o).With(name, value))
	}
	o[at].Value = value
	return o
}

func (o object) without(names ...string) object { return object(rawjson.Object(o).Without(names...)) }

// withFrom copies those of some fields that another object has.
func (o object) withFrom(other object, names ...string) object {
	for _, name := range names {
		if value := other.given(name); value != "" {
			o = o.with(name, value)
		}
	}
	return o
}

// tree is a value that others are merged into. It stays taken apart, so a merge costs only what it brings.
type tree struct {
	raw     string // unless it has members
	members map[string]*tree
	keys    object // in order
}

// merge is the AI SDK's mergeObjects.
func (t *tree) merge(overrides string) {
	if !rawjson.IsObject(overrides) || t.members == nil && !rawjson.IsObject(t.raw) {
		*t = tree{raw: overrides}
		return
	} else if t.members == nil {
		t.members, t.keys = map[string]*tree{}, parseObject(t.raw)
		for _, member := range t.keys {
			t.members[member.Name] = &tree{raw: member.Value}
		}
	}
	for _, member := range parseObject(overrides).without("__proto__", "constructor", "prototype") {
		if t.members[member.Name] == nil {
			t.members[member.Name], t.keys = new(tree), append(t.keys, member)
		}
		t.members[member.Name].merge(member.Value)
	}
}

func (t *tree) String() string {
	if t.members == nil {
		return t.raw
	}
	for i, key := range t.keys {
		t.keys[i].Value = t.members[key.Name].String()
	}
	return t.keys.String()
}

// message is a UIMessage.
type message struct {
	object
	parts []object
}

func parseMessage(raw string) message {
	m := message{object: parseObject(raw)}
	if parts := m.get("parts"); rawjson.IsList(parts) {
		for _, part := range rawjson.Items(parts) {
			m.parts = append(m.parts, parseObject(part))
		}
	}
	return m
}

func (m message) String() string { return m.with("parts", listOf(m.parts)).String() }

func listOf(objects []object) string {
	items := make([]string, len(objects))
	for i, one := range objects {
		items[i] = one.String()
	}
	return rawjson.List(items)
}

// patch is what an event does to one part, or to the message itself.
type patch struct {
	at    int
	set   object
	unset []string
	// more is a JSON string that goes on with the part's text, or with a call's arguments.
	more string
}

// wholeMessage is the place of a patch that sets the id, or adds to the metadata.
const wholeMessage = -1

// answer is the assistant's message that a run writes.
type answer struct {
	*progress
	message
	before   format.Conversation
	metadata tree
	// growing has the insides of JSON strings, by part. Escapes stay as they are, so a character may come in halves.
	growing map[int]*strings.Builder
}

func openAnswer(c format.Conversation) *answer {
	a := &answer{progress: progressIn(c.Memo), before: c, growing: map[int]*strings.Builder{}}
	if a.Position = min(a.Position, len(c.Messages)); a.IsWritten && a.Position < len(c.Messages) {
		a.message = parseMessage(c.Messages[a.Position])
	} else {
		a.object = texts("id", a.ID, "role", "assistant")
	}
	a.metadata.raw = a.get("metadata")
	return a
}

func (a *answer) apply(patches []patch) {
	for _, p := range patches {
		if p.at == wholeMessage {
			if metadata := p.set.get("metadata"); metadata != "" {
				a.metadata.merge(metadata)
			}
			a.object = a.withFrom(p.set, "id")
			continue
		}
		for len(a.parts) <= p.at {
			a.parts = append(a.parts, nil)
		}
		if p.more != "" {
			a.grow(p.at, p.more)
		}
		if p.set != nil || p.unset != nil {
			a.settle(p.at)
		}
		a.parts[p.at] = a.parts[p.at].without(p.unset...)
		for _, member := range p.set {
			a.parts[p.at] = a.parts[p.at].with(member.Name, member.Value)
		}
	}
}

func growingField(part object) string {
	if isTool(part) {
		return "rawInput"
	}
	return "text"
}

func (a *answer) grow(at int, more string) {
	if a.growing[at] == nil {
		a.growing[at] = new(strings.Builder)
		a.growing[at].WriteString(inside(a.parts[at].get(growingField(a.parts[at]))))
	}
	a.growing[at].WriteString(inside(more))
}

func inside(text string) string {
	if !rawjson.IsString(text) {
		return ""
	}
	return text[1 : len(text)-1]
}

// settle puts what has grown into its part. It stays a builder, as a provider may send metadata with each token.
func (a *answer) settle(at int) {
	if grown := a.growing[at]; grown != nil && isTool(a.parts[at]) {
		a.parts[at] = a.parts[at].with("rawInput", `"`+grown.String()+`"`)
		delete(a.growing, at)
	}
}

func (a *answer) conversation() format.Conversation {
	for at, grown := range a.growing {
		a.parts[at] = a.parts[at].with(growingField(a.parts[at]), `"`+grown.String()+`"`)
	}
	c := a.before
	a.object = a.with("metadata", a.metadata.String())
	if c.Memo = a.memo(); a.IsWritten {
		a.parts = slices.DeleteFunc(a.parts, func(part object) bool { return part.text("type") == "" })
		c.Messages = append(slices.Clone(c.Messages[:a.Position]), a.String())
	}
	return c
}
