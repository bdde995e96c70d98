package cli

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// transcriptOf writes one message for a person. Its text is indented, so it cannot pass for a heading.
func transcriptOf(message rawjson.Object) string {
	heading := cmp.Or(textOf(message.Get("message_type")), "message")
	if at := textOf(message.Get("timestamp")); at != "" {
		heading += "  " + at
	}
	if count := message.Get("alternative_count"); count != rawjson.Null && count != "0" {
		heading += "  (alternatives: " + count + ")"
	}
	body := textOf(message.Get("content"))
	if tool := rawjson.Members(message.Get("tool_info")); len(tool) > 0 {
		body += "\n> " + textOf(tool.Get("name")) + " " + textOf(tool.Get("args"))
		if response := textOf(tool.Get("tool_response")); response != "" {
			body += "\n" + response
		}
	}
	var text strings.Builder
	text.WriteString(printable(heading) + "\n")
	for line := range strings.Lines(strings.Trim(strings.ReplaceAll(body, "\r\n", "\n"), "\n")) {
		text.WriteString(strings.TrimRight("  "+printable(strings.TrimSuffix(line, "\n")), " ") + "\n")
	}
	return text.String() + "\n"
}

// textOf returns a string's text, nothing for null, and any other value as JSON.
func textOf(value string) string {
	if rawjson.IsString(value) || value == rawjson.Null {
		return rawjson.Unquote(value)
	}
	return value
}

// printable keeps text on one line, and escapes whatever would steer a terminal.
func printable(text string) string { return escape(text, "\t") }

// printableJSON is the same JSON value. Its strings may hold raw C1 controls, which terminals obey too.
func printableJSON(text string) string { return escape(strings.ReplaceAll(text, "\r", " "), "\t\n") }

func escape(text, harmless string) string {
	var out strings.Builder
	for _, r := range strings.ToValidUTF8(text, string(utf8.RuneError)) {
		if (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) && !strings.ContainsRune(harmless, r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
