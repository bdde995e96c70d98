package rawjson

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Quote writes UTF-8 text as a JSON string.
func Quote(text string) string {
	const hex = "0123456789abcdef"
	quoted := append(make([]byte, 0, len(text)+2), '"')
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			quoted = append(quoted, '\\', c)
		case c < ' ':
			quoted = append(quoted, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			quoted = append(quoted, c)
		}
	}
	return string(append(quoted, '"'))
}

// QuoteOrNull is Quote, with null for the empty text.
func QuoteOrNull(text string) string {
	if text == "" {
		return Null
	}
	return Quote(text)
}

// Unquote decodes a JSON string, and gives "" for another value. Decoders turn every lone surrogate
// into U+FFFD, which would make distinct ids equal. Here each keeps three bytes of its own (WTF-8).
func Unquote(value string) string {
	if len(value) < 2 || !IsString(value) {
		return ""
	}
	rest := value[1 : len(value)-1]
	if !strings.Contains(rest, `\`) {
		return rest
	}
	text := make([]byte, 0, len(rest))
	for {
		at := strings.IndexByte(rest, '\\')
		if at < 0 || at == len(rest)-1 {
			return string(append(text, rest...))
		}
		text, rest = appendEscape(append(text, rest[:at]...), rest[at:])
	}
}

// appendEscape decodes the escape that starts rest, and returns what follows it.
func appendEscape(text []byte, rest string) ([]byte, string) {
	unit, ok := codeUnit(rest)
	if !ok {
		if i := strings.IndexByte("bfnrt", rest[1]); i >= 0 {
			return append(text, "\b\f\n\r\t"[i]), rest[2:]
		}
		return append(text, rest[1]), rest[2:]
	}
	if !utf16.IsSurrogate(unit) {
		return utf8.AppendRune(text, unit), rest[6:]
	}
	low, _ := codeUnit(rest[6:])
	if pair := utf16.DecodeRune(unit, low); pair != utf8.RuneError {
		return utf8.AppendRune(text, pair), rest[12:]
	}
	return append(text, 0xE0|byte(unit>>12), 0x80|byte(unit>>6)&0x3F, 0x80|byte(unit)&0x3F), rest[6:]
}

func codeUnit(text string) (rune, bool) {
	if len(text) < 6 || !strings.HasPrefix(text, `\u`) {
		return 0, false
	}
	unit, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(unit), err == nil
}
