package demo

import (
	"crypto/rand"
	"slices"
	"strings"
)

// Values of the status channel.
const (
	statusWorking   = "Execution"
	statusWaiting   = "input_required"
	statusApproval  = "tool_call_approval_required"
	statusCompleted = "Completed"
)

// entry is one item of the ui_chat_log channel.
type entry struct {
	ID        string       `json:"message_id"`
	Type      string       `json:"message_type"`
	Content   string       `json:"content"`
	Status    string       `json:"status"`
	Timestamp string       `json:"timestamp"`
	Tool      *toolInfo    `json:"tool_info,omitempty"`
	Context   []attachment `json:"additional_context,omitempty"`
	Chatfold  extras       `json:"chatfold,omitzero"`
}

type extras struct {
	Draft string `json:"draft,omitempty"` // the key of the draft that the entry replaces
	Parts []part `json:"parts,omitempty"`
}

// part is a text or an attachment.
type part struct {
	Type       string `json:"type"`
	Text       string `json:"text,omitempty"`
	Attachment string `json:"attachment,omitempty"`
	MimeType   string `json:"mime_type,omitempty"`
	Name       string `json:"name,omitempty"`
	Size       int    `json:"size,omitempty"`
}

// stopped is what stays of an entry that Stop cut short.
func (e entry) stopped() entry {
	e.Status = "stopped"
	if e.Tool != nil {
		e.Status, e.Content, e.Tool = "cancelled", "Stopped "+e.Tool.Name, &toolInfo{Name: e.Tool.Name, Args: e.Tool.Args}
	}
	return e
}

type toolInfo struct {
	Name     string            `json:"name"`
	Args     map[string]string `json:"args"`
	Response string            `json:"tool_response,omitempty"`
}

type attachment struct {
	Category string `json:"category"`
	ID       string `json:"id"`
}

// logWrite is how a step stores the log.
type logWrite int

const (
	asDelta      logWrite = iota // only the new entries
	asSnapshot                   // the whole log
	asCompaction                 // the whole log, after dropping all but its end
)

// step is what one checkpoint adds.
type step struct {
	entries []entry
	status  string
	write   logWrite
	uploads []upload
	awaits  string // a command that needs a visitor's approval
}

func newEntry(kind, content string) entry {
	return entry{ID: kind + "-" + rand.Text(), Type: kind, Content: backticks(content), Status: "success"}
}

// backticks lets the scripts, which are raw strings, write Markdown's backtick as an acute accent.
func backticks(text string) string { return strings.ReplaceAll(text, "´", "`") }

func ask(text string, files ...string) step {
	asked := newEntry("user", text)
	for _, file := range files {
		asked.Context = append(asked.Context, attachment{Category: "file", ID: file})
	}
	return step{entries: []entry{asked}, status: statusWorking}
}

// visit is a visitor's message, with the attachments among some parts.
func visit(text string, parts []part) step {
	asked := ask("")
	asked.entries[0].Content = text // as typed, accents and all
	files := slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return p.Type != "attachment" })
	if len(files) > 0 {
		asked.entries[0].Chatfold.Parts = append([]part{{Type: "text", Text: text}}, files...)
	}
	return asked
}

func think(text string) step {
	return step{entries: []entry{newEntry("agent", text)}, status: statusWorking}
}

func answer(text string) step {
	return step{entries: []entry{newEntry("agent", text)}, status: statusWaiting}
}

func finish(text string) step {
	return step{entries: []entry{newEntry("workflow_end", text)}, status: statusCompleted}
}

func useTool(summary string, tool toolInfo) step {
	used := newEntry("tool", summary)
	used.Tool = &tool
	return step{entries: []entry{used}, status: statusWorking}
}

func readFile(path, text string) step {
	return useTool("Read "+path, toolInfo{"read_file", map[string]string{"path": path}, text})
}

func editFile(path, diff string) step {
	return useTool("Edited "+path, toolInfo{"edit_file", map[string]string{"path": path, "diff": diff}, "1 file changed"})
}

func grep(pattern, matches string) step {
	return useTool("Searched for "+pattern, toolInfo{"grep", map[string]string{"pattern": pattern}, matches})
}

func run(command, output string) step {
	return useTool("Ran "+command, toolInfo{"run_command", map[string]string{"command": command}, output})
}

func failing(used step) step {
	used.entries[0].Status = "failure"
	return used
}

// awaitApproval ends a turn with an interrupt.
func awaitApproval(reason, command string) step {
	return step{entries: []entry{newEntry("agent", reason)}, status: statusApproval, awaits: command}
}

// askToRun is an approval as a writer without runs logs it.
func askToRun(reason, command string) step {
	request := newEntry("request", reason)
	request.Status = "pending"
	request.Tool = &toolInfo{Name: "run_command", Args: map[string]string{"command": command}}
	return step{entries: []entry{request}, status: statusApproval}
}

// runApproved is the result of a request, whose id it shares.
func runApproved(request entry, output string) step {
	result := run(request.Tool.Args["command"], output)
	result.entries[0].ID = request.ID
	return result
}

func compact() step {
	compacted := useTool("Compacted the agent's context", toolInfo{
		"compact_context",
		map[string]string{"keep": "the latest messages"},
		"The agent's state now holds only the latest messages. The chat's history keeps them all.",
	})
	compacted.write = asCompaction
	return compacted
}
