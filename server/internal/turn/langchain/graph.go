package langchain

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

const (
	startNode, endNode = "__start__", "__end__"
	// maxNodes bounds the work on a graph, which grows with the square of its nodes. A larger one counts as unknown.
	maxNodes = 1000
)

// described is a compiled graph as a saver describes it: its nodes, by name.
type described map[string]struct {
	// Kind is "model" for the node in which createAgent calls the model, "tools" for a ToolNode, and "graph" for a
	// node that is Graph and nothing else.
	Kind string
	// To is where its edges lead. Anywhere says that one of them is conditional, and has no map.
	To       []string
	Anywhere bool
	// Own says that a hook is the application's, whatever its name. Off says that it is set to do nothing to replies.
	Own, Off bool
	// Wrappers are the middleware around a model's or a tool's call, each with whether it is the application's, if that is known.
	Wrappers map[string]*bool
	Graph    described
}

// Graph implements format.Format.
func (Format) Graph(description string, declared map[string]bool) *format.Graph {
	var nodes described
	if json.Unmarshal([]byte(description), &nodes) != nil || nodes.count() > maxNodes {
		nodes = nil
	}
	graph := declarations(declared).graph(nodes)
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if declared[name] && !strings.HasSuffix(name, wrapperSuffix) {
			graph.Declared = append(graph.Declared, name)
		}
	}
	return graph
}

func (d described) count() int {
	count := len(d)
	for _, node := range d {
		count += node.Graph.count()
	}
	return count
}

// declarations say of steps, by name, whether they rewrite messages.
type declarations map[string]bool

func (d declarations) graph(nodes described) *format.Graph {
	graph := &format.Graph{ByName: d.byName}
	if nodes == nil {
		return graph
	}
	graph.Steps = make(map[string]*format.Step, len(nodes))
	reached, isAgent := map[string]bool{startNode: true}, false
	for _, node := range nodes {
		isAgent = isAgent || node.Kind == "model"
		for _, to := range node.To {
			reached[to] = true
		}
	}
	// Only a Command can lead to a node without an edge, and it may come from any of the application's nodes.
	var unreached []string
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if !reached[name] && !nodes[startNode].Anywhere {
			unreached = append(unreached, name)
		}
	}
	for name, node := range nodes {
		step := ownStep(name)
		if middleware, hook, ok := hookOf(name); ok {
			// Only hooks of the turn's end may lie between a jump and the end.
			jumps := slices.ContainsFunc(node.To, func(to string) bool { return to == endNode || strings.HasSuffix(to, ".after_agent") })
			step = hookStep(middleware, hook, hookFacts{own: node.Own, off: node.Off, jumps: jumps})
		}
		if node.Graph != nil {
			step.Inner = d.graph(node.Graph)
		}
		switch {
		case name == startNode:
			step = &format.Step{Role: format.InputStep}
		case node.Kind == "model":
			step = &format.Step{Role: format.ModelStep, Wrappers: d.wrappers(node.Wrappers, wrapperSuffix)}
		case node.Kind == "tools":
			step = &format.Step{Role: format.ToolsStep, KeepsResults: !isAgent} // an agent's middleware may wrap them
			step.WrapsTools = len(d.wrappers(node.Wrappers, ".wrap_tool_call")) > 0
		case name == "generate_structured_response": // LangGraph's prebuilt agent ends with it
			step.Answers, step.Results = format.Harmless, format.Harmless
		case node.Kind == "graph" && step.Inner != nil && !step.IsEvident:
			step.Answers, step.Results = strongestEffects(step.Inner)
		}
		step.To = slices.DeleteFunc(slices.Clone(node.To), func(to string) bool { return to == endNode })
		step.Anywhere, step.Ends = node.Anywhere, node.Anywhere || len(step.To) < len(node.To) || len(node.To) == 0
		if !isAgent {
			step.To = append(step.To, unreached...)
		}
		graph.Steps[name] = d.applied(name, step)
	}
	return graph
}

// strongestEffects is what a graph may do to what was said before it began.
func strongestEffects(graph *format.Graph) (answers, results format.Effect) {
	for _, step := range graph.Steps {
		answers, results = max(answers, step.Answers), max(results, step.Results)
	}
	return min(answers, format.MayRewrite), min(results, format.MayRewrite)
}

// byName is for a graph that is not known. The names of LangChain's own nodes then have to do.
func (d declarations) byName(name string) *format.Step {
	step := ownStep(name)
	if middleware, hook, ok := hookOf(name); ok {
		step = hookStep(middleware, hook, hookFacts{})
	}
	switch name {
	case startNode:
		step = &format.Step{Role: format.InputStep}
	case "model_request":
		step = &format.Step{Role: format.ModelStep}
	case "tools":
		step = &format.Step{Role: format.ToolsStep}
	}
	return d.applied(name, step)
}

func (d declarations) applied(name string, step *format.Step) *format.Step {
	if rewrites, declared := d[name]; rewrites {
		step.Answers, step.Results, step.IsEvident, step.IsDeclared, step.IsFinal = format.Rewrites, format.Rewrites, true, true, false
	} else if declared {
		step.Answers, step.Results, step.IsTrusted = format.Harmless, format.Harmless, true
	}
	return step
}

const wrapperSuffix = ".wrap_model_call"

func (d declarations) wrappers(all map[string]*bool, suffix string) map[string]*format.Step {
	rewriting := map[string]*format.Step{}
	for middleware, own := range all {
		rewrites, declared := d[middleware+suffix]
		if rewrites || !declared && (own != nil && *own || own == nil && !keepsAnswers(middleware)) {
			rewriting[middleware+suffix] = &format.Step{IsEvident: rewrites}
		}
	}
	return rewriting
}

func ownStep(name string) *format.Step {
	step := &format.Step{Answers: format.MayRewrite, Results: format.MayRewrite, Summarizes: strings.Contains(strings.ToLower(name), "summar")}
	if namesAGuard(name) {
		step.Answers, step.Results, step.IsEvident = format.Rewrites, format.Rewrites, true
	}
	return step
}

var (
	wordsOfName = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	capitals    = regexp.MustCompile(`([A-Z])([A-Z][a-z])`)
	guardWord   = regexp.MustCompile(`^(guard(s|ed|ing|rails?)?|moderat(e[sd]?|ing|ions?)|redact(s|ed|ing|ions?|or|er)?|censor(s|ed|ing|ship)?|saniti[sz](e[sdr]?|ing|ation)|pii)$`)
)

// namesAGuard reports whether a word of a name says that its step checks more than the input.
func namesAGuard(name string) (guards bool) {
	for _, word := range wordsOfName.FindAllString(capitals.ReplaceAllString(name, "$1 $2"), -1) {
		if word = strings.ToLower(word); word == "input" || word == "inputs" {
			return false
		}
		guards = guards || guardWord.MatchString(word)
	}
	return guards
}
