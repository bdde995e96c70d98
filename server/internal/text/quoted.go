package text

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// Quoting says how to turn a stored text back into the JSON string that was written. The flags cover what
// the encoders of JavaScript, Python, Ruby, Go and PHP do. They are stored, and stand in workflow files.
type Quoting byte

const (
	quoted         Quoting = 1 << iota // without this, the text is stored as it was written
	escapesUnicode                     // all beyond ASCII
	escapesHTML                        // <, >, & and the line and paragraph separators
	escapesSlash
)

// CutQuoted cuts a JSON string, such as a pending write's data. If that holds JSON, its escapes are doubled and
// match nothing else, so the text inside is what is cut. It still reads back as the very same string.
func CutQuoted(value string) *Outline {
	inside := rawjson.Unquote(value)
	if start := strings.TrimLeft(inside, " \t\r\n"); start == "" || !strings.Contains(`{["`, start[:1]) {
		return Cut(value)
	}
	for _, spelled := range []Quoting{0, escapesUnicode, escapesHTML, escapesUnicode | escapesSlash} {
		if (quoted | spelled).Quote(inside) == value {
			outline := Cut(inside)
			outline.spelled = quoted | spelled
			return outline
		}
	}
	return Cut(value)
}

// Quote returns the JSON string that a text stands for, or the text if it stands for itself.
func (s Quoting) Quote(text string) string {
	if s&quoted == 0 {
		return text
	}
	var out strings.Builder
	out.Grow(len(text) + len(text)/16 + 16)
	out.WriteByte('"')
	copied := 0
	for at := 0; at < len(text); {
		char, size := rune(text[at]), 1
		if char >= utf8.RuneSelf {
			char, size = decodeWTF8(text[at:])
		}
		if s.escapes(char) {
			out.WriteString(text[copied:at])
			writeEscape(&out, char)
			copied = at + size
		}
		at += size
	}
	out.WriteString(text[copied:])
	out.WriteByte('"')
	return out.String()
}

// decodeWTF8 also reads the three bytes that rawjson.Unquote gives a lone surrogate.
func decodeWTF8(text string) (char rune, size int) {
	if len(text) >= 3 && text[0] == 0xED && text[1] >= 0xA0 {
		return 0xD000 | rune(text[1]&0x3F)<<6 | rune(text[2]&0x3F), 3
	}
	return utf8.DecodeRuneInString(text)
}

func (s Quoting) escapes(char rune) bool {
	switch char {
	case '"', '\\':
		return true
	case '/':
		return s&escapesSlash != 0
	case '<', '>', '&':
		return s&escapesHTML != 0
	case '\u2028', '\u2029':
		return s&(escapesHTML|escapesUnicode) != 0
	default:
		return char < ' ' || char > '~' && (s&escapesUnicode != 0 || utf16.IsSurrogate(char))
	}
}

func writeEscape(out *strings.Builder, char rune) {
	const hex = "0123456789abcdef"
	if short := strings.IndexRune("\"\\/\b\f\n\r\t", char); short >= 0 {
		out.Write([]byte{'\\', `"\/bfnrt`[short]})
	} else if char > 0xFFFF {
		high, low := utf16.EncodeRune(char)
		writeEscape(out, high)
		writeEscape(out, low)
	} else {
		out.Write([]byte{'\\', 'u', hex[char>>12], hex[char>>8&15], hex[char>>4&15], hex[char&15]})
	}
}
