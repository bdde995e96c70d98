package fold

import "github.com/chatfold/chatfold/internal/history"

// Entry is one object of the chat, as its blob spelled it.
type Entry struct {
	Text string
	Key  string // opaque; entries with one id and type share it; empty for an entry without an id
}

// NewEntry finds the key of an object.
func NewEntry(text string) Entry { return Entry(history.NewEntry(text)) }

// HasEntryWithoutID reports whether a list has an entry that is matched by all of its fields.
func HasEntryWithoutID(value string) bool { return history.HasEntryWithoutID(value) }

// Step is what one blob did to a history. It never changes once made.
type Step struct {
	BlobID   int64
	ThreadTS string
	ParentTS string
	Clears   bool // earlier entries are neither shown nor matched
	Entries  []Entry
}

func (s Step) internal() history.Step {
	entries := convert(s.Entries, func(entry Entry) history.Entry { return history.Entry(entry) })
	return history.Step{BlobID: s.BlobID, ThreadTS: s.ThreadTS, ParentTS: s.ParentTS, Clears: s.Clears, Entries: entries}
}

// Standing returns the index of the first step that still shows: the last one that clears, or 0.
func Standing(steps []Step) int {
	return history.Standing(convert(steps, func(s Step) history.Step { return history.Step{Clears: s.Clears} }))
}

// History is a chat as folded so far. Rewinding it is cutting steps. The zero value is empty.
type History struct {
	folded history.History
	steps  []Step
}

// Steps returns the steps, valid until the history next changes.
func (h *History) Steps() []Step { return h.steps }

// Cut keeps the first steps.
func (h *History) Cut(keep int) error {
	if err := h.folded.Cut(keep); err != nil {
		return err
	}
	clear(h.steps[keep:])
	h.steps = h.steps[:keep]
	return nil
}

// Push appends a step that was folded earlier or elsewhere. Its entries may lack their Text, for as
// long as no snapshot brings an entry without an id.
func (h *History) Push(step Step) {
	h.folded.Push(step.internal())
	h.steps = append(h.steps, step)
}

// Fold appends the step of a blob with this value, and returns it.
func (h *History) Fold(blob *Blob, value string) Step {
	folded := h.folded.Fold(blob.internal(), value)
	entries := convert(folded.Entries, func(entry history.Entry) Entry { return Entry(entry) })
	step := Step{BlobID: blob.ID, ThreadTS: blob.ThreadTS, ParentTS: blob.ParentTS, Clears: folded.Clears, Entries: entries}
	h.steps = append(h.steps, step)
	return step
}

// Messages returns what the chat shows as a JSON array, given the counts of Chain.Alternatives.
func (h *History) Messages(view *View, alternatives map[string]int) string {
	return h.folded.Messages((*history.View)(view), alternatives)
}

// View is what a reader may see of an entry. Goroutines may share one. A nil View hides nothing,
// and is for entries that have been through a view already.
type View history.View

// NewView returns the standard view, showing these fields too and hiding these categories too.
func NewView(fields, hiddenCategories []string) *View {
	return (*View)(history.NewView(fields, hiddenCategories))
}

// Messages returns each of a step's entries as a message. It applies no edit: History.Messages does.
func (v *View) Messages(step Step) []Message {
	return convert((*history.View)(v).Messages(step.internal()), func(m history.Message) Message {
		return Message{Text: m.Text, IsUser: m.IsUser}
	})
}

// Value returns a chat blob's value as a reader may get it: its objects seen through the view, or null
// if it is not a list. Folding that gives the same messages as folding the blob itself, unless it is a
// snapshot for which HasEntryWithoutID is true.
func (v *View) Value(value string) string { return (*history.View)(v).Value(value) }

// Message is an entry, stamped and seen through a view.
type Message struct {
	Text   string // a user's message still lacks its alternative_count
	IsUser bool
}

// Append appends the message as the chat shows it, given its checkpoint's count of alternatives.
func (m Message) Append(text []byte, alternatives int) []byte {
	return history.Message{Text: m.Text, IsUser: m.IsUser}.Append(text, alternatives)
}
