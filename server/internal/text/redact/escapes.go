package redact

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// stretch is the bytes of a text from start up to end.
type stretch struct{ start, end int }

// deepestEscaping is how many times a text may have been put into a JSON string. A tool's result is often JSON
// in a string, and each further time doubles the backslashes.
const deepestEscaping = 8

// matches finds the text in the content of a JSON string, and in any JSON that this holds in turn. The stretches
// come in order, and none overlaps another.
func (r *Redactor) matches(escaped string) []stretch { return r.matchesBelow(escaped, deepestEscaping) }

func (r *Redactor) matchesBelow(escaped string, levels int) []stretch {
	if levels == 0 || !strings.Contains(escaped, `\`) {
		return nil
	}
	text := unescape(escaped)
	var found []stretch
	if text != escaped {
		found = r.matchesBelow(text, levels-1)
	}
	return inEscaped(joined(append(found, r.occurrences(text)...)), escaped)
}

// occurrences finds the text as it is, under no escape.
func (r *Redactor) occurrences(text string) (found []stretch) {
	for at := 0; ; at += len(r.text) {
		next := strings.Index(text[at:], r.text)
		if next < 0 {
			return found
		}
		at += next
		found = append(found, stretch{at, at + len(r.text)})
	}
}

func unescape(escaped string) string {
	text := make([]byte, 0, len(escaped))
	for {
		slash := strings.IndexByte(escaped, '\\')
		if slash < 0 {
			return string(append(text, escaped...))
		}
		char, size := escapeAt(escaped[slash:])
		text, escaped = append(append(text, escaped[:slash]...), char...), escaped[slash+size:]
	}
}

// joined sorts stretches, and makes one of those that overlap.
func joined(stretches []stretch) []stretch {
	slices.SortFunc(stretches, func(a, b stretch) int { return cmp.Compare(a.start, b.start) })
	kept := stretches[:0]
	for _, next := range stretches {
		if last := len(kept) - 1; last >= 0 && next.start < kept[last].end {
			kept[last].end = max(kept[last].end, next.end)
		} else {
			kept = append(kept, next)
		}
	}
	return kept
}

// inEscaped moves joined stretches of the unescaped text to where they stand in the escaped one.
func inEscaped(stretches []stretch, escaped string) []stretch {
	at, unescaped := 0, 0
	// placeOf returns the start of the byte or the escape that gives a byte of the unescaped text.
	placeOf := func(wanted int) int {
		for at < len(escaped) {
			char, size := escaped[at:at+1], 1
			if char == `\` {
				char, size = escapeAt(escaped[at:])
			}
			if unescaped+len(char) > wanted {
				break
			}
			at, unescaped = at+size, unescaped+len(char)
		}
		return at
	}
	for i, found := range stretches {
		stretches[i] = stretch{placeOf(found.start), placeOf(found.end)}
	}
	return stretches
}

// escapeAt reads the escape that starts a text. A backslash that starts none stands for itself, as below the
// first level the text need not be JSON.
func escapeAt(text string) (char string, size int) {
	if len(text) >= 2 {
		if short := strings.IndexByte(`"\/bfnrt`, text[1]); short >= 0 {
			return "\"\\/\b\f\n\r\t"[short : short+1], 2
		}
	}
	unit, valid := codeUnit(text)
	if !valid {
		return `\`, 1
	}
	const unitSize = len(`\u0000`)
	if !utf16.IsSurrogate(unit) {
		return string(unit), unitSize
	}
	low, _ := codeUnit(text[unitSize:])
	if pair := utf16.DecodeRune(unit, low); pair != utf8.RuneError {
		return string(pair), 2 * unitSize
	}
	// A lone surrogate, in the three bytes that rawjson.Unquote gives it.
	return string([]byte{0xED, 0x80 | byte(unit>>6)&0x3F, 0x80 | byte(unit)&0x3F}), unitSize
}

func codeUnit(text string) (unit rune, valid bool) {
	if len(text) < len(`\u0000`) || !strings.HasPrefix(text, `\u`) {
		return 0, false
	}
	number, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(number), err == nil
}
