package fold

import (
	"iter"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// Value is a blob's value, taken apart at most once however many states are folded from it.
type Value struct {
	text    string
	members rawjson.Object
}

// NewValue wraps a blob's JSON text.
func NewValue(text string) *Value { return &Value{text: text, members: rawjson.Members(text)} }

// State is one channel's value, as pieces of its blobs' text, so that folding copies none of it. It is an
// object if places is set, a list if insides is, and otherwise whole. The zero value has folded nothing.
type State struct {
	whole   string   // a scalar, or an object under a key, which is replaced and never merged
	insides []string // the text between the brackets of each list that was appended
	keys    []string // as written
	values  []State
	places  map[string]int // indexes into keys, by name
}

// Fold applies a blob's value.
func (s *State) Fold(action Action, value *Value) {
	if action == Snapshot {
		*s = State{}
	}
	if !rawjson.IsObject(value.text) {
		s.extend(value.text)
		return
	}
	if s.places == nil {
		*s = State{places: map[string]int{}}
	}
	for _, member := range value.members {
		place, known := s.places[member.Name]
		if !known {
			place = len(s.keys)
			s.keys, s.values, s.places[member.Name] = append(s.keys, member.Key), append(s.values, State{}), place
		}
		s.values[place].extend(member.Value)
	}
}

// extend appends a list to a list, and replaces in every other case.
func (s *State) extend(text string) {
	if !rawjson.IsList(text) {
		*s = State{whole: text}
		return
	}
	if s.insides == nil {
		*s = State{insides: []string{}}
	}
	if inside := rawjson.Inside(text); inside != "" {
		s.insides = append(s.insides, inside)
	}
}

// Pieces yields the value's JSON text in order. The "[" that opens a channel's list, or a list under
// one of its keys, is a piece of its own.
func (s *State) Pieces() iter.Seq[string] {
	return func(yield func(string) bool) { s.emit(yield) }
}

func (s *State) emit(yield func(string) bool) bool {
	switch {
	case s.places != nil:
		more := yield("{")
		for i, key := range s.keys {
			more = more && (i == 0 || yield(",")) && yield(key) && yield(":") && s.values[i].emit(yield)
		}
		return more && yield("}")
	case s.insides != nil:
		more := yield("[")
		for i, inside := range s.insides {
			more = more && (i == 0 || yield(",")) && yield(inside)
		}
		return more && yield("]")
	default:
		return yield(s.whole)
	}
}

// String returns the value's JSON text.
func (s *State) String() string {
	size := 0
	for piece := range s.Pieces() {
		size += len(piece)
	}
	var text strings.Builder
	text.Grow(size)
	for piece := range s.Pieces() {
		text.WriteString(piece)
	}
	return text.String()
}
