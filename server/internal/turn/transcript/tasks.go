package transcript

import (
	"slices"
	"strings"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// Task is one run of one step. An adapter that watches its agent tells of each, in the order in which they ended,
// since a checkpoint shows neither what a subgraph said and summarized, nor what was said after it.
type Task struct {
	// Path is the tasks that it runs in, and then itself, each as name:id. An empty name is a step that is not known.
	Path []string `json:"path"`
	// Number counts the steps of its graph. Tasks with the same one ran side by side.
	Number int `json:"step"`
	// Open says that it has not finished.
	Open bool `json:"open"`
	// Messages are what it wrote that its graph did not hold.
	Messages []Message `json:"messages"`
	// Tools are those that an open task has begun.
	Tools []ToolRun `json:"tools"`
}

// ToolRun is a call that has begun. It is under way unless it has returned or thrown.
type ToolRun struct {
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	Threw    bool     `json:"threw"`
	Returned bool     `json:"returned"`
	Result   *Message `json:"result"`
}

func nameOf(segment string) string {
	name, _, _ := strings.Cut(segment, ":")
	return name
}

func (t *Task) depth() int { return len(t.Path) - 1 }

func (t *Task) name() string { return nameOf(t.Path[t.depth()]) }

// said is a message that is news to the chat's state.
type said struct {
	format.Message
	given Message
	// task is the one that first wrote it, and remover the one that took it out again. Either may be nil.
	task, remover *Task
	// isMade says that the server made it, and isHidden that it is meant for the model.
	isMade, isHidden bool
	// isUnchecked says that it must not show, as a guardrail will never see it.
	isUnchecked bool
	// isDecision says that an approval wrote it. An error is then a person's refusal, which may bear no other mark.
	isDecision bool
}

func (s *said) is(speaker format.Speaker) bool { return s.Entry != nil && s.Entry.Speaker == speaker }

// work is the tasks of one request, and what they said.
type work struct {
	*writer
	said []*said
	byID map[string]*said
	// tasks are by their path, and siblings by that of the task whose graph they belong to.
	tasks    map[string]*Task
	siblings map[string][]*Task
	// passedOn has, for each finished task, the ids that it wrote.
	passedOn map[*Task]map[string]bool
}

func pathKey(path []string) string { return strings.Join(path, "|") }

// readTasks takes isResumed to say that the first tasks go on after asking the user.
func (w *writer) readTasks(tasks []Task, isResumed bool) *work {
	all := &work{writer: w, byID: map[string]*said{}, tasks: map[string]*Task{}, siblings: map[string][]*Task{}, passedOn: map[*Task]map[string]bool{}}
	for i := range tasks {
		task := &tasks[i]
		if len(task.Path) == 0 {
			continue
		}
		graph := pathKey(task.Path[:task.depth()])
		all.tasks[pathKey(task.Path)], all.siblings[graph] = task, append(all.siblings[graph], task)
		step := all.graphOf(task, task.depth()).Step(task.name())
		messages := w.readAll(task.Messages)
		markByWriters(messages, []*format.Step{step}, isResumed)
		all.apply(task, messages)
		isResumed = isResumed && step.Role == format.ToolsStep
	}
	return all
}

// apply does to the messages so far what a task's writes did to its graph's.
func (w *work) apply(task *Task, messages []*said) {
	w.passedOn[task] = map[string]bool{}
	for _, message := range messages {
		earlier := w.byID[message.ID]
		switch {
		case message.RemovesAll:
			for _, one := range w.said {
				if one.remover == nil && slices.Equal(one.task.Path[:min(task.depth(), len(one.task.Path))], task.Path[:task.depth()]) {
					one.remover = task
				}
			}
		case earlier != nil && (message.Removes || message.Entry == nil): // a summary may take the id of a message
			earlier.remover = task
		case earlier != nil:
			earlier.Message, earlier.given.Raw, earlier.remover = message.Message, message.given.Raw, nil
		case message.Entry != nil:
			message.task, w.byID[message.ID], w.said = task, message, append(w.said, message)
		}
		w.passedOn[task][message.ID] = !message.Removes
		if earlier == nil && message.Entry != nil {
			for _, call := range message.Entry.Tool.Calls {
				w.callers[call.ID] = task
			}
		}
	}
}

// graphOf returns the graph at a depth of a task's path.
func (w *work) graphOf(task *Task, depth int) *format.Graph {
	graph := w.Graph
	for _, segment := range task.Path[:depth] {
		graph = graph.Inside(nameOf(segment))
	}
	return graph
}

// waitAt is a message as it stands in the graph at a depth of its task's path, before the steps from a number on.
// It also returns the tasks that have begun there since, and have not finished.
func (w *work) waitAt(message *said, depth, before int) (waiting wait, open []string) {
	path := message.task.Path
	waiting = w.waitOf(w.graphOf(message.task, depth), message, []string{nameOf(path[depth])}, depth)
	own := w.tasks[pathKey(path[:depth+1])]
	for _, task := range w.siblings[pathKey(path[:depth])] {
		switch {
		case own == nil || task.Number <= own.Number || task.Number >= before:
		case task.Open:
			open = append(open, task.name())
		case !slices.Contains(waiting.passed, task.name()):
			waiting.passed = append(waiting.passed, task.name())
		}
	}
	return waiting, open
}

func (w *work) namesIn(path []string) (names []string) {
	for _, task := range w.siblings[pathKey(path)] {
		names = append(names, task.name())
	}
	return names
}

// removal says what the chat makes of a message that its graph no longer holds.
func (w *work) removal(message *said) removal {
	depth := message.remover.depth()
	if message.is(format.User) || depth > message.task.depth() {
		return stays
	}
	waiting, _ := w.waitAt(message, depth, message.remover.Number)
	return waiting.removal([]string{message.remover.name()}, w.namesIn(message.task.Path[:depth]))
}

type removal int

const (
	stays    removal = iota // it was said, and a summary took its place
	goes                    // a guardrail took it away
	withheld                // a summary took it before a guardrail saw it
)

func (w wait) removal(removers, seen []string) removal {
	if slices.ContainsFunc(removers, func(name string) bool {
		step := w.graph.Step(name)
		return w.effect(step) != format.Harmless && (!step.Summarizes || step.IsEvident)
	}) && w.isDue(removers) {
		return goes
	}
	w.passed = slices.Concat(w.passed, removers)
	if w.graph.Steps == nil && (len(w.graph.Declared) > 0 || hasGuardrail(w.graph, seen)) && w.isDue(removers) ||
		w.graph.Steps != nil && w.isDue(removers) {
		return withheld
	}
	return stays
}

// standing returns what was said, less what was taken back and what a subgraph's node did not pass on. Of a message
// that has been removed, the next one that its graph kept decides the second.
func (w *work) standing() (messages []*said) {
	nextKept := map[string]bool{}
	for _, message := range slices.Backward(w.said) {
		graph := pathKey(message.task.Path[:message.task.depth()])
		isPassedOn, isDecided := nextKept[graph]
		if message.remover == nil || !isDecided || message.remover.depth() < message.task.depth() {
			isPassedOn = w.isPassedOn(message)
		}
		if message.remover == nil {
			nextKept[graph] = isPassedOn
		} else if fate := w.removal(message); fate == goes {
			continue
		} else {
			message.isUnchecked = fate == withheld
		}
		if isPassedOn {
			messages = append(messages, message)
		}
	}
	slices.Reverse(messages)
	return messages
}

func (w *work) isPassedOn(message *said) bool {
	for depth := range message.task.depth() {
		if outer := w.tasks[pathKey(message.task.Path[:depth+1])]; outer != nil && !outer.Open && !w.passedOn[outer][message.ID] {
			return false
		}
	}
	return true
}

// markByWriters marks an approval's decisions, and what steps have put in the user's role for the model: a middleware's
// reminder, or a tool's screenshot. A tool that has asked the user may pass on their own words.
func markByWriters(messages []*said, steps []*format.Step, hasAsked bool) {
	all := func(roles ...format.Role) bool {
		return len(steps) > 0 && !slices.ContainsFunc(steps, func(step *format.Step) bool { return !slices.Contains(roles, step.Role) })
	}
	byMiddleware, byTools, afterResult := all(format.HookStep, format.ModelStep), all(format.ToolsStep) && !hasAsked, false
	for _, message := range messages {
		message.isDecision = all(format.ApprovalStep)
		afterResult = afterResult || message.is(format.Tool)
		if message.is(format.User) && !message.given.Changed && (byMiddleware || byTools && afterResult) {
			message.isHidden = true
		}
	}
}
