package langchain

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// object is JSON that is being written.
type object map[string]any

// fields is an object of a provider's, whose members may have any shape. It is nil for any other value.
type fields map[string]gjson.Result

func fieldsOf(value gjson.Result) fields {
	if !value.IsObject() {
		return nil
	}
	return value.Map()
}

func listOf(value gjson.Result) []gjson.Result {
	if !value.IsArray() {
		return nil
	}
	return value.Array()
}

// str is a string as a member of fields that we make up.
func str(text string) gjson.Result { return gjson.Result{Type: gjson.String, Str: text} }

func (f fields) kind() string { return f["type"].Str }

func (f fields) has(name string) bool { return f[name].Type != gjson.Null }

func (f fields) object(name string) fields { return fieldsOf(f[name]) }

// first is the first of some members that is not null.
func (f fields) first(names ...string) gjson.Result {
	for _, name := range names {
		if f.has(name) {
			return f[name]
		}
	}
	return gjson.Result{}
}

// text is the first of some members that is a string with something in it.
func (f fields) text(names ...string) string {
	for _, name := range names {
		if text := f[name].Str; text != "" {
			return text
		}
	}
	return ""
}

// isSet reports whether a value is there, and is not false, 0 or the empty string.
func isSet(value gjson.Result) bool {
	return value.Type == gjson.True || value.Type == gjson.JSON || value.Str != "" || value.Num != 0
}

func compact(value gjson.Result) string { return gjson.Get(value.Raw, "@ugly").Raw }

// argumentsOf reads arguments that may have come as a string of JSON.
func argumentsOf(value gjson.Result) format.JSON {
	if value.Type == gjson.String && value.Str == "" {
		return "{}"
	} else if value.Type == gjson.String && isShallow(value.Str) && json.Valid([]byte(value.Str)) {
		return format.JSON(strings.TrimSpace(value.Str))
	}
	return format.JSON(value.Raw)
}

// isShallow is for JSON inside a string, which no limit on nesting has seen.
func isShallow(text string) bool {
	const deepest = 100
	depth := 0
	for i := 0; i < len(text) && depth <= deepest; i++ {
		switch text[i] {
		case '[', '{':
			depth++
		case ']', '}':
			depth = max(0, depth-1)
		}
	}
	return depth <= deepest
}

func webURL(address string) string {
	scheme, _, _ := strings.Cut(address, "://")
	if scheme != address && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https")) {
		return address
	}
	return ""
}
