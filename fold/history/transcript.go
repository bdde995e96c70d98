package history

import "errors"

// Transcript is a history with its steps laid out as messages. The zero value is empty, and is for
// entries that have been through a view already.
type Transcript struct {
	view    *View
	history History
	shown   []Shown // one per step
	layout  *Layout // nil after a cut
}

// Len counts the steps.
func (t *Transcript) Len() int { return len(t.shown) }

// Step returns one step, and what it shows.
func (t *Transcript) Step(index int) (*Step, *Shown) { return &t.history.steps[index], &t.shown[index] }

// Cut keeps the first steps.
func (t *Transcript) Cut(keep int) error {
	if err := t.history.Cut(keep); err != nil || keep == len(t.shown) {
		return err
	}
	clear(t.shown[keep:])
	t.shown, t.layout = t.shown[:keep], nil
	return nil
}

// Fold appends the step of a blob with this value.
func (t *Transcript) Fold(blob *Blob, value string) {
	t.shown = append(t.shown, t.next().Next(t.history.Fold(blob, value)))
}

// Restore appends a step that was laid out elsewhere, with one message for each of its entries.
func (t *Transcript) Restore(step Step, messages []Message, edits []Edit) error {
	showing := t.next().last.Total
	for _, edit := range edits {
		if step.Clears || edit.Index < 0 || edit.Index >= showing {
			return errors.New("an edit's index is beyond the messages")
		}
	}
	t.history.Push(step)
	shown := t.layout.skip(step, messages)
	shown.Edits = edits
	t.shown = append(t.shown, shown)
	return nil
}

func (t *Transcript) next() *Layout {
	if t.layout == nil {
		t.layout = NewLayout(t.view, len(t.shown), t.Step)
	}
	return t.layout
}

// Messages returns what the chat shows as a JSON array, given each checkpoint's count of alternatives.
func (t *Transcript) Messages(alternatives map[string]int) string {
	var messages []Message
	for _, shown := range t.shown[Standing(t.history.steps):] {
		for _, edit := range shown.Edits {
			messages[edit.Index] = edit.Message
		}
		messages = append(messages, shown.Messages...)
	}
	text := []byte{'['}
	for i, message := range messages {
		if i > 0 {
			text = append(text, ',')
		}
		text = message.Append(text, alternatives[message.Stamp.ThreadTS])
	}
	return string(append(text, ']'))
}
