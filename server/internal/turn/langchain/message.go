package langchain

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// What chatfold keeps in a message's response_metadata.
const (
	statusField    = "chatfold_status"
	reasoningField = "chatfold_reasoning"
	filesField     = "chatfold_files"
)

// speakers has no speaker for what only the model reads. Any other role is an agent's.
var speakers = map[string]format.Speaker{
	"human": format.User, "user": format.User,
	"ai": format.Agent, "assistant": format.Agent, "model": format.Agent,
	"tool": format.Tool, "function": format.Tool,
	"system": "", "developer": "", "remove": "",
}

var (
	markedStatuses = []format.Status{format.Stopped, format.Truncated, format.Rejected, format.Cancelled, format.Pending, format.Unknown}
	namesAPerson   = regexp.MustCompile(`(?i)human|user`)
	// The retry middleware gives up with the provider's error as an answer.
	gaveUp = regexp.MustCompile(`^Model call failed after \d+ attempts? with `)
	// These come from a limit of the framework's, and hold nothing private.
	reachedLimit = regexp.MustCompile(`^(Model call limits exceeded|('[^']*' t|T)ool call limit reached|Sorry, need more steps to process this request\.$)`)
)

// rejection is how the middleware for approvals words a refusal, in releases that do not mark it.
const rejection = "User rejected the tool call for `"

// Message implements format.Format.
func (Format) Message(raw string, reading format.Reading) format.Message {
	m := fieldsOf(gjson.Parse(raw))
	extra, metadata := m.object("additional_kwargs"), m.object("response_metadata")
	message := format.Message{
		ID: m.text("id"), Unreadable: m.kind() == "", IsSummary: extra.text("lc_source") == "summarization",
		Removes: m.kind() == "remove", RemovesAll: m.kind() == "remove" && m.text("id") == "__remove_all__",
	}
	speaker, role := speakerOf(m)
	// Middleware names itself on what it writes in the user's role, and context editing on its placeholders.
	if message.Unreadable || speaker == "" || speaker == format.User && extra.has("lc_source") || metadata.has("context_editing") {
		return message
	}
	// Graphs of several agents pass on one's answer in the user's role, named after its node.
	if name := m.text("name"); speaker == format.User && name != "" && reading.IsStep(name) && !namesAPerson.MatchString(name) {
		speaker, role = format.Agent, name
	}

	body := readBody(m, speaker, reading.Reasoning)
	entry := format.NewEntry(message.ID, speaker, body.parts, callsOf(m, speaker))
	entry.Role, entry.Status = role, statusOf(m, entry)
	if speaker == format.Tool {
		entry.CallID, entry.Tool.Name = m.text("tool_call_id"), m.text("name")
	}
	isFrameworks := m.kind() == "ai" && len(metadata) == 0 && len(entry.Tool.Calls) == 0
	switch {
	case isFrameworks && gaveUp.MatchString(entry.Content):
		entry = format.NewNotice(message.ID, "The model could not answer.")
		entry.Status = format.Failure
	case isFrameworks && reachedLimit.MatchString(entry.Content):
		entry = format.NewNotice(message.ID, entry.Content)
	}
	message.Entry, message.Files = entry, body.files
	return message
}

func speakerOf(m fields) (speaker format.Speaker, role string) {
	role = m.kind()
	if role == "generic" || role == "chat" {
		role = cmp.Or(m.text("role"), "assistant") // a stream whose first delta has no role gives such a message
	}
	if speaker, known := speakers[strings.ToLower(role)]; known {
		return speaker, ""
	}
	return format.Agent, role
}

func callsOf(m fields, speaker format.Speaker) (calls []format.Call) {
	if speaker != format.Agent {
		return nil
	}
	for _, item := range slices.Concat(listOf(m["tool_calls"]), listOf(m["invalid_tool_calls"])) {
		call := fieldsOf(item)
		calls = append(calls, format.Call{ID: call.text("id"), Name: call.text("name"), Args: format.JSON(call["args"].Raw)})
	}
	if legacy := m.object("additional_kwargs").object("function_call"); calls == nil && legacy != nil {
		calls = append(calls, format.Call{Name: legacy.text("name"), Args: argumentsOf(legacy["arguments"])})
	}
	return calls
}

func statusOf(m fields, entry *format.Entry) format.Status {
	metadata := m.object("response_metadata")
	marked := format.Status(cmp.Or(metadata.text(statusField), m.text("status")))
	switch {
	case slices.Contains(markedStatuses, marked):
		return marked
	case entry.Speaker == format.Agent && wasCutOff(metadata):
		return format.Truncated
	case entry.Speaker != format.Tool || m.text("status") != "error":
		return format.Success
	case m.object("additional_kwargs").object("lc_data").text("decision") == "reject" || strings.HasPrefix(*entry.Tool.Response, rejection):
		return format.Rejected
	}
	return format.Failure
}

// A reason that came in two chunks has been joined to itself.
var limitReasons = regexp.MustCompile(`(?i)^(length|model_length|max_tokens|max_output_tokens|model_context_window_exceeded)+$`)

func wasCutOff(metadata fields) bool {
	return slices.ContainsFunc([]string{
		metadata.text("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason"),
		metadata.object("incomplete_details").text("reason"),
		metadata.object("messageStop").text("stopReason"),
	}, limitReasons.MatchString)
}
