package history

import (
	"errors"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// Entry is one object of the chat, as its blob spelled it.
type Entry struct {
	Text string
	Key  string // opaque; entries with one id and type share it; empty for an entry without an id
}

// NewEntry finds the key of an object.
func NewEntry(text string) Entry {
	return Entry{Text: text, Key: keyOf(rawjson.MembersWhere(text, IsKeyField))}
}

// IsKeyField reports whether the key of an entry depends on a field.
func IsKeyField(name string) bool { return name == "message_id" || name == "message_type" }

func keyOf(entry rawjson.Object) string {
	id := entry.Get("message_id")
	if id == rawjson.Null || id == "false" {
		return ""
	}
	return rawjson.Canonical(id) + rawjson.Canonical(entry.Get("message_type"))
}

// HasEntryWithoutID reports whether a list has an entry that is matched by all of its fields.
func HasEntryWithoutID(list string) bool {
	for _, item := range rawjson.Items(list) {
		if rawjson.IsObject(item) && NewEntry(item).Key == "" {
			return true
		}
	}
	return false
}

// Step is what one blob did to a history. It never changes once made.
type Step struct {
	BlobID   int64
	ThreadTS string
	ParentTS string
	Clears   bool // earlier entries are neither shown nor matched
	Entries  []Entry
}

// Standing returns the index of the first step that still shows: the last one that clears, or 0.
func Standing(steps []Step) int {
	for i := len(steps) - 1; i > 0; i-- {
		if steps[i].Clears {
			return i
		}
	}
	return 0
}

// History is a chat as folded so far. Rewinding it is cutting steps. The zero value is empty.
type History struct {
	steps []Step
	held  *Held // the entries of the standing steps; nil until a snapshot asks
}

// Steps returns the steps, valid until the history next changes.
func (h *History) Steps() []Step { return h.steps }

// Cut keeps the first steps.
func (h *History) Cut(keep int) error {
	if keep < 0 || keep > len(h.steps) {
		return errors.New("keep is beyond the history's steps")
	}
	if keep < len(h.steps) {
		clear(h.steps[keep:])
		h.steps, h.held = h.steps[:keep], nil
	}
	return nil
}

// Push appends a step that was folded earlier or elsewhere. Its entries may lack their Text, for as
// long as no snapshot brings an entry without an id.
func (h *History) Push(step Step) {
	h.steps = append(h.steps, step)
	if step.Clears {
		h.held = nil
	} else if h.held != nil {
		h.held.Add(step.Entries...)
	}
}

// Fold appends the step of a blob with this value, and returns it.
func (h *History) Fold(blob *Blob, value string) Step {
	step := h.StepOf(blob, value)
	h.Push(step)
	return step
}

// StepOf returns the step that Fold would append.
func (h *History) StepOf(blob *Blob, value string) Step {
	step := Step{BlobID: blob.ID, ThreadTS: blob.ThreadTS, ParentTS: blob.ParentTS}
	step.Clears = blob.Action == Delta && !rawjson.IsList(value)
	for _, item := range rawjson.Items(value) {
		if !rawjson.IsObject(item) {
			continue
		}
		entry := NewEntry(item)
		if blob.Action == Delta || !h.holds(entry) {
			// A copy, or one new entry would keep its whole snapshot alive.
			entry.Text = strings.Clone(item)
			step.Entries = append(step.Entries, entry)
		}
	}
	return step
}

func (h *History) holds(entry Entry) bool {
	if h.held == nil {
		h.held = NewHeld()
		for _, step := range h.steps[Standing(h.steps):] {
			h.held.Add(step.Entries...)
		}
	}
	return h.held.Has(entry)
}

// Messages returns what the chat shows as a JSON array, given each checkpoint's count of alternatives.
func (h *History) Messages(view *View, alternatives map[string]int) string {
	transcript := Transcript{view: view, history: History{steps: h.steps[Standing(h.steps):]}}
	for _, step := range transcript.history.steps {
		transcript.shown = append(transcript.shown, transcript.next().Next(step))
	}
	return transcript.Messages(alternatives)
}
