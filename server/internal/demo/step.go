package demo

import (
	"crypto/rand"
	"encoding/json"
	"strings"
)

// object is a message or an event of AG-UI.
type object = map[string]any

// step is one thing in a script: words, a call of a tool, or both.
type step struct {
	isUsers bool
	text    string

	tool   string
	args   map[string]string
	output string
	fails  bool
	// waits says that the call needs a visitor's approval, and answers is the id of one that got it.
	waits   bool
	answers string
	// compacts says that the agent then drops all but its last few messages.
	compacts bool
}

// backticks lets the scripts, which are raw strings, write Markdown's backtick as an acute accent.
func backticks(text string) string { return strings.ReplaceAll(text, "´", "`") }

func ask(text string) step { return step{isUsers: true, text: backticks(text)} }

func answer(text string) step { return step{text: backticks(text)} }

func readFile(path, text string) step {
	return step{tool: "read_file", args: map[string]string{"path": path}, output: text}
}

func editFile(path, diff string) step {
	return step{tool: "edit_file", args: map[string]string{"path": path, "diff": diff}, output: "1 file changed"}
}

func grep(pattern, matches string) step {
	return step{tool: "grep", args: map[string]string{"pattern": pattern}, output: matches}
}

func run(command, output string) step {
	return step{tool: "run_command", args: map[string]string{"command": command}, output: output}
}

func failing(used step) step {
	used.fails = true
	return used
}

func awaitApproval(reason, command string) step {
	request := run(command, "")
	request.text, request.waits = reason, true
	return request
}

func compact() step {
	return step{
		tool: "compact_context", args: map[string]string{"keep": "the latest messages"}, compacts: true,
		output: "The agent now gets only the latest messages. The chat keeps them all.",
	}
}

func (s step) arguments() string {
	text, _ := json.Marshal(s.args) // strings cannot fail
	return string(text)
}

// messagesOf gives steps as an application would have stored them. An answer's calls are all in one message.
func messagesOf(steps []step) (messages []object) {
	for len(steps) > 0 {
		said, calls, results := object{"id": rand.Text(), "role": "assistant", "content": steps[0].text}, []object{}, []object{}
		if steps[0].isUsers {
			said["role"] = "user"
		}
		if steps[0].tool == "" {
			steps = steps[1:]
		}
		for ; said["role"] == "assistant" && len(steps) > 0 && steps[0].tool != ""; steps = steps[1:] {
			used, id := steps[0], rand.Text()
			calls = append(calls, object{"id": id, "type": "function", "function": object{"name": used.tool, "arguments": used.arguments()}})
			results = append(results, object{"id": rand.Text(), "role": "tool", "toolCallId": id, "content": used.output})
			if said["toolCalls"] = calls; used.fails {
				results[len(results)-1]["error"] = "exit status 1"
			}
		}
		messages = append(append(messages, said), results...)
	}
	return messages
}
