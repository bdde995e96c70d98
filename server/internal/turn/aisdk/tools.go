package aisdk

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// The states of a tool's part.
const (
	inputStreaming    = "input-streaming"
	inputAvailable    = "input-available"
	approvalRequested = "approval-requested"
	approvalResponded = "approval-responded"
	outputAvailable   = "output-available"
	outputError       = "output-error"
	outputDenied      = "output-denied"
)

func isTool(part object) bool {
	kind := part.text("type")
	return kind == dynamicTool || strings.HasPrefix(kind, toolPrefix)
}

func toolName(part object) string {
	if name, isStatic := strings.CutPrefix(part.text("type"), toolPrefix); isStatic {
		return name
	}
	return part.text("toolName")
}

func hasResult(part object) bool {
	state := part.text("state")
	return state == outputError || state == outputDenied || state == outputAvailable && !part.isTrue("preliminary")
}

// argumentsOf is what the model asked for, also if that was cut off or is not valid.
func argumentsOf(part object) format.JSON {
	if part.text("state") == inputStreaming && part.text("inputEncoding") != "text" {
		return format.CompleteObject(part.text("rawInput"))
	}
	return format.JSON(cmp.Or(part.given("input"), part.given("rawInput"), "{}"))
}

// inStep returns the current step's first call with an id that fits, if any.
func (p *progress) inStep(id string, fits func(*call) bool) (found *call) {
	for i := len(p.Calls) - 1; i >= 0 && p.Calls[i].At >= p.Step; i-- {
		if c := &p.Calls[i]; c.ID == id && fits(c) {
			found = c
		}
	}
	return found
}

func anyCall(*call) bool { return true }

// called is for events that may name a call of an earlier step, or of the run before.
func (p *progress) called(id string) *call {
	found := p.inStep(id, anyCall)
	for i := len(p.Calls) - 1; i >= 0 && found == nil; i-- {
		if p.Calls[i].ID == id {
			found = &p.Calls[i]
		}
	}
	return found
}

func (p *progress) tool(kind string, event object) ([]patch, error) {
	if strings.HasPrefix(kind, "tool-input-") && kind != "tool-input-delta" {
		return []patch{p.input(kind, event)}, nil
	}
	c := p.called(event.text("toolCallId"))
	if c == nil {
		return nil, errNotBegun
	}
	change := patch{at: c.At}
	switch kind {
	case "tool-input-delta":
		if !c.Streams {
			return nil, nil
		}
		return []patch{{at: c.At, more: event.get("inputTextDelta")}}, nil
	case "tool-approval-request":
		approval := object{}.with("id", event.get("approvalId")).with("descriptor", event.given("approvalDescriptor"))
		approval = approval.with("inputSchemaInput", event.get("inputSchemaInput")).withFrom(event, "signature")
		change.set = texts("state", approvalRequested).with("approval", approval.String())
	case "tool-output-denied":
		change.set = texts("state", outputDenied)
	case "tool-output-available":
		change = update(c, outputAvailable, event)
		change.set = change.set.with("output", event.get("output")).withFrom(event, "preliminary")
	default:
		change = update(c, outputError, event)
		if change.set = change.set.withFrom(event, "errorText"); !c.IsDynamic {
			change.unset = slices.DeleteFunc(change.unset, func(name string) bool { return name == "rawInput" })
		}
	}
	c.Streams, c.Runs = false, change.set.isTrue("preliminary")
	return []patch{change}, nil
}

// input reads the events that begin a call, unless their step has it.
func (p *progress) input(kind string, event object) patch {
	id, isDynamic := event.text("toolCallId"), event.isTrue("dynamic")
	if begun := p.inStep(id, anyCall); begun != nil && kind == "tool-input-error" {
		isDynamic = begun.IsDynamic
	}
	c := p.inStep(id, func(c *call) bool { return c.IsDynamic == isDynamic })
	if c == nil {
		p.Calls = append(p.Calls, call{ID: id, At: p.newPart(), IsDynamic: isDynamic})
		c = &p.Calls[len(p.Calls)-1]
	}
	c.Name, c.Streams, c.Runs = event.text("toolName"), kind == "tool-input-start", kind == "tool-input-available"
	var change patch
	switch {
	case c.Streams:
		change = update(c, inputStreaming, event)
		change.set = change.set.withFrom(event, "title", "inputEncoding")
	case c.Runs:
		change = update(c, inputAvailable, event)
		change.set = change.set.withFrom(event, "title").with("input", event.get("input"))
	case isDynamic:
		change = update(c, outputError, event)
		change.set = change.set.withFrom(event, "errorText").with("input", event.get("input"))
	default:
		change = update(c, outputError, event)
		change.set = change.set.withFrom(event, "errorText").with("rawInput", event.get("input"))
	}
	named := texts("type", toolPrefix+c.Name)
	if isDynamic {
		named = texts("type", dynamicTool, "toolName", c.Name)
	}
	change.set, change.unset = append(named.withFrom(event, "toolCallId"), change.set...), append(change.unset, "input")
	return change
}

