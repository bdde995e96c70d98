// Package agui is the format of AG-UI 1.0. It does with a run's events what that protocol's own client does, and makes
// entries and drafts of them. It only computes.
package agui

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// Format implements format.Stateless.
type Format struct{}

// memo is how the last run stands.
type memo struct {
	progress
	Run     string         `json:"run,omitempty"`
	Verdict format.Verdict `json:"verdict,omitempty"`
	// Waits are what it waits for. Decided are the calls that the user decided on just before it, by id.
	Waits   []wait             `json:"waits,omitempty"`
	Decided map[string]decided `json:"decided,omitempty"`
}

func readMemo(text format.JSON) (m memo) {
	_ = json.Unmarshal([]byte(text), &m) // an imported chat has none
	return m
}

func (m memo) json() format.JSON { return format.JSON(format.Encode(m)) }

func (c *conversation) stored(m memo) format.Conversation {
	messages := make([]string, len(c.messages))
	for i, one := range c.messages {
		messages[i] = one.String()
	}
	return format.Conversation{Messages: messages, State: format.JSON(c.state), Memo: m.json()}
}

// UserMessage implements format.Stateless.
func (Format) UserMessage(id, text string, files []format.Upload) string {
	var parts []string
	for _, file := range files {
		if file.IsText && !strings.HasPrefix(file.MIMEType, "text/") {
			file.MIMEType = "text/plain" // which providers take, unlike a browser's guess from the name
		}
		source := newObject("type", `"data"`, "value", format.Encode(file.Data), "mimeType", rawjson.Quote(file.MIMEType))
		parts = append(parts, filePart(source, file.Name).String())
	}
	return newObject("id", rawjson.Quote(id), "role", `"user"`, "content", contentOf(text, parts)).String()
}

func contentOf(text string, files []string) string {
	if len(files) == 0 {
		return rawjson.Quote(text)
	} else if strings.TrimSpace(text) != "" {
		files = slices.Insert(files, 0, newObject("type", `"text"`, "text", rawjson.Quote(text)).String())
	}
	return rawjson.List(files)
}

// Resent implements format.Stateless. An agent that keeps a thread of its own takes a known id for an old message.
func (Format) Resent(original, id string, text *string) string {
	m := objectOf(original)
	m.set("id", rawjson.Quote(id))
	m.set(marksField, rawjson.Null)
	if text != nil {
		files := slices.DeleteFunc(rawjson.ItemsOf(m.Get("content")), func(part string) bool { return objectOf(part).text("type") == "text" })
		m.set("content", contentOf(*text, files))
	}
	return m.String()
}

// Check implements format.Stateless.
func (Format) Check(message string) error {
	clean, err := cleanMessage(message)
	if err == nil && clean == "" {
		return errors.New("a message has a role that AG-UI does not know")
	}
	return err
}

// Begin implements format.Stateless.
func (Format) Begin(c format.Conversation, turn format.Turn) (format.JSON, format.Conversation) {
	var sent []*message
	for _, raw := range c.Messages {
		if clean, _ := cleanMessage(raw); clean != "" {
			sent = append(sent, readMessage(clean))
		}
	}
	sent = withResultsAfterCalls(slices.DeleteFunc(sent, func(m *message) bool { return m.role == "activity" }))
	input := newObject(
		"threadId", rawjson.Quote(turn.Thread), "runId", rawjson.Quote(turn.Run), "protocolVersion", `"1.0"`,
		"state", cmp.Or(string(c.State), "{}"), "messages", rawjson.List((&conversation{messages: sent}).stored(memo{}).Messages),
		"tools", "[]", "context", "[]", "forwardedProps", cmp.Or(string(turn.Body), "{}"),
	)
	next := memo{Run: turn.Run}
	if turn.Reason == format.Answered {
		var resume string
		resume, next.Decided = resumeOf(readMemo(c.Memo).Waits)
		input.set("resume", resume)
	}
	c.Memo = next.json()
	return format.JSON(input.String()), c
}

// Apply implements format.Stateless.
func (Format) Apply(before format.Conversation, events []gjson.Result, hasEnded bool) (format.Conversation, format.Outcome) {
	c, m := newConversation(before.Messages, string(before.State)), readMemo(before.Memo)
	var failure, exception string
	for _, raw := range events {
		var failed error
		err := m.read(m.Run, raw.Raw, func(e event) {
			failed = cmp.Or(failed, c.apply(e))
			m.follow(e)
			m.mark(c, e)
			switch e.kind {
			case "RUN_STARTED":
				m.Verdict, m.Waits = format.GoesOn, nil
			case "RUN_FINISHED":
				failed = cmp.Or(failed, m.finish(c, e.inner("outcome")))
			case "RUN_ERROR":
				exception = cmp.Or(plain(e.Get("message")), "The agent failed.")
				m.markBrokenOff(c)
			}
		})
		if err = cmp.Or(err, failed); err != nil {
			failure = "The agent's stream is not valid AG-UI: " + err.Error() + "."
		}
		if failure != "" || exception != "" {
			break
		}
	}
	switch {
	case failure != "" || exception != "":
	case !hasEnded:
		return c.stored(m), format.Outcome{}
	case !m.Started:
		failure = "The agent's reply has no AG-UI events."
	case m.Verdict == format.GoesOn:
		failure = "The agent's stream was cut off before RUN_FINISHED."
	default:
		after := c.stored(m) // which brings the calls' arguments up to date
		return after, format.Outcome{Verdict: m.Verdict, Interrupts: interruptsOf(c, m.Waits)}
	}
	m.Verdict, m.Waits = format.Fails, nil
	return c.stored(m), format.Outcome{Verdict: format.Fails, Error: failure, Exception: exception}
}

