package format

// Graph is an agent's steps, as far as a turn cares about them.
type Graph struct {
	// Steps is nil if the graph is not known.
	Steps map[string]*Step
	// Declared are the steps that the application says rewrite messages.
	Declared []string
	// ByName tells what it can of a step that is not among Steps.
	ByName func(name string) *Step
}

// Step returns the step with a name, which need not be known.
func (g *Graph) Step(name string) *Step {
	if step := g.Steps[name]; step != nil {
		return step
	}
	return g.ByName(name)
}

// Inside returns the graph that a step runs, which need not be known.
func (g *Graph) Inside(name string) *Graph {
	if inner := g.Step(name).Inner; inner != nil {
		return inner
	}
	return &Graph{ByName: g.ByName}
}

// Role is what a step is for.
type Role int

// The roles.
const (
	OwnStep      Role = iota // the application's, which may do anything
	InputStep                // applies the graph's input
	ModelStep                // the framework's call of the model
	ToolsStep                // runs tools
	ApprovalStep             // waits for a person
	HookStep                 // middleware's, in which no user speaks
)

// Effect is what a step may do to a message that was said before it.
type Effect int

// The effects.
const (
	Harmless   Effect = iota
	MayRewrite        // nothing says that it does, or that it does not
	Rewrites
)

// Step is one node of a graph.
type Step struct {
	Role Role
	// Answers is its effect on what a model said, and Results on what a tool did.
	Answers, Results Effect
	// IsEvident says that the application knows it to be a guardrail, and so needs no warning.
	IsEvident bool
	// IsDeclared says that the application has declared it one. Messages then wait for it however far off it is.
	IsDeclared bool
	// IsTrusted says that the application has declared it harmless, with all that it runs.
	IsTrusted bool
	// IsFinal says that it runs after a turn's last answer, and sees no answer that calls tools.
	IsFinal bool
	// Summarizes says that it removes messages because they are old.
	Summarizes bool
	// KeepsResults says that what its tools return is what it writes.
	KeepsResults bool
	// Wrappers may rewrite a model's answer before the step writes it. Each has a name and IsEvident.
	Wrappers map[string]*Step
	// WrapsTools says that code of the application's may rewrite a tool's result before the step writes it.
	WrapsTools bool

	// To is the steps that may follow it. If Anywhere, any may, and if Ends, none need.
	To             []string
	Anywhere, Ends bool
	Inner          *Graph
}
