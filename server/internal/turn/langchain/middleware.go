package langchain

import (
	"slices"
	"strings"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// harmless is the middleware of LangChain and deepagents that takes nothing out of what a model or a tool said. Each
// name is in lower case, and without the word Middleware. The savers' tests hold it to the installed packages.
var harmless = strings.Fields(`
	humanintheloop summarization modelcalllimit toolcalllimit todolist shelltool contextediting dynamicsystemprompt
	modelfallback modelrefusal modelretry modelrouter openaimodelrouter promptcaching bedrockpromptcaching
	anthropicpromptcaching llmtoolselector providertoolsearch toolemulator llmtoolemulator

	filesystem subagent asyncsubagent patchtoolcalls memory agentmemory skills unsupportedcontent forktasktool
	cachebreakpoint completioncallback parentnotifier summarizationtool _toolexclusion`)

// guardrails is LangChain's middleware that is there to rewrite.
var guardrails = []string{"pii", "piiredaction", "openaimoderation"}

// plainName is a middleware's name as those lists have it. One that may be used twice has a part in brackets.
func plainName(middleware string) string {
	name, _, _ := strings.Cut(strings.ToLower(middleware), "[")
	if name == "llmtoolselector" || name == "providertoolsearch" || name == "llmtoolemulator" {
		return name
	} else if name, found := strings.CutSuffix(name, "middleware"); found {
		return name
	}
	return ""
}

func keepsAnswers(middleware string) bool { return slices.Contains(harmless, plainName(middleware)) }

// hookOf takes apart the name of a node that createAgent has made of a middleware's hook.
func hookOf(node string) (middleware, hook string, ok bool) {
	dot := strings.LastIndexByte(node, '.')
	hook = node[dot+1:]
	return node[:max(dot, 0)], hook, dot > 0 && slices.Contains([]string{"before_agent", "before_model", "after_model", "after_agent"}, hook)
}

type hookFacts struct {
	own, off bool
	jumps    bool // to the end
}

func hookStep(middleware, hook string, facts hookFacts) *format.Step {
	name := plainName(middleware)
	if facts.own {
		name = ""
	}
	step := &format.Step{Role: format.HookStep, IsFinal: hook == "after_agent", IsEvident: slices.Contains(guardrails, name)}
	if name == "humanintheloop" {
		step.Role = format.ApprovalStep
	}
	if slices.Contains(harmless, name) || facts.off || hook == "before_agent" {
		return step
	}
	isNamed := !step.IsEvident && namesAGuard(middleware)
	if hook != "after_model" {
		step.Results = format.Rewrites
	}
	// A hook before the model is there for the model's input, and nothing but the model follows it.
	if hook != "before_model" || isNamed || facts.jumps && !step.IsEvident {
		step.Answers = format.Rewrites
	}
	return step
}
