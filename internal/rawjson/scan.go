package rawjson

import "strings"

// eachValue yields what is directly inside a list or an object, keys included. Chats are mostly long
// strings, which this jumps over, where a decoder would read and unescape each of them.
func eachValue(container string, yield func(offset int, text string) bool) {
	for at := skipSeparators(container, 1); at < len(container) && !closes(container[at]); {
		end := valueEnd(container, at)
		if !yield(at, container[at:end]) {
			return
		}
		at = skipSeparators(container, end)
	}
}

// valueEnd returns the offset after the value at start.
func valueEnd(text string, start int) int {
	depth := 0
	for at := start; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = StringEnd(text, at) - 1
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		default:
			if depth == 0 {
				return literalEnd(text, at)
			}
		}
		if depth == 0 {
			return at + 1
		}
	}
	return len(text)
}

// StringEnd returns the offset after the string that opens at start.
func StringEnd(text string, start int) int {
	for at := start + 1; ; at++ {
		quote := strings.IndexByte(text[at:], '"')
		if quote < 0 {
			return len(text)
		}
		at += quote
		slashes := 0
		for text[at-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return at + 1
		}
	}
}

// goesOn moves to the next value of an open list or object. If there is none, it moves past the end.
func goesOn(text string, at *int) bool {
	*at = skipSeparators(text, *at)
	if *at == len(text) {
		return false
	}
	if closes(text[*at]) {
		*at++
		return false
	}
	return true
}

func closes(c byte) bool { return c == ']' || c == '}' }

func separates(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

func skipSeparators(text string, at int) int {
	for at < len(text) && separates(text[at]) {
		at++
	}
	return at
}

// literalEnd returns the offset after the number or word at start.
func literalEnd(text string, start int) int {
	at := start + 1
	for at < len(text) && !separates(text[at]) && !closes(text[at]) {
		at++
	}
	return at
}
