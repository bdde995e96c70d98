package fold

import (
	"slices"
	"strings"

	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/rawjson"
)

// Trace is every change of one channel. The zero value has none.
type Trace struct {
	changes    []string
	heldObject bool // an object has been added, after which snapshots add nothing

	// A snapshot adds only the items that are not held. These index changes[:indexed] for that: objects
	// match as in a history, and other values by equality.
	indexed int
	objects *history.Held
	others  map[string]bool
}

// Changes returns the changes so far, each as JSON text.
func (t *Trace) Changes() []string { return t.changes }

// Fold applies a blob's value.
func (t *Trace) Fold(action Action, value string) {
	switch {
	case action == Snapshot && t.heldObject:
	case rawjson.IsList(value):
		items := rawjson.ItemsOf(value)
		if action == Snapshot {
			t.index()
			items = slices.DeleteFunc(items, t.holds)
		}
		for _, item := range items {
			t.changes = append(t.changes, strings.Clone(item))
		}
	case rawjson.IsObject(value):
		t.changes, t.heldObject = append(t.changes, value), true
	case len(t.changes) == 0 || rawjson.Canonical(t.changes[len(t.changes)-1]) != rawjson.Canonical(value):
		t.changes = append(t.changes, value)
	}
}

func (t *Trace) index() {
	if t.objects == nil {
		t.objects, t.others = history.NewHeld(), map[string]bool{}
	}
	for _, change := range t.changes[t.indexed:] {
		if rawjson.IsObject(change) {
			t.objects.Add(history.NewEntry(change))
		} else {
			t.others[rawjson.Canonical(change)] = true
		}
	}
	t.indexed = len(t.changes)
}

func (t *Trace) holds(item string) bool {
	if rawjson.IsObject(item) {
		return t.objects.Has(history.NewEntry(item))
	}
	return t.others[rawjson.Canonical(item)]
}
