package fold

import (
	"iter"

	rules "github.com/chatfold/chatfold/internal/fold"
)

// Value is a blob's value, taken apart at most once however many states are folded from it.
type Value rules.Value

// NewValue wraps a blob's JSON text.
func NewValue(text string) *Value { return (*Value)(rules.NewValue(text)) }

// State is one channel's value, as pieces of its blobs' text. The zero value has folded nothing.
type State rules.State

// Fold applies a blob's value.
func (s *State) Fold(action Action, value *Value) {
	(*rules.State)(s).Fold(rules.Action(action), (*rules.Value)(value))
}

// Pieces yields the value's JSON text in order. The "[" that opens a channel's list, or a list under
// one of its keys, is a piece of its own.
func (s *State) Pieces() iter.Seq[string] { return (*rules.State)(s).Pieces() }

// String returns the value's JSON text.
func (s *State) String() string { return (*rules.State)(s).String() }

// Trace is every change of one channel. The zero value has none.
type Trace rules.Trace

// Changes returns the changes so far, each as JSON text.
func (t *Trace) Changes() []string { return (*rules.Trace)(t).Changes() }

// Fold applies a blob's value.
func (t *Trace) Fold(action Action, value string) {
	(*rules.Trace)(t).Fold(rules.Action(action), value)
}

// Derive returns the blob that takes a channel from one value to the next: a delta where that can say
// it, else a snapshot. The value is empty if nothing changed. Before is empty for a channel that is new.
func Derive(channel, before, after string) (action Action, value string) {
	derived, value := rules.Derive(channel, before, after)
	return Action(derived), value
}
