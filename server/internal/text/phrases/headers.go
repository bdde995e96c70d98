package phrases

import (
	"strings"
	"sync"
)

// headerPhrases are what the texts of the savers' headers and of the server's own are mostly made of. Each becomes one
// byte that no JSON has outside white space. They are part of the format: never change them.
var headerPhrases = [...]string{
	0x03: `{"source":"loop","step":`,
	0x04: `{"source":"input","step":`,
	0x05: `,"parents":{}`,
	0x06: `{"v":4,"id":"`,
	0x07: `","ts":"20`,
	0x08: `","channel_versions":{"__start__":`,
	0x0b: `},"versions_seen":{"__input__":{},"__start__":{"__start__":`,
	0x0c: `"branch:to:`,
	0x0e: `"messages"`,
	0x0f: `"__start__"`,
	0x10: `"__pregel_tasks"`,
	0x11: `}},"chatfold":{"key":"`,
	0x12: `"chatfold_py":{"key":"`,
	0x13: `","blobs":[`,
	0x14: `"turn":true`,
	0x15: `"inline":{`,
	0x16: `"updated_channels":`,
	0x17: `,"chatfold_parent":`,
	0x18: `{"chatfold_turn":{"state":"`,
	0x19: `","action":"`,
	0x1a: `"sends":true}}`,
	0x1b: `model_request"`,
	0x1c: `","format":"`,
	0x1d: `,"follows":"`,
}

const (
	// abbreviated starts a text in which those stand as bytes, and ownName stands for the start of the checkpoint's name.
	abbreviated, ownName = "\x03", "\x02"
	// nameSize is that of a UUID. The server names its own checkpoints after another's, with a number at the end.
	nameSize = 36
	// Less than this is mostly names and numbers, once it is abbreviated.
	worthCompressing = 160
)

var abbreviator = sync.OnceValue(func() *strings.Replacer {
	var pairs []string
	for code, phrase := range headerPhrases {
		if phrase != "" {
			pairs = append(pairs, phrase, string(rune(code)))
		}
	}
	return strings.NewReplacer(pairs...)
})

// ShortenHeader is Shorten for the texts of a checkpoint's header, which must be JSON.
func ShortenHeader(text, threadTS string) []byte {
	if len(text) > longestToShorten {
		return []byte(text)
	}
	short := text
	if len(threadTS) >= nameSize {
		short = strings.ReplaceAll(short, threadTS[:nameSize], ownName)
	}
	if short = abbreviated + abbreviator().Replace(short); len(short) >= len(text) {
		short = text
	}
	if len(short) < worthCompressing {
		return []byte(short)
	}
	return Shorten([]byte(short))
}

// LengthenHeader undoes ShortenHeader.
func LengthenHeader(data []byte, threadTS string) (string, error) {
	short, err := Lengthen(data)
	short, isAbbreviated := strings.CutPrefix(short, abbreviated)
	if !isAbbreviated {
		return short, err
	}
	text := make([]byte, 0, 4*len(short))
	for i := 0; i < len(short) && len(text) <= longestToShorten; i++ {
		switch code := short[i]; {
		case code == ownName[0] && len(threadTS) >= nameSize:
			text = append(text, threadTS[:nameSize]...)
		case int(code) < len(headerPhrases) && headerPhrases[code] != "":
			text = append(text, headerPhrases[code]...)
		default:
			text = append(text, code)
		}
	}
	if len(text) > longestToShorten {
		return "", errDamaged
	}
	return string(text), nil
}
