// The module never checks input, and a validator would make it much larger.
//go:build !wasip1

package rawjson

import (
	"errors"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/segmentio/encoding/json"
)

// ErrTooDeep means that lists and objects nest past the caller's limit.
var ErrTooDeep = errors.New("nests too deep")

// Clean checks text from outside and returns it as a trimmed, valid value. Python's bare NaN and
// Infinity become null. Its errors never quote the text.
func Clean(text string, maxDepth int) (string, error) {
	if !utf8.ValidString(text) {
		return "", errors.New("is not valid UTF-8")
	}
	// Depth comes first, since the validator recurses without a limit.
	text, err := bound(Trim(text), maxDepth)
	if err != nil {
		return "", err
	}
	if !json.Valid(unsafe.Slice(unsafe.StringData(text), len(text))) { // which only reads
		return "", errors.New("is not valid JSON")
	}
	return text, nil
}

// bound refuses deep nesting and replaces the numbers that JSON lacks.
func bound(text string, maxDepth int) (string, error) {
	var cleaned strings.Builder
	depth, copied := 0, 0
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = StringEnd(text, at) - 1
		case '[', '{':
			depth++
			if depth > maxDepth {
				return "", ErrTooDeep
			}
		case ']', '}':
			depth--
		case 'N', 'I', '-':
			for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
				if strings.HasPrefix(text[at:], word) {
					cleaned.WriteString(text[copied:at])
					cleaned.WriteString(Null)
					copied = at + len(word)
					at = copied - 1
					break
				}
			}
		}
	}
	if copied == 0 {
		return text, nil
	}
	cleaned.WriteString(text[copied:])
	return cleaned.String(), nil
}
