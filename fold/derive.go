package fold

import (
	"slices"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// Derive returns the blob that takes a channel from one value to the next: a delta where that can say
// it, else a snapshot. The value is empty if nothing changed. Before is empty for a channel that is new.
func Derive(channel, before, after string) (action Action, value string) {
	delta, grew := "", false
	switch {
	case rawjson.IsList(before) && rawjson.IsList(after):
		delta, grew = listDelta(before, after)
	case rawjson.IsObject(before) && rawjson.IsObject(after) && channel != ChatChannel:
		// In the chat, an object as a delta would clear the history.
		delta, grew = objectDelta(before, after)
	default:
		grew = before != "" && rawjson.Same(before, after)
	}
	if grew {
		return Delta, delta
	}
	return Snapshot, after
}

func listDelta(before, after string) (delta string, grew bool) {
	old, items := rawjson.ItemsOf(before), rawjson.ItemsOf(after)
	if len(items) < len(old) || !slices.EqualFunc(old, items[:len(old)], rawjson.Same) {
		return "", false
	}
	if len(items) > len(old) {
		delta = rawjson.List(items[len(old):])
	}
	return delta, true
}

func objectDelta(before, after string) (delta string, grew bool) {
	left := map[string]string{}
	for _, member := range rawjson.Members(before) {
		left[member.Name] = member.Value
	}
	var changes rawjson.Object
	for _, member := range rawjson.Members(after) {
		old, known := left[member.Name]
		delete(left, member.Name)
		if rawjson.IsList(old) && rawjson.IsList(member.Value) {
			member.Value, grew = listDelta(old, member.Value)
			if !grew {
				return "", false
			}
		} else if known && rawjson.Same(old, member.Value) {
			continue
		}
		if member.Value != "" {
			changes = append(changes, member)
		}
	}
	if len(changes) > 0 {
		delta = changes.String()
	}
	return delta, len(left) == 0
}
