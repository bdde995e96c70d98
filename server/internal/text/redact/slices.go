package redact

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/server/internal/text"
)

// inContent redacts the piece that is a long string's content.
func (p *Pieces) inContent(content text.Text) outcome {
	return p.once(use{piece: content.Name(), as: wholeContent}, func() outcome {
		const worthSlices = 4 << 10
		if content.Size() > worthSlices {
			if result := p.bySlices(content); !result.failed {
				return result
			}
		}
		redacted, count := p.redactor.content(content.String())
		if count == 0 {
			return outcome{}
		}
		p.weight += len(redacted)
		return outcome{redacted: text.CutContent(redacted), count: count}
	})
}

// bySlices redacts a string that may be an earlier one, grown or edited.
func (p *Pieces) bySlices(content text.Text) outcome {
	const dataURL = "data:"
	result := slicedString{p, content, slice}.inPiece(content, 0)
	switch {
	case result.failed || result.count > 0:
		return result
	case content.Range(0, len(dataURL)) == dataURL || result.escaped && !result.notBase64:
		return outcome{failed: true} // its base64, if it is that, is not aligned with its bytes
	case result.notBase64 || content.Size()%base64Unit != 0:
		return outcome{}
	}
	return slicedString{p, content, base64Slice}.inPiece(content, 0)
}

// slicedString is the content of a string, read as text or as base64. A match may run through any number of its
// slices, so each is searched with the text around it, as far as the nearest barrier on either side.
type slicedString struct {
	*Pieces
	content text.Text
	as      role
}

func (s slicedString) inPiece(piece text.Text, offset int) outcome {
	var made rewrite
	for at, part := range piece.Parts() {
		start := offset + at + len(part.Literal)
		literal, count, readable := s.inLiteral(part.Literal, offset+at)
		child := outcome{failed: !readable}
		if readable && part.Piece.Size() > 0 {
			before, after, bounded := s.around(start, start+part.Piece.Size())
			if child.failed = !bounded; bounded {
				child = s.once(use{part.Piece.Name(), s.as, before, after}, func() outcome { return s.inPiece(part.Piece, start) })
			}
		}
		made.add(literal, count, child)
		made.changed = made.changed || literal != part.Literal
		made.escaped = made.escaped || strings.Contains(part.Literal, `\`)
		made.notBase64 = made.notBase64 || strings.TrimLeft(part.Literal, base64Alphabet+`=\`) != ""
		if made.failed {
			break
		}
	}
	return s.finish(piece, made)
}

const (
	base64Alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	base64Unit     = 4 // characters, for three bytes
)

// inLiteral redacts the literal at an offset, and counts the matches that start in it.
func (s slicedString) inLiteral(literal string, offset int) (redacted string, count int, readable bool) {
	if literal == "" {
		return "", 0, true
	}
	before, after, bounded := s.around(offset, offset+len(literal))
	if !bounded {
		return literal, 0, false
	}
	window, own := before+literal+after, stretch{len(before), len(before) + len(literal)}
	if s.as == base64Slice {
		return s.inBase64Window(window, own)
	}
	var out strings.Builder
	copied := own.start
	for _, found := range s.redactor.inString(window) {
		if found.end <= own.start || found.start >= own.end {
			continue
		}
		if found.start >= own.start {
			out.WriteString(window[copied:found.start] + Mark)
			count++
		}
		copied = min(found.end, own.end)
	}
	return out.String() + window[copied:own.end], count, true
}

func (s slicedString) inBase64Window(window string, own stretch) (redacted string, count int, readable bool) {
	data, err := base64.StdEncoding.DecodeString(window)
	if err != nil {
		return "", 0, false
	}
	redacted, matches := s.redactor.inBytes(string(data))
	for _, found := range matches {
		if start := found.start * base64Unit / 3; own.start <= start && start < own.end {
			count++
		}
	}
	if len(matches) > 0 {
		window = base64.StdEncoding.EncodeToString([]byte(redacted))
	}
	return window[own.start:own.end], count, true
}

// around returns the text on both sides of a stretch, each up to a barrier or the string's end. Base64 comes in
// whole units. It is not bounded if there is no barrier nearby.
func (s slicedString) around(start, end int) (before, after string, bounded bool) {
	for _, reach := range []int{32, 1024} {
		var boundedBefore, boundedAfter bool
		before, boundedBefore = s.before(start, reach)
		after, boundedAfter = s.after(end, reach)
		if boundedBefore && boundedAfter {
			return before, after, true
		}
	}
	return "", "", false
}

func (s slicedString) before(offset, reach int) (text string, bounded bool) {
	unit := s.unit()
	start := max(0, offset-reach) / unit * unit
	text = s.content.Range(start, offset)
	for at := len(text)/unit*unit - unit; at >= 0; at -= unit {
		if s.hasBarrier(text[at : at+unit]) {
			return text[at:], true
		}
	}
	return text, start == 0
}

func (s slicedString) after(offset, reach int) (text string, bounded bool) {
	unit := s.unit()
	toUnit := (unit - offset%unit) % unit
	text = s.content.Range(offset, offset+toUnit+reach)
	for end := toUnit + unit; end <= len(text); end += unit {
		if s.hasBarrier(text[end-unit : end]) {
			return text[:end], true
		}
	}
	return text, offset+len(text) == s.content.Size()
}

func (s slicedString) unit() int {
	if s.as == base64Slice {
		return base64Unit
	}
	return 1
}

// hasBarrier looks for a byte that can be part neither of the text nor of an escape. However often a string is
// unescaped, that byte stays, no match runs through it, and both of its sides read as they would alone.
func (s slicedString) hasBarrier(unit string) bool {
	const inEscapes = `\"/bfnrtu0123456789abcdefABCDEF`
	bytes := []byte(unit)
	if s.as == base64Slice {
		bytes, _ = base64.StdEncoding.DecodeString(unit) // the window that holds it will fail too
	}
	return slices.ContainsFunc(bytes, func(b byte) bool {
		return strings.IndexByte(inEscapes, b) < 0 && strings.IndexByte(s.redactor.text, b) < 0
	})
}
