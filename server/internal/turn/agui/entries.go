package agui

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// Entries implements format.Stateless. They have no metadata and no encrypted values, which are the provider's.
func (Format) Entries(c format.Conversation, from int, showsReasoning bool) (all []format.Message) {
	calls, unread := map[string]*call{}, c.Messages[:from]
	callOf := func(id string) format.Call {
		for ; calls[id] == nil && len(unread) > 0; unread = unread[:len(unread)-1] {
			for _, one := range readMessage(unread[len(unread)-1]).calls {
				calls[one.id] = cmp.Or(calls[one.id], one)
			}
		}
		if calls[id] == nil {
			return format.Call{}
		}
		return calls[id].shown()
	}
	for _, raw := range c.Messages[from:] {
		m := readMessage(raw)
		for _, one := range m.calls {
			calls[one.id] = one
		}
		parts, files := m.parts(showsReasoning)
		entry := m.entry(parts)
		if entry == nil {
			continue
		} else if m.role == "tool" {
			answered := callOf(m.answers)
			entry.CallID, entry.Tool.Name, entry.Tool.Args = plain(m.Get("toolCallId")), answered.Name, answered.Args
			m.showDecision(entry)
		}
		entry.Own.Edit = m.mark(listedMark) != ""
		all = append(all, format.Message{ID: entry.ID, Entry: entry, Files: files})
	}
	return all
}

// isUsers is false for the task that a subagent is given in the user's role.
func (m *message) isUsers() bool { return m.role == "user" && !m.has("subagentRunId") }

// entry returns nil for a message with nothing to show.
func (m *message) entry(parts []format.Part) (entry *format.Entry) {
	switch {
	case m.isUsers():
		return format.NewEntry(m.entryID(), format.User, parts, nil)
	case m.role == "tool":
		entry = format.NewEntry(m.entryID(), format.Tool, parts, nil)
		if m.has("error") {
			entry.Status = format.CutOffStatus(m.text("error"))
		}
	case m.role == "activity":
		part := format.Part{Type: format.ServerToolPart, Name: plain(m.Get("activityType")), Args: format.JSON(m.Get("content")), Status: format.Success, IsActivity: true}
		entry = format.NewEntry(m.entryID(), format.Agent, []format.Part{part}, nil)
		entry.Content = "[" + part.Name + "]"
	case (m.role == "assistant" || m.role == "reasoning") && len(parts)+len(m.calls) > 0:
		var calls []format.Call
		for _, one := range m.calls {
			calls = append(calls, one.shown())
		}
		entry = format.NewEntry(m.entryID(), format.Agent, parts, calls)
		entry.Own.Draft, _, _ = strings.Cut(entry.ID, againSuffix)
	default:
		return nil
	}
	if m.mark(statusMark) == string(format.Stopped) {
		entry.Status = format.Stopped
	}
	if m.has("subagentRunId") && entry.Speaker == format.Agent {
		entry.Role = cmp.Or(m.mark(speakerMark), plain(m.Get("name")), "subagent")
	}
	return entry
}

func (m *message) showDecision(result *format.Entry) {
	switch m.mark(decisionMark) {
	case "approve":
		result.Own.Decision = format.CallApproved
	case "edit":
		result.Own.Decision, result.Tool.Args = format.CallEdited, argsOf(m.mark(argsMark))
	case "reject":
		result.Status = format.Rejected
	}
}

func (c *call) shown() format.Call {
	return format.Call{ID: plain(c.Get("id")), Name: plain(c.function.Get("name")), Args: argsOf(plain(c.function.Get("arguments")))}
}

// argsOf gives arguments that are no JSON as a string.
func argsOf(arguments string) format.JSON {
	const deepest = 100
	args, err := rawjson.Clean(cmp.Or(arguments, "{}"), deepest)
	if err != nil {
		args = rawjson.Quote(arguments)
	}
	return format.JSON(args)
}

func (m *message) parts(showsReasoning bool) (parts []format.Part, files map[string]format.File) {
	content := m.Get("content")
	parts, files = []format.Part{{Type: format.TextPart, Text: cmp.Or(plain(content), plain(m.Get("error")))}}, map[string]format.File{}
	switch {
	case rawjson.IsList(content):
		parts = nil
		clean, _ := cleanContent(content) // an imported message is as its client had it
		for _, raw := range rawjson.Items(clean) {
			part, held := partOf(objectOf(raw))
			parts = append(parts, part)
			maps.Copy(files, held)
		}
	case m.role == "reasoning":
		parts[0].Type = format.ReasoningPart
	case m.role == "assistant":
		if pieces := format.SplitThinking(parts[0].Text); pieces != nil {
			parts = pieces
		}
	}
	return slices.DeleteFunc(parts, func(part format.Part) bool {
		return part.Type != format.AttachmentPart && strings.TrimSpace(part.Text) == "" || part.Type == format.ReasoningPart && !showsReasoning
	}), files
}

func partOf(part object) (format.Part, map[string]format.File) {
	if part.text("type") == "text" {
		return format.Part{Type: format.TextPart, Text: plain(part.Get("text"))}, nil
	}
	source, address := part.inner("source"), ""
	switch source.text("type") {
	case "data":
		address = "data:;base64," + source.text("value")
	case "url":
		address = plain(source.Get("value"))
	}
	return format.Attach(plain(source.Get("mimeType")), plain(part.inner("metadata").Get("filename")), address)
}
