// Package abi is the calls of the WebAssembly module. The browser passes it the socket's items as they
// come. The server passes it a packed form, which need not be scanned a second time.
package abi

import (
	"errors"
	"strconv"

	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/items"
	"github.com/chatfold/chatfold/internal/rawjson"
)

// Guest is the module's state. Its methods are the exports, and return their output. An instance
// serves either the server or a browser, so one of its fields stays empty.
type Guest struct {
	pushed  history.History
	browser history.Transcript
}

// Fold takes a packed step and then packed blobs, for the server. It folds them onto a history of that one step,
// and returns their packed steps. It keeps nothing.
func (g *Guest) Fold(input string) ([]byte, error) {
	r := reader{rest: input}
	var folded history.History
	folded.Push(r.step())
	out := make([]byte, 0, len(input))
	for r.rest != "" {
		blob := history.Blob{Action: history.Action(r.text())}
		out = AppendStep(out, folded.Fold(&blob, r.text()))
	}
	return out, r.err
}

// Push appends packed steps to the history that Match asks, for the server.
func (g *Guest) Push(input string) ([]byte, error) {
	steps, err := ReadSteps(input)
	for _, step := range steps {
		g.pushed.Push(step)
	}
	_, _ = g.Match("[{}]") // indexes their fields now, or one later call would index those of all pushes
	return nil, err
}

// Match returns the packed step that a snapshot with this value would append to what was pushed.
func (g *Guest) Match(value string) ([]byte, error) {
	return AppendStep(nil, g.pushed.StepOf(&history.Blob{Action: history.Snapshot}, value)), nil
}

// Forget drops what was pushed.
func (g *Guest) Forget() ([]byte, error) { return nil, g.pushed.Cut(0) }

// Cut keeps the first steps, for the browser.
func (g *Guest) Cut(keep int) ([]byte, error) { return nil, g.browser.Cut(keep) }

// Restore appends one step for each of an update's items, for the browser.
func (g *Guest) Restore(update string) ([]byte, error) { return nil, items.Read(update, &g.browser) }

// Apply is Restore, and returns the new steps as items.
func (g *Guest) Apply(update string) ([]byte, error) {
	before := g.browser.Len()
	if _, err := g.Restore(update); err != nil {
		return nil, err
	}
	out := []byte{'['}
	for i := before; i < g.browser.Len(); i++ {
		if i > before {
			out = append(out, ',')
		}
		out = items.Of(g.browser.Step(i)).Append(out)
	}
	return append(out, ']'), nil
}

// Messages returns what a browser's chat shows, given an update's alternatives. It is not an export:
// a page lays steps out itself, and tests that play a browser use this instead.
func (g *Guest) Messages(alternatives string) ([]byte, error) {
	counts := map[string]int{}
	for _, member := range rawjson.Members(rawjson.Trim(alternatives)) {
		count, err := strconv.Atoi(member.Value)
		if err != nil {
			return nil, errors.New("an alternative count is not an integer")
		}
		counts[member.Name] = count
	}
	return []byte(g.browser.Messages(counts)), nil
}
