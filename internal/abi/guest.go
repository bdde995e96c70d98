// Package abi is what crosses into the WebAssembly module and back. The browser speaks JSON, as it
// comes from the socket. The server speaks a binary form that need not be scanned a second time.
package abi

import (
	"errors"
	"strconv"
	"strings"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
)

// Guest is the module's state. Each method is one export, and returns that call's output.
type Guest struct{ history fold.History }

// Cut keeps the first steps.
func (g *Guest) Cut(keep int) ([]byte, error) { return nil, g.history.Cut(keep) }

// Push appends encoded steps.
func (g *Guest) Push(input string) ([]byte, error) {
	steps, err := ReadSteps(input)
	for _, step := range steps {
		g.history.Push(step)
	}
	return nil, err
}

// Fold folds an encoded blob and returns its encoded step.
func (g *Guest) Fold(input string) ([]byte, error) {
	r := reader{rest: input}
	blob := fold.Blob{ID: int64(r.number()), ThreadTS: strings.Clone(r.text()), ParentTS: strings.Clone(r.text())}
	if blob.Action = fold.Action(r.text()); r.failed {
		return nil, errors.New("malformed blob")
	}
	return AppendStep(make([]byte, 0, len(input)+128), g.history.Fold(&blob, r.rest)), nil
}

// Restore appends one step for each of an update's items.
func (g *Guest) Restore(update string) ([]byte, error) {
	items := rawjson.Members(rawjson.Trim(update)).Get("items")
	if !rawjson.IsList(items) {
		return nil, errors.New("items is not a list")
	}
	for _, item := range rawjson.Items(items) {
		if err := g.add(rawjson.Members(item)); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// Apply is Restore, and returns the new steps as items.
func (g *Guest) Apply(update string) ([]byte, error) {
	before := len(g.history.Steps())
	if _, err := g.Restore(update); err != nil {
		return nil, err
	}
	var viewed *fold.View // the server has applied its view
	out := []byte{'['}
	for i, step := range g.history.Steps()[before:] {
		if i > 0 {
			out = append(out, ',')
		}
		out = AppendStepItem(out, step, viewed.Messages(step))
	}
	return append(out, ']'), nil
}

// Messages returns what the chat shows, given an update's alternatives.
func (g *Guest) Messages(alternatives string) ([]byte, error) {
	counts := map[string]int{}
	for _, member := range rawjson.Members(rawjson.Trim(alternatives)) {
		count, err := strconv.Atoi(member.Value)
		if err != nil {
			return nil, errors.New("an alternative count is not an integer")
		}
		counts[member.Name] = count
	}
	return []byte(g.history.Messages(nil, counts)), nil
}

func (g *Guest) add(item rawjson.Object) error {
	id, err := strconv.ParseInt(item.Get("blob_id"), 10, 64)
	if err != nil {
		return errors.New("an item's blob_id is not an integer")
	}
	text := func(name string) string { return strings.Clone(rawjson.Unquote(item.Get(name))) }
	blob := fold.Blob{ID: id, ThreadTS: text("thread_ts"), ParentTS: text("parent_ts"), Action: fold.Action(text("step_action"))}
	switch {
	case item.Has("entries"):
		step := fold.Step{BlobID: id, ThreadTS: blob.ThreadTS, ParentTS: blob.ParentTS, Clears: item.Get("clears") == "true"}
		for _, entry := range rawjson.Items(item.Get("entries")) {
			step.Entries = append(step.Entries, fold.NewEntry(entry))
		}
		g.history.Push(step)
	case item.Has("value") && (blob.Action == fold.Delta || blob.Action == fold.Snapshot):
		g.history.Fold(&blob, item.Get("value"))
	default:
		return errors.New("an item has neither entries nor a value with its step_action")
	}
	return nil
}
