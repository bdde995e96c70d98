package format

import (
	"encoding/json"
	"strings"
	"unicode/utf16"
)

// JSON is the text of a value, which is passed on as it was written. The empty text stands for none.
type JSON string

// MarshalJSON implements json.Marshaler.
func (j JSON) MarshalJSON() ([]byte, error) {
	if j == "" {
		return []byte("null"), nil
	}
	return []byte(j), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (j *JSON) UnmarshalJSON(text []byte) error {
	*j = JSON(text)
	return nil
}

// Encode writes a value of ours, whose JSON fields must be valid.
func Encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "null"
	}
	return strings.TrimSuffix(text.String(), "\n")
}

// Speaker is an entry's message_type.
type Speaker string

// A Notice is nobody's words: it says what is missing from the chat, or what the framework did.
const (
	User   Speaker = "user"
	Agent  Speaker = "agent"
	Tool   Speaker = "tool"
	Notice Speaker = "notice"
)

// Status is how an entry's message came out.
type Status string

// Truncated is an answer that the provider cut off at its limit. Unknown is a call that may or may not have run.
const (
	Success   Status = "success"
	Failure   Status = "failure"
	Stopped   Status = "stopped"
	Truncated Status = "truncated"
	Rejected  Status = "rejected"
	Cancelled Status = "cancelled"
	Pending   Status = "pending"
	Unknown   Status = "unknown"
)

// Entry is one object of ui_chat_log.
type Entry struct {
	ID      string  `json:"message_id"`
	Speaker Speaker `json:"message_type"`
	// Role is who speaks, if it is neither the user nor the assistant.
	Role string `json:"role,omitempty"`
	// Content is the message as plain text.
	Content   string `json:"content"`
	Timestamp string `json:"timestamp,omitempty"`
	Status    Status `json:"status"`
	// CallID is the call that a tool's entry answers.
	CallID string   `json:"correlation_id,omitempty"`
	Tool   ToolInfo `json:"tool_info,omitzero"`
	Own    Own      `json:"chatfold,omitzero"`
}

// ToolInfo has Calls in an agent's entry, and the rest in a tool's.
type ToolInfo struct {
	Calls    []Call  `json:"tool_calls,omitempty"`
	Name     string  `json:"name,omitempty"`
	Args     JSON    `json:"args,omitempty"`
	Response *string `json:"tool_response,omitempty"`
}

// Call is a model's request that a tool be run.
type Call struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
	Args JSON   `json:"args,omitempty"`
}

// Own is the fields that GitLab's entries lack.
type Own struct {
	// Parts are there, if only as an empty list, when the panel should draw them in place of the content.
	Parts []Part `json:"parts,omitzero"`
	// Draft is the key of the draft that the entry replaces.
	Draft string `json:"draft,omitempty"`
	Edit  bool   `json:"edit,omitempty"`
	// Decision is CallApproved or CallEdited, on the result of a call that the user let run.
	Decision string `json:"decision,omitempty"`
	// Native is what a front end needs besides, to rebuild the message in the agent's own format.
	Native JSON `json:"native,omitempty"`
}

// How a user let a call run.
const (
	CallApproved = "approved"
	CallEdited   = "edited"
)

// The types of parts. A draft has the first two and the last two. A NativePart is to a draft what Native is to an entry.
const (
	TextPart       = "text"
	ReasoningPart  = "reasoning"
	RefusalPart    = "refusal"
	ServerToolPart = "server_tool"
	AttachmentPart = "attachment"
	UnknownPart    = "unknown"
	CallPart       = "tool_call"
	NativePart     = "native"
)

// Part is one piece of a message that is more than plain text.
type Part struct {
	Type      string     `json:"type"`
	Text      string     `json:"text,omitempty"`
	Citations []Citation `json:"citations,omitempty"`
	Name      string     `json:"name,omitempty"`

	Args   JSON   `json:"args,omitempty"`
	Result string `json:"result,omitempty"`
	Status Status `json:"status,omitempty"`
	// IsActivity says that the Args are data for the page, which may have a view of its own for them.
	IsActivity bool `json:"activity,omitempty"`

	// Attachment is the SHA-256 of the bytes in hexadecimal, if the message held them.
	Attachment string `json:"attachment,omitempty"`
	URL        string `json:"url,omitempty"`
	MIMEType   string `json:"mime_type,omitempty"`
	Size       int    `json:"size,omitempty"`

	// Mark is the word that stands for an attachment in plain text.
	Mark string `json:"-"`
}

// Citation is a source of a text part. Start and End count its code points, and are nil for the whole answer.
type Citation struct {
	URL   string `json:"url,omitempty"`
	Title string `json:"title,omitempty"`
	Start *int   `json:"start,omitempty"`
	End   *int   `json:"end,omitempty"`
}

// File is an attachment as its channel holds it.
type File struct {
	MIMEType string `json:"mime_type"`
	Data     []byte `json:"data"`
}

// NewEntry makes an entry of a message's parts and calls.
func NewEntry(id string, speaker Speaker, parts []Part, calls []Call) *Entry {
	text := PlainText(parts)
	entry := &Entry{ID: id, Speaker: speaker, Content: text, Status: Success}
	if speaker == Tool {
		entry.Content, entry.Tool.Response = firstLine(text), &text
	} else {
		entry.Tool.Calls = calls
		for i, call := range calls {
			const mostItems = 100_000 // a fold pays for each, so past this they are one string
			if strings.Count(string(call.Args), ",") > mostItems && call.Args[0] != '"' {
				calls[i].Args = JSON(Encode(string(call.Args)))
			}
		}
		if text == "" {
			entry.Content = calling(parts, calls)
		}
	}
	isPlain := len(calls) == 0 || text != ""
	for _, part := range parts {
		isPlain = isPlain && part.Type == TextPart && part.Citations == nil
	}
	if !isPlain {
		entry.Own.Parts = append([]Part{}, parts...)
	}
	return entry
}

// NewNotice makes an entry that says something of the chat itself.
func NewNotice(id, text string) *Entry {
	return &Entry{ID: id, Speaker: Notice, Content: text, Status: Success}
}

// PlainText puts passages a blank line apart, and gives a mark such as [image] a line of its own.
func PlainText(parts []Part) string {
	var text strings.Builder
	afterMark := false
	for _, part := range parts {
		words, isMark := part.Text, part.Type == AttachmentPart || part.Type == UnknownPart
		switch {
		case part.Type == AttachmentPart:
			words = "[" + part.Mark + "]"
		case part.Type == UnknownPart:
			words = "[" + part.Name + "]"
		case part.Type == ReasoningPart || words == "":
			continue
		}
		if text.Len() > 0 && (isMark || afterMark) {
			text.WriteString("\n")
		} else if text.Len() > 0 {
			text.WriteString("\n\n")
		}
		text.WriteString(words)
		afterMark = isMark
	}
	return text.String()
}

// calling stands in for the words of a model that calls tools without any, which would leave a blank in the chat.
func calling(parts []Part, calls []Call) string {
	var names []string
	for _, part := range parts {
		if part.Type == ServerToolPart {
			names = append(names, part.Name)
		}
	}
	for _, call := range calls {
		names = append(names, call.Name)
	}
	if names == nil {
		return ""
	}
	return "Calling " + Names(names)
}

// Names lists tools in Markdown.
func Names(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }

// firstLine is what a result folds to.
func firstLine(result string) string {
	const most = 40
	units, cut := 0, 0
	for at, letter := range result {
		if units < most {
			cut = at
		}
		if units += utf16.RuneLen(letter); units > most {
			return result[:cut] + "…"
		}
	}
	return result
}
