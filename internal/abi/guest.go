// Package abi is the calls of the WebAssembly module. The browser passes it the socket's items as they
// come. The server passes it a packed form, which need not be scanned a second time.
package abi

import (
	"errors"
	"strconv"
	"strings"

	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/items"
	"github.com/chatfold/chatfold/internal/packed"
	"github.com/chatfold/chatfold/internal/rawjson"
)

// Guest is the module's state. Its methods are the exports, and return their output. An instance
// serves either the server or a browser, so one of its fields stays empty.
type Guest struct {
	server  history.History
	browser history.Transcript
}

// Cut keeps the first steps.
func (g *Guest) Cut(keep int) ([]byte, error) {
	if len(g.server.Steps()) > 0 {
		return nil, g.server.Cut(keep)
	}
	return nil, g.browser.Cut(keep)
}

// Push appends packed steps, for the server.
func (g *Guest) Push(input string) ([]byte, error) {
	steps, err := packed.ReadSteps(input)
	for _, step := range steps {
		g.server.Push(step)
	}
	return nil, err
}

// AppendBlob packs what Fold needs to know of a blob. The blob's value must follow, up to the input's end.
func AppendBlob(out []byte, blob *history.Blob) []byte {
	return packed.AppendTexts(packed.AppendNumber(out, uint64(blob.ID)), blob.ThreadTS, blob.ParentTS, string(blob.Action))
}

// Fold folds a packed blob and returns its packed step, for the server.
func (g *Guest) Fold(input string) ([]byte, error) {
	r := packed.NewReader(input)
	blob := history.Blob{
		ID: int64(r.Number()), ThreadTS: strings.Clone(r.Text()), ParentTS: strings.Clone(r.Text()), Action: history.Action(r.Text()),
	}
	if r.Failed() {
		return nil, errors.New("malformed blob")
	}
	return packed.AppendStep(make([]byte, 0, len(input)+128), g.server.Fold(&blob, r.Rest())), nil
}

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
