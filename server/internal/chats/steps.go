package chats

import (
	"slices"
	"strings"

	"github.com/chatfold/chatfold/fold/history"
)

// stepList is a history's steps, and what each shows. Once others can see a list it never changes.
//
// Lists share their steps in two ways. A list that only appends to the cached one takes over its arrays,
// and writes into the room after their end: one successor may, so that needs the entry's lock for folding.
// Any other list refers to a base for its first steps.
//
// A step may have dropped its texts, and keep only its entries' keys. That is all that folding
// and editing need of it, and a reader who wants its messages finds them again in its blob.
type stepList struct {
	base  *stepList // has no base itself; nil if from is 0
	from  int       // the index of steps[0]
	steps []history.Step
	shown []shownStep
}

// shownStep also carries sums over all steps so far, which make totals cheap for a history of any length.
type shownStep struct {
	history.Shown
	mayDropTexts bool

	lastEdit  int // one more than the index of the last step that edits an earlier one; 0 if none does
	entries   int
	bytes     int // of the entries as they were written
	weight    int // of memory
	droppable int // that part of the weight which dropping texts would free
}

func (l *stepList) len() int { return l.from + len(l.steps) }

func (l *stepList) at(i int) (*history.Step, *shownStep) {
	if i < l.from {
		return l.base.at(i)
	}
	return &l.steps[i-l.from], &l.shown[i-l.from]
}

// sums returns the sums over the first so many steps.
func (l *stepList) sums(count int) *shownStep {
	if count == 0 {
		return &shownStep{}
	}
	_, shown := l.at(count - 1)
	return shown
}

func (l *stepList) last() *shownStep { return l.sums(l.len()) }

// after returns a list that starts with the first steps of this one, which has no base.
func (l *stepList) after(keep int) *stepList {
	if keep == 0 {
		return &stepList{}
	}
	return &stepList{base: l, from: keep}
}

// flat returns the list without a base.
func (l *stepList) flat() *stepList {
	if l.base == nil {
		return l
	} else if len(l.steps) == 0 {
		return &stepList{steps: l.base.steps[:l.from:l.from], shown: l.base.shown[:l.from:l.from]}
	}
	return &stepList{steps: slices.Concat(l.base.steps[:l.from], l.steps), shown: slices.Concat(l.base.shown[:l.from], l.shown)}
}

// layout goes on from the list's end. Each step that it lays out must be pushed before the next.
func (l *stepList) layout(view *history.View) *history.Layout {
	return history.NewLayout(view, l.len(), func(i int) (*history.Step, *history.Shown) {
		step, shown := l.at(i)
		return step, &shown.Shown
	})
}

// push appends the step of a blob with this action. Its entries were written in so many bytes.
func (l *stepList) push(step history.Step, action history.Action, shown history.Shown, bytes int) {
	// Only keys can tell again which of a snapshot's entries were added.
	foundAgain := action == history.Delta || !slices.ContainsFunc(step.Entries, func(e history.Entry) bool { return e.Key == "" })
	l.append(step, shown, bytes, foundAgain && !shown.HasEdits())
}

func (l *stepList) append(step history.Step, shown history.Shown, bytes int, mayDropTexts bool) {
	const perStep, perEntry, perMessage = 280, 48, 40
	next := *l.last()
	next.Shown, next.mayDropTexts = shown, mayDropTexts
	next.entries, next.bytes = next.entries+len(step.Entries), next.bytes+bytes
	if len(shown.Edits) > 0 {
		next.lastEdit = l.len() + 1
	}
	keys, texts := perStep, 0
	for _, entry := range step.Entries {
		keys, texts = keys+perEntry+len(entry.Key), texts+len(entry.Text)
	}
	for _, message := range shown.Messages {
		texts += perMessage + len(message.Text)
	}
	for _, edit := range shown.Edits {
		texts += perMessage + len(edit.Message.Text)
	}
	texts += texts / 8 // the allocator's rounding
	next.weight += keys + texts
	if mayDropTexts {
		next.droppable += texts
	}
	l.steps, l.shown = append(l.steps, step), append(l.shown, next)
}

func bytesOf(step history.Step) (bytes int) {
	for _, entry := range step.Entries {
		bytes += len(entry.Text)
	}
	return bytes
}

// bytesAt is the size in which a step's entries were written, also if it lacks their texts.
func (l *stepList) bytesAt(i int) int { return l.sums(i+1).bytes - l.sums(i).bytes }

func lacksTexts(step *history.Step) bool { return len(step.Entries) > 0 && step.Entries[0].Text == "" }

// trimmed returns a copy in which the first so many steps lack their texts, if they may.
func (l *stepList) trimmed(count int) *stepList {
	trimmed := &stepList{steps: make([]history.Step, 0, l.len()), shown: make([]shownStep, 0, l.len())}
	for i := range l.len() {
		original, shown := l.at(i)
		step, laidOut := *original, shown.Shown
		dropsTexts := i < count && shown.mayDropTexts
		if dropsTexts {
			laidOut.Messages = nil
		}
		if !lacksTexts(original) {
			// Copies, since a key or a text may be part of a string that holds all the others.
			step.Entries = make([]history.Entry, len(original.Entries))
			for j, entry := range original.Entries {
				step.Entries[j].Key = strings.Clone(entry.Key)
				if !dropsTexts {
					step.Entries[j].Text = strings.Clone(entry.Text)
				}
			}
		}
		trimmed.append(step, laidOut, l.bytesAt(i), shown.mayDropTexts)
	}
	return trimmed
}
