package transcript

import (
	"maps"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// wait is a message that may have to wait for a guardrail, in one graph.
type wait struct {
	graph *format.Graph
	// isResult is false for an answer.
	isResult, hasCalls bool
	by, passed         []string
}

func waitOf(graph *format.Graph, held Held) wait {
	return wait{graph, held.Entry.Speaker() == format.Tool, len(held.Entry.calls()) > 0, held.By, held.Passed}
}

func (w wait) effect(step *format.Step) format.Effect {
	if w.isResult {
		return step.Results
	}
	return step.Answers
}

// isModel reports whether a step is where the message is handed back to a model, past all its guardrails.
func (w wait) isModel(name string) bool {
	return slices.Contains(w.by, name) || w.graph.Step(name).Role == format.ModelStep
}

// isDue reports whether a step that may rewrite the message can still run, when these come next.
func (w wait) isDue(next []string) bool {
	if w.graph.Steps != nil {
		return len(w.guards(next)) > 0
	}
	if len(next) > 0 && slices.ContainsFunc(w.graph.Declared, func(name string) bool { return !slices.Contains(w.passed, name) }) {
		return true
	}
	// Without the graph, any step may lead to one. But once its tools run, an answer has been acted on.
	return !slices.ContainsFunc(w.passed, w.isModel) && slices.ContainsFunc(next, func(name string) bool {
		step := w.graph.Step(name)
		return !w.isModel(name) && !step.IsTrusted && (w.isResult || step.Role != format.ToolsStep)
	})
}

// isUnchecked is isDue for a message whose steps will never run, and which is lost to the chat if it was. So where
// the graph is not known, it takes more than doubt: a step that was due, or a guardrail among those that were seen.
func (w wait) isUnchecked(next, seen []string) bool {
	if w.graph.Steps != nil || !w.isDue(next) {
		return w.isDue(next)
	}
	return len(w.graph.Declared) > 0 || hasGuardrail(w.graph, seen) ||
		slices.ContainsFunc(next, func(name string) bool { return w.effect(w.graph.Step(name)) != format.Harmless })
}

func hasGuardrail(graph *format.Graph, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		step := graph.Step(name)
		return step.Answers == format.Rewrites || step.Results == format.Rewrites
	})
}

// guards returns the steps of a known graph that the message waits for, by name.
func (w wait) guards(next []string) (names []string) {
	near := reachable(w.graph, next, w.isModel)
	if slices.ContainsFunc(w.passed, w.isModel) {
		near = nil
	}
	ending := w.leadingToEnd(near)
	for _, name := range slices.Sorted(maps.Keys(reachable(w.graph, next, func(string) bool { return false }))) {
		step := w.graph.Step(name)
		effect := w.effect(step)
		switch {
		case slices.Contains(w.passed, name):
		case step.IsFinal && w.hasCalls && !slices.Contains(next, name):
		case step.IsDeclared, near[name] && (effect == format.Rewrites || effect == format.MayRewrite && (w.isResult || ending[name])):
			names = append(names, name)
		}
	}
	return names
}

// reachable returns the steps that can run from some on, without any of those at which the search stops.
func reachable(graph *format.Graph, from []string, stops func(string) bool) map[string]bool {
	found, queue, hasAll := map[string]bool{}, slices.Clone(from), false
	for i := 0; i < len(queue); i++ {
		name := queue[i]
		if found[name] || stops(name) {
			continue
		}
		found[name] = true
		if step := graph.Step(name); !step.Anywhere {
			queue = append(queue, step.To...)
		} else if !hasAll {
			queue, hasAll = append(queue, after(graph, name)...), true
		}
	}
	return found
}

// after returns the steps that may follow one.
func after(graph *format.Graph, name string) []string {
	if step := graph.Step(name); !step.Anywhere {
		return step.To
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(graph.Steps)), func(name string) bool { return graph.Step(name).Role == format.InputStep })
}

// leadingToEnd returns those of some steps from which the graph can end by way of them alone.
func (w wait) leadingToEnd(among map[string]bool) map[string]bool {
	var queue []string
	before := map[string][]string{}
	for name := range among {
		step := w.graph.Step(name)
		if step.Ends || w.graph.Steps[name] == nil {
			queue = append(queue, name)
		}
		for _, to := range step.To {
			before[to] = append(before[to], name)
		}
	}
	ending := map[string]bool{}
	for i := 0; i < len(queue); i++ {
		if name := queue[i]; !ending[name] {
			ending[name], queue = true, append(queue, before[name]...)
		}
	}
	return ending
}

