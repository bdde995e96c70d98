package chats

import (
	"iter"
	"slices"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/history"
)

// History is the fold of one chain. It never changes, and goroutines may share it.
type History struct {
	cursor fold.Cursor
	steps  []history.Step
	shown  []shownStep // one per step

	// For the entry in memory: the serial of the chat that it was folded for, the cost of the blobs
	// folded since it was last saved, and its weight then.
	serial               int64
	unsaved, savedWeight int
}

// shownStep is a step seen through the view. The sums make totals cheap for a history of any length.
type shownStep struct {
	messages []history.Message
	standing int // index of the last step so far that clears
	total    int // messages that show, so far
	weight   int // bytes held, so far
}

// Step returns a step, and its entries seen through the view.
func (h *History) Step(i int) (history.Step, []history.Message) {
	return h.steps[i], h.shown[i].messages
}

// Total counts the messages that show.
func (h *History) Total() int { return h.last().total }

// Newest yields the last n messages that show, oldest first, each with its step.
func (h *History) Newest(n int) iter.Seq2[*history.Step, history.Message] {
	return func(yield func(*history.Step, history.Message) bool) {
		skip, from := max(0, h.Total()-n), h.last().standing
		passed, _ := slices.BinarySearchFunc(h.shown[from:], skip+1, func(s shownStep, total int) int { return s.total - total })
		for i := from + passed; i < len(h.steps); i++ {
			messages := h.shown[i].messages
			for _, message := range messages[max(0, len(messages)-(h.shown[i].total-skip)):] {
				if !yield(&h.steps[i], message) {
					return
				}
			}
		}
	}
}

func (h *History) last() shownStep {
	if h == nil || len(h.shown) == 0 {
		return shownStep{}
	}
	return h.shown[len(h.shown)-1]
}

func (h *History) weight() int { return h.last().weight }

// cut returns the first steps, as the start of a history that nobody else can see yet.
func (h *History) cut(keep int) *History {
	return &History{steps: h.steps[:keep:keep], shown: h.shown[:keep:keep], unsaved: h.unsaved, savedWeight: h.savedWeight}
}

// push appends to a history that nobody else can see yet.
func (h *History) push(view *fold.View, step history.Step) {
	const perStep, perEntry = 256, 96
	next := h.last()
	if step.Clears {
		next.standing, next.total = len(h.steps), 0
	}
	next.messages = view.Messages(step)
	next.total += len(next.messages)
	next.weight += perStep
	for i, entry := range step.Entries {
		// An eighth on top stands for the allocator's rounding.
		next.weight += perEntry + (len(entry.Text)+len(entry.Key)+len(next.messages[i].Text))*9/8
	}
	h.steps, h.shown = append(h.steps, step), append(h.shown, next)
}
