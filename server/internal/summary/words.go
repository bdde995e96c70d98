package summary

import (
	"math"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/chatfold/chatfold/internal/rawjson"
)

const (
	// ExcerptBytes bounds a preview and a made title as JSON text, so that a page of 20 rows is under 10 KB.
	ExcerptBytes = 120
	// scannedBytes is how far into a text an excerpt looks for words.
	scannedBytes = 4 << 10
)

// markup is the Markdown that would clutter one line of plain text. Of a link, the label stays.
var markup = regexp.MustCompile("(?m)```[\\w+-]*|`+|\\*\\*|^(?:#{1,6}|>) +|!?\\[([^\\[\\]\n]*)\\]\\([^()\\s]*\\)")

// Words returns the start of what a message says, as one line of plain text. One that has only files says their names.
func Words(message string) string {
	fields := rawjson.Members(message)
	text, fileNames := readParts(rawjson.Members(fields.Get("chatfold")).Get("parts"))
	if text == "" && len(fileNames) > 0 {
		return Excerpt(strings.Join(fileNames, ", "))
	} else if text == "" {
		text = prose(fields.Get("content"), scannedBytes)
	}
	text = text[:min(len(text), scannedBytes)]
	if rawjson.Unquote(fields.Get("message_type")) != "user" { // a user's text is shown as typed
		text = startWithoutMarkup(text)
	}
	return Excerpt(text)
}

// Said returns all that a user or an agent says in a message, with the names of its files. Reasoning, calls and
// the results of tools are not said.
func Said(message string) string {
	fields := rawjson.Members(message)
	if speaker := rawjson.Unquote(fields.Get("message_type")); speaker != "user" && speaker != "agent" {
		return ""
	}
	parts := rawjson.Members(fields.Get("chatfold")).Get("parts")
	if !rawjson.IsList(parts) {
		return prose(fields.Get("content"), math.MaxInt)
	}
	passages, fileNames, _ := splitParts(parts)
	return strings.Join(append(passages, fileNames...), "\n")
}

// readParts returns nothing unless a part has a mark in the message's content, such as [file].
func readParts(parts string) (text string, fileNames []string) {
	if !rawjson.IsList(parts) {
		return "", nil
	}
	passages, fileNames, hasMark := splitParts(parts)
	if !hasMark {
		return "", nil
	}
	return strings.TrimSpace(strings.Join(passages, "\n")), fileNames
}

func splitParts(parts string) (passages, fileNames []string, hasMark bool) {
	for _, item := range rawjson.Items(parts) {
		part := rawjson.Members(item)
		switch rawjson.Unquote(part.Get("type")) {
		case "text", "refusal":
			passages = append(passages, rawjson.Unquote(part.Get("text")))
		case "attachment":
			hasMark = true
			if name := strings.TrimSpace(rawjson.Unquote(part.Get("name"))); name != "" {
				fileNames = append(fileNames, name)
			}
		case "unknown":
			hasMark = true
		}
	}
	return passages, fileNames, hasMark
}

// WithoutMarkup returns a short text of Markdown as plain text.
func WithoutMarkup(text string) string {
	if !strings.ContainsAny(text, "`*[#>") {
		return text
	}
	return markup.ReplaceAllString(text, "$1")
}

// startWithoutMarkup stops once it has enough for an excerpt, as every write pays for the matching. No markup spans lines.
func startWithoutMarkup(text string) string {
	var plain strings.Builder
	letters := 0
	for line := range strings.Lines(text) {
		line = WithoutMarkup(line)
		plain.WriteString(line)
		for word := range strings.FieldsFuncSeq(line, separatesWords) {
			letters += len(word)
		}
		if letters > 2*ExcerptBytes {
			break
		}
	}
	return plain.String()
}

func separatesWords(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

// prose reads a content that is a string or a list of text blocks.
func prose(content string, enough int) string {
	if !rawjson.IsList(content) {
		return rawjson.Unquote(content)
	}
	var text strings.Builder
	for _, block := range rawjson.Items(content) {
		fields := rawjson.Members(block)
		if rawjson.Unquote(fields.Get("type")) == "text" {
			block = fields.Get("text")
		}
		text.WriteString(rawjson.Unquote(block) + " ")
		if text.Len() > enough {
			break
		}
	}
	return text.String()
}

// Excerpt returns the start of a text as one line of valid UTF-8, with an ellipsis if it was cut.
func Excerpt(text string) string {
	const ellipsis = "…"
	text = strings.ToValidUTF8(text[:min(len(text), scannedBytes)], "\ufffd")
	var start strings.Builder
	for word := range strings.FieldsFuncSeq(text, separatesWords) {
		if start.Len() > ExcerptBytes {
			break
		} else if start.Len() > 0 {
			start.WriteByte(' ')
		}
		start.WriteString(word)
	}
	line := start.String()
	size, cut := 0, 0
	for i, r := range line {
		if size <= ExcerptBytes-len(ellipsis) && !continuesCharacter(r) {
			cut = i
		}
		size += utf8.RuneLen(r)
		if r == '"' || r == '\\' {
			size++
		}
		if size > ExcerptBytes {
			return strings.TrimRight(line[:cut], " \u200d") + ellipsis
		}
	}
	return line
}

func continuesCharacter(r rune) bool { return unicode.IsMark(r) || r == '\u200d' }

// Turkish has two letters i, whose cases cross those of other languages. A search treats them as one.
var oneLetterI = strings.NewReplacer("ı", "i", "i\u0307", "i")

// Searchable spells a title, or what is searched for, so that case and Unicode's forms play no part.
func Searchable(text string) string {
	return norm.NFKC.String(oneLetterI.Replace(cases.Fold().String(norm.NFKC.String(text))))
}
