package redact

import (
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/text"
)

// Pieces redacts the stored texts of one workflow without joining them. Snapshots mostly repeat each other, so it
// remembers what became of each piece, and its work grows as the stored size does. The result is always that of the
// Redactor on the whole text, to which it leaves a text that is cut where it cannot follow.
//
// Its outlines refer to stored pieces, so use it for one attempt at a redaction only. It has one user at a time.
type Pieces struct {
	redactor *Redactor
	outcomes map[use]outcome
	shapes   *shapes
	weight   int // about the bytes of the outcomes
}

// use is a piece, with all else that its outcome depends on.
type use struct {
	piece         text.Name
	as            role
	before, after string // the text around it
}

type role byte

const (
	tokens       role = iota // JSON that starts and ends outside any string
	wholeContent             // all that stands between two quotes
	slice                    // a part of that
	base64Slice
)

// outcome is what became of a piece.
type outcome struct {
	redacted *text.Outline // nil if it stays
	count    int
	failed   bool // it cannot be redacted apart from the rest of its text

	escaped, notBase64 bool // of a slice: it has a backslash, or another byte that base64 lacks
}

// Pieces returns a Pieces that knows none yet.
func (r *Redactor) Pieces() *Pieces {
	return &Pieces{redactor: r, outcomes: map[use]outcome{}, shapes: newShapes()}
}

// JSON is Redactor.JSON for a stored text. The outline is nil if nothing was replaced.
func (p *Pieces) JSON(stored text.Text) (redacted *text.Outline, count int) {
	return p.redact(stored, p.redactor.JSON, text.Cut)
}

// Data is Redactor.Data for a stored text. The outline is nil if nothing was replaced.
func (p *Pieces) Data(stored text.Text) (redacted *text.Outline, count int) {
	holdsJSON := stored.IsQuoted() && p.shapes.isJSONWithStrings(stored)
	holdsOtherText := !stored.IsQuoted() && !strings.ContainsAny(stored.Range(1, 2), `{[\ `)
	if holdsJSON || holdsOtherText {
		return p.redact(stored, p.redactor.Data, text.CutQuoted)
	}
	return redactJoined(stored, p.redactor.Data, text.CutQuoted)
}

func (p *Pieces) redact(stored text.Text, whole func(string) (string, int), cut func(string) *text.Outline) (*text.Outline, int) {
	const memory = 48 << 20
	if p.weight+p.shapes.weight() > memory {
		*p = *p.redactor.Pieces()
	}
	if result := p.inTokens(stored, stored, 0); !result.failed {
		return result.redacted, result.count
	}
	return redactJoined(stored, whole, cut)
}

func redactJoined(stored text.Text, whole func(string) (string, int), cut func(string) *text.Outline) (*text.Outline, int) {
	redacted, count := whole(stored.String())
	if count == 0 {
		return nil, 0
	}
	return cut(redacted), count
}

// once works out a piece's outcome, unless it has before.
func (p *Pieces) once(key use, work func() outcome) outcome {
	const perOutcome = 192
	result, known := p.outcomes[key]
	if !known {
		result = work()
		p.outcomes[key] = result
		p.weight += perOutcome + len(key.before) + len(key.after)
	}
	return result
}

// inTokens redacts a piece that stands in a text at an offset, and outside any string.
func (p *Pieces) inTokens(stored, piece text.Text, offset int) outcome {
	parts, regular := tokenParts(piece)
	if !regular {
		return outcome{failed: true}
	}
	var made rewrite
	for _, part := range parts {
		start := offset + part.offset + len(part.Literal)
		end, colon := start+part.Piece.Size(), ""
		if !part.opens && strings.HasSuffix(strings.TrimRight(part.tokens, whiteSpace), `"`) {
			colon = colonAt(stored, start)
		}
		literal, count := p.redactor.JSON(part.tokens + colon)
		var child outcome
		if part.opens {
			child = p.inContent(part.Piece)
			if child.count > 0 && colonAt(stored, end+len(`"`)) != "" {
				p.redactor.inKeys, child = true, outcome{}
			}
		} else if end > start {
			key := use{piece: part.Piece.Name(), as: tokens, after: colonAt(stored, end)}
			child = p.once(key, func() outcome { return p.inTokens(stored, part.Piece, start) })
		}
		made.add(part.withTokens(strings.TrimSuffix(literal, colon)), count, child)
		if made.failed {
			break
		}
	}
	return p.finish(piece, made)
}

const whiteSpace = " \t\r\n"

// colonAt returns a colon if one comes next, which makes a key of the string before it.
func colonAt(stored text.Text, offset int) string {
	for reach := 16; offset < stored.Size(); offset, reach = offset+reach, 2*reach {
		if next := strings.TrimLeft(stored.Range(offset, offset+reach), whiteSpace); strings.HasPrefix(next, ":") {
			return ":"
		} else if next != "" {
			break
		}
	}
	return ""
}

// tokenPart is a part of a piece of JSON. Its literal is whole tokens, but for the quotes around a long string.
type tokenPart struct {
	text.Part
	offset int
	tokens string
	closes bool // the literal starts with the closing quote of the piece before it
	opens  bool // the literal ends with a quote, and its piece is that string's content
}

func (p tokenPart) withTokens(tokens string) string {
	if p.closes {
		tokens = `"` + tokens
	}
	if p.opens {
		tokens += `"`
	}
	return tokens
}

// tokenParts takes apart a piece that starts outside any string. It is regular if each string lies within one
// literal, or has one piece as its content.
func tokenParts(piece text.Text) (parts []tokenPart, regular bool) {
	inString := false
	for offset, stored := range piece.Parts() {
		part := tokenPart{Part: stored, offset: offset, tokens: stored.Literal}
		if inString {
			if part.tokens, part.closes = strings.CutPrefix(part.tokens, `"`); !part.closes {
				return nil, false
			}
		}
		if open := openString(part.tokens); open == `"` {
			part.tokens, part.opens = strings.TrimSuffix(part.tokens, open), true
		} else if open != "" {
			return nil, false
		}
		parts, inString = append(parts, part), part.opens
	}
	if inString {
		return nil, false
	}
	return parts, true
}

// openString returns the end of some JSON, from the quote of a string that it does not close.
func openString(json string) string {
	padded := json + " "
	for at := 0; ; {
		quote := strings.IndexByte(json[at:], '"')
		if quote < 0 {
			return ""
		}
		start := at + quote
		if at = rawjson.StringEnd(padded, start); at > len(json) {
			return json[start:]
		}
	}
}

// rewrite gathers what becomes of a piece's parts.
type rewrite struct {
	outcome
	literals []string
	pieces   []*text.Outline
	changed  bool // which a slice may be with a count of 0, by the end of a match
}

func (r *rewrite) add(literal string, count int, piece outcome) {
	r.literals, r.pieces = append(r.literals, literal), append(r.pieces, piece.redacted)
	r.count += count + piece.count
	r.changed = r.changed || count > 0 || piece.redacted != nil
	r.failed = r.failed || piece.failed
	r.escaped = r.escaped || piece.escaped
	r.notBase64 = r.notBase64 || piece.notBase64
}

func (p *Pieces) finish(piece text.Text, made rewrite) outcome {
	const perPart = 160
	if made.changed && !made.failed {
		made.redacted = piece.Rewritten(made.literals, made.pieces)
		for _, literal := range made.literals {
			p.weight += perPart + len(literal)
		}
	}
	return made.outcome
}
