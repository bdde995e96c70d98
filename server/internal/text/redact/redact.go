// Package redact takes a text out of the string values of JSON, however it is escaped there.
package redact

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// Mark is what stands in the text's place.
const Mark = "[redacted]"

// The limits on a text to redact.
const (
	minLength = 8        // characters, not counting white space at its ends
	MaxSize   = 64 << 10 // bytes
)

// structure is what savers and the fold recognize values by. Replacing any of it would leave a state that no
// agent can load.
var structure = []string{
	Mark, "constructor", "langchain_core.messages", "langchain_core.documents", "langgraph", "HumanMessageChunk",
	"AIMessageChunk", "SystemMessage", "ToolMessage", "ChatMessage", "FunctionMessage", "RemoveMessage", "invalid_tool_call",
	"tool_call_chunk", "tool_use", "tool_result", "redacted_thinking",
	"image_url", "assistant", "reasoning", "attachment", "chatfold_bytes", "delta_snapshot", "__interrupt__",
	"__start__", "undefined", "input_required",
}

// Redactor replaces one text. It has one user at a time.
type Redactor struct {
	text     string
	inKeys   bool
	searched int // bytes, so far
}

// New returns a redactor, or the reason why the text cannot be redacted. The error does not quote the text.
// Replacing a part of one of the view's hidden categories would show readers what it hides.
func New(text string, hiddenCategories ...string) (*Redactor, error) {
	switch trimmed := strings.TrimSpace(text); {
	case utf8.RuneCountInString(trimmed) < minLength:
		return nil, fmt.Errorf("is too short: under %d characters, it would also match ids and ordinary words, "+
			"and a redaction cannot be undone", minLength)
	case len(text) > MaxSize:
		return nil, fmt.Errorf("is longer than the limit of %d bytes; redact it in parts", MaxSize)
	case slices.ContainsFunc(slices.Concat(structure, hiddenCategories), func(word string) bool { return strings.Contains(word, text) }):
		return nil, errors.New("is part of a word that gives chats their structure, and replacing it would wreck the chat")
	}
	return &Redactor{text: text}, nil
}

// Text is the text to replace.
func (r *Redactor) Text() string { return r.text }

// InKeys reports whether the text was seen in the key of an object. Keys are structure, and are left alone.
func (r *Redactor) InKeys() bool { return r.inKeys }

// JSON replaces the text in each string value of valid JSON, and counts the replacements. All other bytes
// stay as they are.
func (r *Redactor) JSON(value string) (redacted string, count int) {
	var out strings.Builder
	copied := 0
	for at := 0; ; {
		quote := strings.IndexByte(value[at:], '"')
		if quote < 0 {
			break
		}
		start := at + quote
		at = rawjson.StringEnd(value, start)
		escaped := value[start+1 : max(start+1, at-1)]
		if len(escaped) < len(r.text) && !isExcerpt(escaped) {
			continue
		}
		content, found := r.content(escaped)
		if found > 0 && strings.HasPrefix(strings.TrimLeft(value[at:], " \t\r\n"), ":") {
			r.inKeys = true
		} else if found > 0 {
			out.WriteString(value[copied : start+1])
			out.WriteString(content)
			copied, count = at-1, count+found
		}
	}
	if count == 0 {
		return value, 0
	}
	return out.String() + value[copied:], count
}

// Data is JSON for a pending write's data. If that string holds JSON, so does the result.
func (r *Redactor) Data(value string) (redacted string, count int) {
	inside := rawjson.Unquote(value)
	const anyDepth = 10_000
	if _, err := rawjson.Clean(inside, anyDepth); err != nil || !strings.Contains(inside, `"`) {
		return r.JSON(value)
	}
	redacted, count = r.JSON(inside)
	if count == 0 {
		return value, 0
	}
	return rawjson.Quote(redacted), count
}

// content redacts what stands between the quotes of a string.
func (r *Redactor) content(escaped string) (redacted string, count int) {
	found := r.inString(escaped)
	if isExcerpt(escaped) {
		found = joined(append(found, r.cutOff(escaped, deepestEscaping)...))
	}
	if len(found) > 0 {
		return replace(escaped, found, func(int) string { return Mark }), len(found)
	}
	return r.inBase64(escaped)
}

const ellipsis = "…"

// isExcerpt reports whether a string may be the start of a longer one, as the line is that a tool's result folds to.
func isExcerpt(escaped string) bool {
	const longest = 512
	return len(escaped) <= longest && (strings.HasSuffix(escaped, ellipsis) || strings.HasSuffix(escaped, `\u2026`))
}

// cutOff finds the start of the text at the end of an excerpt, if that is as much as could be redacted by itself.
func (r *Redactor) cutOff(escaped string, levels int) (found []stretch) {
	text := unescape(escaped)
	if text != escaped && levels > 1 {
		found = r.cutOff(text, levels-1)
	}
	kept := strings.TrimSuffix(text, ellipsis)
	for at := range kept {
		if strings.HasPrefix(r.text, kept[at:]) && utf8.RuneCountInString(strings.TrimSpace(kept[at:])) >= minLength {
			found = append(found, stretch{at, len(kept)})
		}
	}
	return inEscaped(joined(found), escaped)
}

// inString finds the text in the content of a string, escaped or not.
func (r *Redactor) inString(escaped string) []stretch {
	r.searched += len(escaped)
	if strings.Contains(escaped, `\`) {
		return r.matches(escaped)
	}
	return r.occurrences(escaped)
}

// replace puts a mark in the place of each stretch. Mark is told its length.
func replace(text string, stretches []stretch, mark func(length int) string) string {
	var out strings.Builder
	copied := 0
	for _, found := range stretches {
		out.WriteString(text[copied:found.start])
		out.WriteString(mark(found.end - found.start))
		copied = found.end
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}