// callersOf is for a result whose call was not seen: the steps that can lead to its tools.
func callersOf(graph *format.Graph, tools []string) (callers []string) {
	for _, name := range slices.Sorted(maps.Keys(graph.Steps)) {
		step := graph.Steps[name]
		leads := step.Anywhere || slices.ContainsFunc(step.To, func(to string) bool { return slices.Contains(tools, to) })
		if leads && step.Role == format.OwnStep && !step.IsEvident {
			callers = append(callers, name)
		}
	}
	return callers
}

// Voice is whether what a model says in one step may be shown as it comes.
type Voice struct {
	Streams bool `json:"streams,omitempty"`
	// Suspects are the steps that hold its answers back, unless one of them is a guardrail for certain. Declaring
	// them harmless makes it stream.
	Suspects []string `json:"suspects,omitempty"`
	// ShowsProgress says that readers may see what the step and its tools are doing. That may quote an answer or a
	// result, so no guardrail may await either.
	ShowsProgress bool `json:"progress,omitempty"`
}

// AnyStep ends the path of all steps in a graph that is not known.
const AnyStep = "*"

// Voices returns the voice of every step of a known graph, by the names of the steps that lead into it, joined by |.
func Voices(graph *format.Graph) map[string]Voice {
	voices := map[string]Voice{}
	addVoices(voices, graph, nil, around{holders: map[string]*format.Step{}})
	return voices
}

// around is what the graphs around a step do to its messages.
type around struct {
	holders       map[string]*format.Step // of answers
	hidesProgress bool
}

// nearGuardrails returns the steps whose tools' results may be rewritten before readers get them, and those that read
// messages which wait for them.
func nearGuardrails(graph *format.Graph) map[string]bool {
	near := map[string]bool{}
	for name, step := range graph.Steps {
		if step.Role == format.InputStep {
			continue
		}
		result := wait{graph: graph, isResult: true, by: []string{name}}
		var ofAnswers []string
		if step.Role == format.ToolsStep {
			result.by = callersOf(graph, []string{name})
		} else {
			ofAnswers = wait{graph: graph, by: result.by}.guards(after(graph, name))
		}
		ofResults := result.guards(after(graph, name))
		near[name] = near[name] || step.WrapsTools || step.IsEvident || len(ofResults) > 0
		for _, guard := range append(ofAnswers, ofResults...) {
			near[guard] = true
		}
	}
	return near
}

func addVoices(voices map[string]Voice, graph *format.Graph, path []string, outer around) {
	isNear := nearGuardrails(graph)
	for name, step := range graph.Steps {
		holders, isHeld := maps.Clone(outer.holders), outer.hidesProgress || isNear[name]
		for _, guard := range (wait{graph: graph, by: []string{name}}).guards(after(graph, name)) {
			holders[guard] = graph.Step(guard)
		}
		if step.IsDeclared {
			holders[name] = step
		}
		inner := append(slices.Clone(path), name)
		if step.Inner != nil {
			addVoices(voices, step.Inner, inner, around{holders, isHeld})
		}
		maps.Copy(holders, step.Wrappers)
		// What a step of the application's asks a model on the way to an agent is mostly which agent to go to.
		if step.Role == format.OwnStep || step.Role == format.InputStep {
			for later := range reachable(graph, after(graph, name), func(other string) bool { return other == name }) {
				if agent := graph.Step(later); agent.Inner != nil && !agent.IsTrusted {
					holders[later] = agent
				}
			}
		}
		voice := voiceOf(holders)
		// No model speaks for the agent in its tools' step, so there the holders of answers do not count.
		voice.ShowsProgress = !isHeld && (voice.Streams || step.Role == format.ToolsStep && len(outer.holders) == 0)
		voices[strings.Join(inner, "|")] = voice
		if step.Role == format.OwnStep {
			if !step.IsTrusted {
				holders[name] = &format.Step{} // for whatever graph it may run
			}
			voice = voiceOf(holders)
			voice.ShowsProgress = !isHeld && voice.Streams
			voices[strings.Join(append(inner, AnyStep), "|")] = voice
		}
	}
}

func voiceOf(holders map[string]*format.Step) Voice {
	for _, step := range holders {
		if step.IsEvident {
			return Voice{}
		}
	}
	return Voice{Streams: len(holders) == 0, Suspects: slices.Sorted(maps.Keys(holders))}
}
