package transcript

import (
	"math"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// Step is what an adapter says of one checkpoint of the top-level graph, against its parent.
type Step struct {
	ID   string `json:"-"`
	Time string `json:"time"`
	// Ran are the steps whose work it saves. There are none if it holds an input, or the application wrote it.
	Ran []string `json:"ran"`
	// Skipped says that it stands for more steps than those, which were not saved.
	Skipped bool `json:"skipped"`
	// Resumed says that they went on after asking the user.
	Resumed bool     `json:"resumed"`
	Next    []string `json:"next"`
	// Seen are the steps that have ever run in the thread.
	Seen []string `json:"seen"`

	// Messages are the new and the changed ones, in the state's order. Kept counts the parent's that are still there.
	Messages []Message `json:"messages"`
	Removed  []string  `json:"removed"`
	Kept     int       `json:"kept"`

	// Closes says that it ends a turn whose remaining steps will never run.
	Closes bool `json:"closes"`
	// Earlier are the replies in the parent's last turn, and Pending the steps that were due there. They come if a saver
	// that kept no Record wrote the parent: those that are not in the chat, it was holding back.
	Earlier []Message `json:"earlier"`
	Pending []string  `json:"pending"`

	// Watched says that Tasks are all that have run since the parent.
	Watched bool   `json:"watched"`
	Tasks   []Task `json:"tasks"`
}

// Advance returns what a checkpoint adds to its parent's chat.
func Advance(chat Chat, step Step, options Options) Page {
	w := newWriter(options, chat, step.Time, step.Seen)
	if step.Earlier != nil {
		w.chat.Record.Next = step.Pending
		for _, message := range w.readAll(step.Earlier) {
			if _, inChat := chat.Find(message.ID); !inChat {
				w.add(message, nil, nil)
			}
		}
	}
	tasks := w.readTasks(step.Tasks, step.Resumed)
	saved := w.readAll(step.Messages)
	ran := slices.Clone(step.Ran)
	for _, task := range tasks.siblings[""] {
		if !slices.Contains(ran, task.name()) {
			ran = append(ran, task.name())
		}
	}
	var steps []*format.Step
	for _, name := range step.Ran {
		steps = append(steps, w.Graph.Step(name))
	}
	if !step.Skipped {
		markByWriters(saved, steps, step.Resumed)
	}
	isInput := func(name string) bool { return w.Graph.Step(name).Role == format.InputStep }
	if step.Closes || slices.ContainsFunc(step.Next, isInput) || slices.ContainsFunc(step.Ran, isInput) {
		w.abandon()
	}
	w.settleHeld(step, saved, ran)
	w.settleUnsent(saved, len(ran) > 0)
	if !step.Watched && mayHaveGap(step, saved, steps) {
		w.notice("gap-"+step.ID, gapText)
		w.warn("the chat leaves items out: messages were summarized before they were saved; run the graph through saver.run or saver.handle")
	}

	for _, message := range tasks.restored(saved) {
		if message.Entry == nil {
			continue
		}
		waiting := w.waitOf(w.Graph, message, step.Ran, 0)
		if message.task != nil {
			waiting, _ = tasks.waitAt(message, 0, math.MaxInt)
		}
		w.add(message, waiting.by, waiting.passed)
	}
	w.release(func(held Held) bool { return waitOf(w.Graph, held).isDue(step.Next) })
	w.page.Record.Next = nil
	if len(w.page.Record.Held) > 0 {
		w.page.Record.Next = step.Next
	}
	if len(ran) > 0 {
		w.page.Record.Hidden, w.page.Record.IsAhead = nil, false
	}
	return w.page
}

// settleHeld notes which steps the held entries have passed, and which of them those steps have removed.
func (w *writer) settleHeld(step Step, saved []*said, ran []string) {
	removed := map[string]bool{}
	for _, id := range step.Removed {
		removed[id] = true
	}
	for _, message := range saved {
		removed[message.ID] = message.Entry == nil
	}
	var kept []Held
	for _, held := range w.page.Record.Held {
		if removed[held.Entry.ID()] && canBeRewritten(held.Entry) {
			switch fate := waitOf(w.Graph, held).removal(ran, step.Seen); {
			case fate == goes || len(ran) == 0: // the application itself took it out
				held.Entry = Stored{}
			case fate == withheld:
				held.Entry = w.withhold(held.Entry)
			}
		}
		if held.Entry.JSON != "" {
			held.Passed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(held.Passed, ran))))
			kept = append(kept, held)
		}
	}
	w.setHeld(kept)
}

