// Package drafts joins the changes that a run's writer sends into the messages that it is generating.
// It only computes: storage and sockets are its callers'.
package drafts

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// MaxPartIndex is the limit on the number of a part.
const MaxPartIndex = 9999

// MaxProgress is the limit, in bytes, on the steps and on the progress of what runs. Larger ones are left out.
const MaxProgress = 16 << 10

// change is one item of a list of changes. It drops a draft, says what runs, cuts a draft, or else
// appends to a part.
type change struct {
	draft   string
	drop    bool
	running string // a JSON object
	cut     bool   // the draft has lost text to the size limit

	part int
	text string
	label
}

// label is what a part is. A change may leave out any of it.
type label struct{ kind, name, id string }

func (l label) size() int { return len(l.kind) + len(l.name) + len(l.id) }

// Check says what is wrong with a list of changes, which must be valid JSON. It never quotes the list.
func Check(list string) error {
	if !rawjson.IsList(list) {
		return errors.New("changes must be a list")
	}
	index := 0
	for _, item := range rawjson.Items(list) {
		if _, err := parseChange(item); err != nil {
			return fmt.Errorf("changes[%d]%w", index, err)
		}
		index++
	}
	return nil
}

// parseChange's errors go on from the name of the item.
func parseChange(item string) (c change, err error) {
	if !rawjson.IsObject(item) {
		return c, errors.New(" must be an object")
	}
	f := fieldsOf(item)
	c.draft = textOf(f.draft)
	if c.draft == "" {
		return c, errors.New(".draft must be a string that is not empty")
	}
	c.drop, c.cut = f.drop == "true", f.cut == "true"
	if c.drop || c.cut {
		return c, nil
	}
	if isGiven(f.running) {
		c.running, err = parseRunning(f.running)
		return c, err
	}
	c.part, err = strconv.Atoi(f.part)
	if err != nil || c.part < 0 || c.part > MaxPartIndex {
		return c, fmt.Errorf(".part must be an integer from 0 to the limit of %d", MaxPartIndex)
	}
	if !rawjson.IsString(f.text) {
		return c, errors.New(".text must be a string")
	}
	c.text = textOf(f.text)
	c.label, err = f.label()
	if err == nil && c.kind != "" && c.kind != "text" && c.kind != "reasoning" && c.kind != "tool_call" && c.kind != "native" {
		err = errors.New(`.type must be "text", "reasoning", "tool_call" or "native"`)
	}
	return c, err
}

// fields are the JSON values of a change, or of what it says is running. Every node reads them for every token.
type fields struct{ draft, drop, cut, running, part, text, kind, name, id, steps, progress string }

func fieldsOf(object string) (f fields) {
	for name, value := range rawjson.Each(object) {
		switch name {
		case "draft":
			f.draft = value
		case "drop":
			f.drop = value
		case "cut":
			f.cut = value
		case "running":
			f.running = value
		case "part":
			f.part = value
		case "text":
			f.text = value
		case "type":
			f.kind = value
		case "name":
			f.name = value
		case "id":
			f.id = value
		case "steps":
			f.steps = value
		case "progress":
			f.progress = value
		}
	}
	return f
}

func isGiven(value string) bool { return value != "" && value != rawjson.Null }

func (f fields) label() (label, error) {
	for _, value := range [...]string{f.kind, f.name, f.id} {
		if isGiven(value) && !rawjson.IsString(value) {
			return label{}, errors.New(" must have strings as type, name and id")
		}
	}
	return label{textOf(f.kind), textOf(f.name), textOf(f.id)}, nil
}

// parseRunning keeps only the fields that readers are promised.
func parseRunning(value string) (string, error) {
	if !rawjson.IsObject(value) {
		return "", errors.New(".running must be an object")
	}
	f := fieldsOf(value)
	l, err := f.label()
	if err != nil {
		return "", fmt.Errorf(".running%w", err)
	}
	if l.kind != "tool" && l.kind != "subgraph" {
		return "", errors.New(`.running.type must be "tool" or "subgraph"`)
	}
	object := rawjson.Object{}.With("type", rawjson.Quote(l.kind)).With("name", rawjson.Quote(l.name))
	if l.id != "" {
		object = object.With("id", rawjson.Quote(l.id))
	}
	if rawjson.IsList(f.steps) && len(f.steps) <= MaxProgress {
		object = object.With("steps", strings.ToValidUTF8(f.steps, "\uFFFD"))
	}
	if isGiven(f.progress) && len(f.progress) <= MaxProgress {
		object = object.With("progress", strings.ToValidUTF8(f.progress, "\uFFFD"))
	}
	return object.String(), nil
}

// textOf decodes a JSON string. Half a surrogate pair becomes U+FFFD, since a socket carries only UTF-8.
func textOf(value string) string { return strings.ToValidUTF8(rawjson.Unquote(value), "\uFFFD") }
