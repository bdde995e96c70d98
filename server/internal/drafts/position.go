package drafts

import (
	"strconv"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// Position is how much of a Set a subscriber has. It holds no text. The zero Position has nothing.
type Position []heldDraft

type heldDraft struct {
	key                string
	serial, relabelled int
	lengths            []int // of each part's text
}

// Difference takes a subscriber from one position to the set as it is now.
type Difference struct {
	Changes []byte // the items of a JSON list, without its brackets; empty if there is nothing new
	Drops   bool   // whether some change drops a draft
	Next    Position
}

// Since returns what a position lacks. Drops come first, since a dropped key may come back as a new draft.
func (s *Set) Since(had Position) Difference {
	diff := Difference{Next: make(Position, 0, len(s.drafts))}
	for _, held := range had {
		if d := s.byKey[held.key]; d == nil || d.serial != held.serial {
			diff.Drops = true
			diff.add(held.key, `,"drop":true`)
		}
	}
	for _, d := range s.drafts {
		for len(had) > 0 && had[0].serial < d.serial {
			had = had[1:]
		}
		var held heldDraft
		if len(had) > 0 && had[0].serial == d.serial {
			held = had[0]
		}
		diff.addDraft(d, held)
	}
	return diff
}

func (diff *Difference) addDraft(d *draft, held heldDraft) {
	relabelled := d.relabelled != held.relabelled || held.serial == 0
	if relabelled && d.running != "" {
		diff.add(d.key, `,"running":`, d.running)
	}
	lengths := make([]int, len(d.parts))
	for i, p := range d.parts {
		lengths[i] = p.text.Len()
		sent, labels := 0, ""
		if i < len(held.lengths) {
			sent = held.lengths[i]
		}
		if relabelled || i >= len(held.lengths) {
			labels = p.fields()
		}
		if sent < lengths[i] || labels != "" {
			diff.add(d.key, `,"part":`, strconv.Itoa(p.index), labels, `,"text":`, rawjson.Quote(p.text.String()[sent:]))
		}
	}
	diff.Next = append(diff.Next, heldDraft{key: d.key, serial: d.serial, relabelled: d.relabelled, lengths: lengths})
}

func (l label) fields() string {
	fields := `,"type":` + rawjson.Quote(l.kind)
	if l.name != "" {
		fields += `,"name":` + rawjson.Quote(l.name)
	}
	if l.id != "" {
		fields += `,"id":` + rawjson.Quote(l.id)
	}
	return fields
}

// add appends a change of a draft, given the text of its other fields.
func (diff *Difference) add(key string, fields ...string) {
	if len(diff.Changes) > 0 {
		diff.Changes = append(diff.Changes, ',')
	}
	diff.Changes = append(append(diff.Changes, `{"draft":`...), rawjson.Quote(key)...)
	for _, field := range fields {
		diff.Changes = append(diff.Changes, field...)
	}
	diff.Changes = append(diff.Changes, '}')
}

// Whole returns the shortest list of changes that shows the set to a reader.
func (s *Set) Whole() string { return "[" + string(s.Since(nil).Changes) + "]" }

// Compacted returns a list of changes that can stand in for all that made the set. Unlike Whole, it
// says which drafts were cut.
func (s *Set) Compacted() string {
	var diff Difference
	for _, d := range s.drafts {
		diff.addDraft(d, heldDraft{})
		if d.cut {
			diff.add(d.key, `,"cut":true`)
		}
	}
	return "[" + string(diff.Changes) + "]"
}