// settleUnsent forgets the user's messages that have reached the state. A reducer may have given them other ids.
func (w *writer) settleUnsent(saved []*said, hasRun bool) {
	var lacking []format.JSON
	for _, raw := range w.page.Record.Unsent {
		unsent := w.read(Message{Raw: raw})
		same := slices.IndexFunc(saved, func(message *said) bool {
			return message.ID == unsent.ID || message.is(format.User) && unsent.Entry != nil && !message.isHidden && message.Entry.Content == unsent.Entry.Content
		})
		if same >= 0 && saved[same].ID != unsent.ID {
			saved[same].isHidden = true
		} else if same < 0 && !hasRun {
			lacking = append(lacking, raw)
		}
	}
	w.page.Record.Unsent = lacking
}

// restored returns a checkpoint's messages, each with the task that wrote it, and with those that were said and
// removed before it was saved. Each of those goes before the next one that was kept.
func (w *work) restored(saved []*said) (all []*said) {
	isSaved := map[string]bool{}
	for _, message := range saved {
		isSaved[message.ID] = message.Entry != nil
	}
	before := map[string][]*said{}
	var removed []*said
	for _, message := range w.standing() {
		if isSaved[message.ID] {
			before[message.ID], removed = removed, nil
		} else if message.remover != nil && !message.given.Unnamed {
			removed = append(removed, message)
		}
	}
	for _, message := range saved {
		if written := w.byID[message.ID]; written != nil && message.Entry != nil {
			message.task, message.isHidden = written.task, message.isHidden || written.isHidden
			message.isDecision = written.isDecision
			all = append(all, before[message.ID]...)
		}
		all = append(all, message)
	}
	return append(all, removed...)
}

// mayHaveGap reports whether messages may have come and gone between two checkpoints: in a subgraph, or in steps that
// were not saved.
func mayHaveGap(step Step, saved []*said, ran []*format.Step) bool {
	first := slices.IndexFunc(saved, func(message *said) bool { return message.Entry != nil && !message.given.Changed })
	summary := slices.IndexFunc(saved, func(message *said) bool { return message.IsSummary })
	kept := step.Kept
	if summary >= 0 && saved[summary].given.Changed {
		kept--
	}
	switch {
	case first < 0:
		return false
	case !step.Skipped:
		// A summary has a step of its own. If one step brings it with other messages, a subgraph made it.
		return summary >= 0 && slices.ContainsFunc(ran, func(step *format.Step) bool { return step.Role != format.InputStep })
	case kept == 0:
		return summary >= 0 || len(step.Removed) > 0 || !saved[first].is(format.User)
	}
	// A subgraph's summary takes the place of one message, and removes no other from the top-level graph.
	return summary >= 0 && len(step.Removed) == 0
}

// Send returns what a user's message adds to a chat before the agent has it.
func Send(chat Chat, message, time string, options Options) Page {
	w := newWriter(options, chat, time, nil)
	w.add(w.made(message), nil, nil)
	w.release(func(Held) bool { return false })
	w.page.Record.Unsent = append(slices.Clone(chat.Record.Unsent), format.JSON(message))
	return w.page
}

// FindUnsent returns the user's message with an id if the state lacks it, and else the empty text.
func (r Record) FindUnsent(id string) format.JSON {
	at := slices.IndexFunc(r.Unsent, func(raw format.JSON) bool { return gjson.Get(string(raw), "id").Str == id })
	if at < 0 {
		return ""
	}
	return r.Unsent[at]
}
