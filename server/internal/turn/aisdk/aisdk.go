// Package aisdk is the format of the AI SDK's UI messages and their stream. It does to a conversation what useChat
// does, and only computes.
package aisdk

import (
	"encoding/base64"
	"errors"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// Format implements format.Stateless.
type Format struct{}

// UserMessage implements format.Stateless.
func (Format) UserMessage(id, text string, files []format.Upload) string {
	var parts []object
	for _, file := range files {
		address := "data:" + file.MIMEType + ";base64," + base64.StdEncoding.EncodeToString(file.Data)
		parts = append(parts, texts("type", "file", "mediaType", file.MIMEType, "filename", file.Name, "url", address))
	}
	if text != "" {
		parts = append(parts, texts("type", "text", "text", text))
	}
	return message{texts("id", id, "role", "user"), parts}.String()
}

// Resent implements format.Stateless. In useChat an edited message keeps its id.
func (Format) Resent(original, _ string, text *string) string {
	if text == nil {
		return original
	}
	m := parseMessage(original)
	m.parts = slices.DeleteFunc(m.parts, func(part object) bool { return part.text("type") == "text" })
	m.parts = append(m.parts, texts("type", "text", "text", *text))
	return m.String()
}

// Check implements format.Stateless.
func (Format) Check(raw string) error {
	m := parseMessage(raw)
	switch {
	case !slices.Contains([]string{"system", "user", "assistant"}, m.text("role")):
		return errors.New(`its role must be "system", "user" or "assistant"`)
	case !rawjson.IsList(m.get("parts")):
		return errors.New("it needs a list of parts, as a UIMessage has since AI SDK 5")
	case !rawjson.IsString(m.get("id")):
		return errors.New("its id must be a string")
	case slices.ContainsFunc(m.parts, func(part object) bool { return part.text("type") == "" }):
		return errors.New("each of its parts needs a type")
	}
	return nil
}

// Begin implements format.Stateless.
func (Format) Begin(c format.Conversation, turn format.Turn) (format.JSON, format.Conversation) {
	input := parseObject(string(turn.Body)).without("id", "messages", "trigger", "messageId")
	input = append(input, texts("id", turn.Thread, "trigger", "submit-message")...)
	progress := newProgress(turn.Run, len(c.Messages))
	if turn.Reason == format.Regenerated {
		input = input.with("trigger", `"regenerate-message"`)
	}
	if last := len(c.Messages) - 1; turn.Reason == format.Answered && last >= 0 {
		turn.Target = c.Messages[last]
		progress.continueWith(parseMessage(turn.Target), last)
	}
	if turn.Target != "" {
		input = input.with("messageId", parseObject(turn.Target).get("id"))
	}
	c.Memo = progress.memo()
	return format.JSON(input.with("messages", rawjson.List(c.Messages)).String()), c
}

// Apply implements format.Stateless.
func (Format) Apply(c format.Conversation, events []gjson.Result, hasEnded bool) (format.Conversation, format.Outcome) {
	a := openAnswer(c)
	var outcome format.Outcome
	for _, event := range events {
		var patches []patch
		patches, outcome = a.read(event)
		if a.apply(patches); outcome.Verdict != format.GoesOn {
			break
		}
	}
	if outcome.Verdict == format.GoesOn && hasEnded {
		outcome = a.ending()
	}
	return a.conversation(), outcome
}

// ending is how a run comes out when its stream ends. A stream that the application writes itself need have neither
// start nor finish, and Mastra's ends in mid-step when it asks for an approval.
func (a *answer) ending() format.Outcome {
	waiting := a.parts
	approvals := slices.DeleteFunc(slices.Clone(a.parts), func(part object) bool { return part.text("state") != approvalRequested })
	switch {
	case !a.HasSpoken:
		return failure("The agent's stream ended without any event of the AI SDK.")
	case a.HasFinished:
	case a.isWriting() || (a.HasStarted || a.IsInStep) && !a.IsDone && len(approvals) == 0:
		return failure("The agent's stream was cut off before its finish event.")
	case len(approvals) > 0: // its other calls have yet to run, and are not the client's
		waiting = approvals
	}
	a.HasFinished = true
	if interrupts := interruptsIn(waiting); interrupts != nil {
		return format.Outcome{Verdict: format.Waits, Interrupts: interrupts}
	}
	return format.Outcome{Verdict: format.Finishes}
}

func failure(cause string) format.Outcome { return format.Outcome{Verdict: format.Fails, Error: cause} }