// mark notes in a message what its event alone does not tell readers.
func (m *memo) mark(c *conversation, e event) {
	var marked *message
	switch id := rawjson.Unquote(e.id); {
	case e.kind == "TOOL_CALL_RESULT":
		if marked = c.byID[e.text("messageId")]; marked != nil && m.Decided[marked.answers].Kind != "" {
			marked.setMark(decisionMark, m.Decided[marked.answers].Kind)
			marked.setMark(argsMark, string(m.Decided[marked.answers].Args))
		}
	case e.stage == opens && e.stream == callStream:
		marked = c.byCall[id].by
	case e.stage == opens:
		marked = c.byID[id]
	}
	if at := m.findRunning(subagent, rawjson.Unquote(e.subagent)); marked != nil && at >= 0 {
		marked.setMark(speakerMark, m.Running[at].Name)
	}
}

// markBrokenOff is for agents that end their text in good order before they report that its model has failed.
func (m *memo) markBrokenOff(c *conversation) {
	if len(m.Spoken) == 0 || len(c.messages) == 0 || m.Verdict != format.GoesOn {
		return
	}
	if last := c.messages[len(c.messages)-1]; last.id == m.Spoken[len(m.Spoken)-1] && last.calls == nil {
		last.setMark(statusMark, string(format.Stopped))
	}
}

func (m *memo) finish(c *conversation, outcome object) (err error) {
	switch m.Verdict = format.Finishes; outcome.text("type") {
	case "cancelled":
		m.Verdict = format.Stops
	case "interrupt":
		m.Waits, err = waitsFor(outcome.Get("interrupts"))
	default:
		m.Waits = leftToClient(c, outcome.Get("pendingToolCallIds"), m.Running)
	}
	if len(m.Waits) > 0 {
		m.Verdict = format.Waits
	}
	return err
}

// Recover implements format.Stateless. Calls are left out, as nothing tells whether they were complete.
func (Format) Recover(before format.Conversation, drafts []format.Draft) format.Conversation {
	c, m := newConversation(before.Messages, string(before.State)), readMemo(before.Memo)
	for _, draft := range drafts {
		id, role, text := draft.Key, "assistant", draft.Text
		if text == "" {
			role, text = "reasoning", draft.Reasoning
		}
		if text != "" && c.byID[id] == nil {
			said := c.add(messageOf(newObject("id", rawjson.Quote(id), "role", rawjson.Quote(role), "content", rawjson.Quote(text))))
			said.setMark(statusMark, string(format.Stopped))
		}
	}
	return c.stored(m)
}

// Close implements format.Stateless.
func (Format) Close(before format.Conversation, status format.Status) format.Conversation {
	m := readMemo(before.Memo)
	if m.Verdict == format.Finishes || len(before.Messages) == 0 {
		return before
	}
	c := newConversation(before.Messages, string(before.State))
	for _, open := range m.Open {
		c.cutOff(open)
	}
	for _, open := range c.unanswered() {
		result := resultOf(open.by.id+"-"+open.id, open.Get("id"), format.CutOffText(status))
		result.set("error", result.Get("content"))
		c.insertResult(result)
	}
	return c.stored(memo{Verdict: format.Finishes})
}

// cutOff leaves no half of a character, or of a call's arguments, which providers would refuse in every later turn.
func (c *conversation) cutOff(open openStream) {
	id := rawjson.Unquote(open.ID)
	if made := c.byCall[id]; open.Kind == callStream && made.call != nil {
		if arguments := made.function.text("arguments"); !json.Valid([]byte(arguments)) {
			made.function.set("arguments", rawjson.Quote(string(format.CompleteObject(arguments))))
		}
		made.by.setMark(statusMark, string(format.Stopped))
	} else if m := c.byID[id]; open.Kind != callStream && m != nil && rawjson.IsString(m.Get("content")) {
		m.set("content", rawjson.Quote(strings.ToValidUTF8(m.text("content"), "")))
		m.setMark(statusMark, string(format.Stopped))
	}
}

// unanswered returns the calls since the user's last message that have no result.
func (c *conversation) unanswered() (open []madeCall) {
	results := map[string]int{}
	for _, m := range slices.Backward(c.messages) {
		if m.isUsers() {
			break
		} else if m.role == "tool" {
			results[m.answers]++
		}
		for _, one := range slices.Backward(m.calls) {
			if results[one.id] > 0 {
				results[one.id]--
			} else {
				open = append(open, madeCall{one, m})
			}
		}
	}
	slices.Reverse(open)
	return open
}