// update is what each change of a call's state does.
func update(c *call, state string, event object) patch {
	metadata := "callProviderMetadata"
	if state == outputAvailable || state == outputError {
		metadata = "resultProviderMetadata"
	}
	set := texts("state", state).withFrom(event, "providerExecuted", "toolMetadata").with(metadata, event.given("providerMetadata"))
	return patch{at: c.At, set: set, unset: []string{"output", "errorText", "rawInput", "inputEncoding", "preliminary"}}
}

var decisions = []string{"approve", "reject"}

// interruptID is the approval's, or else that of a call which the client must run. It is empty if nothing waits.
func interruptID(part object) string {
	switch state := part.text("state"); {
	case !isTool(part):
	case state == approvalRequested:
		return parseObject(part.get("approval")).text("id")
	case state == inputAvailable && !part.isTrue("providerExecuted"):
		return part.text("toolCallId")
	}
	return ""
}

func interruptsIn(parts []object) (interrupts []format.Interrupt) {
	for _, part := range parts {
		id := interruptID(part)
		if id == "" {
			continue
		}
		name, args := toolName(part), argumentsOf(part)
		interrupt := format.Approval(id, "", format.Request{Name: name, Args: args, Allowed: decisions})
		if part.text("state") == inputAvailable {
			interrupt.Value = format.JSON(texts("type", "client_tool", "name", name).with("args", string(args)).String())
		}
		interrupts = append(interrupts, interrupt)
	}
	return interrupts
}

// Answer implements format.Stateless. The answer to a client's tool is its output, which may also come as
// {type: "tool_output", output}, or else {type: "tool_error", message}.
func (Format) Answer(c format.Conversation, interrupt format.Interrupt, given gjson.Result) (format.Conversation, error) {
	a := openAnswer(c)
	at := slices.IndexFunc(a.parts, func(part object) bool { return interruptID(part) == interrupt.ID })
	if at < 0 {
		return c, format.ForUser("No call waits for this answer.")
	}
	part, fields := a.parts[at], parseObject(given.Raw)
	switch {
	case part.text("state") == approvalRequested:
		approval, err := decided(part, given)
		if err != nil {
			return c, err
		}
		part = part.with("state", rawjson.Quote(approvalResponded)).with("approval", approval.String())
	case fields.text("type") == "tool_error":
		part = failed(part, cmp.Or(fields.text("message"), format.CutOffText(format.Failure)))
	case fields.text("type") == "tool_output":
		part = part.with("state", rawjson.Quote(outputAvailable)).with("output", fields.get("output"))
	default:
		part = part.with("state", rawjson.Quote(outputAvailable)).with("output", given.Raw)
	}
	a.parts[at] = part
	return a.conversation(), nil
}

func decided(part object, answer gjson.Result) (object, error) {
	given, err := format.Decisions(answer, 1)
	if err != nil {
		return nil, err
	}
	decision, err := format.ReadDecision(given[0], toolName(part), decisions)
	approval := parseObject(part.get("approval")).with("approved", format.Encode(decision.Kind == "approve"))
	if decision.Message != "" {
		approval = approval.with("reason", rawjson.Quote(decision.Message))
	}
	return approval, err
}

func failed(part object, text string) object {
	return part.with("state", rawjson.Quote(outputError)).with("errorText", rawjson.Quote(text))
}

// Close implements format.Stateless.
func (Format) Close(c format.Conversation, status format.Status) format.Conversation {
	p, last := progressIn(c.Memo), len(c.Messages)-1
	if (p.IsInStep || p.isWriting()) && !p.HasFinished {
		p.Status = format.Stopped
		c.Memo = p.memo()
	}
	if last < 0 {
		return c
	}
	m, isOpen := parseMessage(c.Messages[last]), false
	for at, part := range m.parts {
		if isTool(part) && !hasResult(part) {
			m.parts[at], isOpen = closed(part, status), true
		}
	}
	if isOpen {
		c.Messages = append(slices.Clone(c.Messages[:last]), m.String())
	}
	return c
}

// closed leaves a part that validateUIMessages takes.
func closed(part object, status format.Status) object {
	state, approval := part.text("state"), parseObject(part.get("approval"))
	if approval.get("approved") == "false" {
		return part.with("state", rawjson.Quote(outputDenied))
	} else if !approval.isTrue("approved") {
		part = part.without("approval")
	}
	if state == inputStreaming || state == approvalRequested { // it cannot have run
		status = format.Cancelled
	}
	part = part.with("input", string(argumentsOf(part))).without("output", "preliminary", "rawInput", "inputEncoding")
	return failed(part, format.CutOffText(status))
}
