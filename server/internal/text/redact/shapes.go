package redact

import (
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/text"
)

// shapes tells, piece by piece, whether a pending write's data is JSON, which nothing has checked.
//
// A piece's shape is its tokens, with s for a string and v for another value, and with all left out that cannot
// make a text valid or invalid: a list that it closes is a v, and of many items two stay. So a shape grows only with
// the depth, and that of a whole valid text is one letter.
type shapes struct {
	ofTokens map[text.Name]shape
	ofSlices map[sliceAfter]escapeState
}

type shape struct {
	tokens     string
	hasStrings bool
}

// invalid is a token that no rule removes.
const invalid = '!'

func newShapes() *shapes {
	return &shapes{ofTokens: map[text.Name]shape{}, ofSlices: map[sliceAfter]escapeState{}}
}

func (s *shapes) weight() int { return 128 * (len(s.ofTokens) + len(s.ofSlices)) }

// isJSONWithStrings may also be false for valid JSON that is cut within a token, or is very deep.
func (s *shapes) isJSONWithStrings(json text.Text) bool {
	whole := s.of(json)
	return whole.hasStrings && (whole.tokens == "v" || whole.tokens == "s")
}

func (s *shapes) of(piece text.Text) shape {
	const longest = 512
	if known, found := s.ofTokens[piece.Name()]; found {
		return known
	}
	var tokens shapeStack
	parts, regular := tokenParts(piece)
	hasStrings := false
	for _, part := range parts {
		tokens.pushJSON(part.tokens)
		hasStrings = hasStrings || strings.Contains(part.Literal, `"`)
		switch {
		case part.opens && s.after(part.Piece, outsideEscape) == outsideEscape:
			tokens.push('s')
		case part.opens:
			tokens.push(invalid)
		case part.Piece.Size() > 0:
			inner := s.of(part.Piece)
			hasStrings = hasStrings || inner.hasStrings
			for i := range len(inner.tokens) {
				tokens.push(inner.tokens[i])
			}
		}
	}
	if !regular || len(tokens) > longest {
		tokens = shapeStack{invalid}
	}
	s.ofTokens[piece.Name()] = shape{string(tokens), hasStrings}
	return s.ofTokens[piece.Name()]
}

type shapeStack []byte

// shortenings are what the end of a shape may be replaced with.
var shortenings = [][2]string{
	{"s,", "v,"}, {"s]", "v]"}, {"s}", "v}"},
	{"[]", "v"}, {"[v]", "v"}, {"[v,v]", "v"}, {"[v,v,", "[v,"}, {",v,v,", ",v,"},
	{"{}", "v"}, {"{s:v}", "v"}, {"{s:v,s:v}", "v"}, {"{s:v,s:v,", "{s:v,"}, {",s:v,s:v,", ",s:v,"},
}

func (s *shapeStack) push(token byte) {
	*s = append(*s, token)
	for _, rule := range shortenings {
		if kept := len(*s) - len(rule[0]); kept >= 0 && string((*s)[kept:]) == rule[0] {
			*s = append((*s)[:kept], rule[1]...)
		}
	}
}

func (s *shapeStack) pushJSON(json string) {
	const punctuation = "{}[],:"
	for json = strings.TrimLeft(json, whiteSpace); json != ""; json = strings.TrimLeft(json, whiteSpace) {
		token, size := json[0], 1
		if token == '"' {
			token, size = 's', rawjson.StringEnd(json, 0)
		} else if strings.IndexByte(punctuation, token) < 0 {
			if token, size = 'v', strings.IndexAny(json, punctuation+whiteSpace+`"`); size < 0 {
				size = len(json)
			}
		}
		if token == 's' || token == 'v' {
			if _, err := rawjson.Clean(json[:size], 0); err != nil {
				token = invalid
			}
		}
		s.push(token)
		json = json[size:]
	}
}

// escapeState is where in an escape a string's content stands: 1 to 4 for so many hexadecimal digits to come.
type escapeState int8

const (
	outsideEscape  escapeState = 0
	afterBackslash escapeState = -1
	broken         escapeState = -2
)

type sliceAfter struct {
	piece text.Name
	state escapeState
}

// after returns the state after a part of a string's content.
func (s *shapes) after(piece text.Text, state escapeState) escapeState {
	key := sliceAfter{piece.Name(), state}
	if known, found := s.ofSlices[key]; found {
		return known
	}
	for _, part := range piece.Parts() {
		for i := range len(part.Literal) {
			state = state.next(part.Literal[i])
		}
		if part.Piece.Size() > 0 {
			state = s.after(part.Piece, state)
		}
	}
	s.ofSlices[key] = state
	return state
}

func (e escapeState) next(b byte) escapeState {
	switch {
	case e == outsideEscape && b == '\\':
		return afterBackslash
	case e == outsideEscape && b >= ' ', e == afterBackslash && strings.IndexByte(`"\/bfnrt`, b) >= 0:
		return outsideEscape
	case e == afterBackslash && b == 'u':
		return 4
	case e > 0 && strings.IndexByte("0123456789abcdefABCDEF", b) >= 0:
		return e - 1
	}
	return broken
}
