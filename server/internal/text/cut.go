package text

import (
	"crypto/sha256"
	"slices"
	"sort"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// Sizes are in bytes.
const (
	// From longString on, a string's content is a piece of its own. A message's words are then shared between
	// the state, the chat and a pending write, though each puts other fields around them.
	longString = 96
	// The JSON around long strings is cut into passages, each ending with a comma.
	shortestPassage, usualPassage, longestPassage = 64, 384, 4096
	// referenceWeight is what a long string adds to its passage.
	referenceWeight = 32
	// A run of pieces becomes one piece, so that a list of any length takes few references.
	usualGroup, largestGroup = 8, 64
)

// span is a piece as it stands in a text. What its parts leave out is literal.
type span struct {
	hash       hash
	start, end int
	parts      []*span
	recent     uint64 // of a passage: the cutter's hash of the last few values at its end
	apart      *apart // nil if it stands in a text
}

// Outline is a text with the pieces that it is cut into. It never changes.
type Outline struct {
	text     string
	spelled  Quoting
	root     *span
	passages []*span
	open     []*span // the long strings after the last passage
}

// Cut cuts a text. Any text reads back exactly, but only JSON is cut where it will be shared.
func Cut(text string) *Outline { return CutAfter(nil, "", text, 0) }

// CutAfter is Cut for a text whose first so many bytes are those of an earlier one, and reads only the rest. The
// earlier outline's own text may have been overwritten. If earlierText is not empty, it is that text, and spares
// cutting what the rest repeats of it.
func CutAfter(earlier *Outline, earlierText, text string, same int) *Outline {
	c := cutter{text: text}
	if earlier != nil {
		kept := sort.Search(len(earlier.passages), func(i int) bool { return earlier.passages[i].end > same })
		c.passages = slices.Clone(earlier.passages[:kept])
		if earlierText != "" {
			c.repeats = newRepeats(earlierText, earlier.passages[kept:])
		}
	}
	open := c.cutPassages()
	return &Outline{text: text, passages: c.passages, open: open, root: c.span(0, len(text), append(c.group(c.passages), open...))}
}

// Size is the length of the text.
func (o *Outline) Size() int { return o.root.size() }

// HasPieces is false for a text whose recipe holds all of it. Encoding that needs no catalog.
func (o *Outline) HasPieces() bool { return len(o.root.parts) > 0 }

// Digest stands for the text.
func (o *Outline) Digest() [sha256.Size]byte { return sha256.Sum256(o.root.hash[:]) }

// Weight is about how many bytes the outline holds besides its text.
func (o *Outline) Weight() int {
	const perSpan = 96
	return perSpan * (2*len(o.passages) + len(o.text)/usualSlice)
}

type cutter struct {
	text     string
	passages []*span
	repeats  repeats
	hasher   hasher
}

func (c *cutter) span(start, end int, parts []*span) *span {
	at := start
	for _, part := range parts {
		c.hasher.literal(c.text[at:part.start])
		c.hasher.part(part.hash, part.end-part.start)
		at = part.end
	}
	c.hasher.literal(c.text[at:end])
	return &span{hash: c.hasher.sum(), start: start, end: end, parts: parts}
}

// cutPassages goes on from the last passage to the end of the text. The text after the last cut stays in the
// recipe, as the next write is likely to continue it; its long strings are returned.
//
// Whether a comma ends a passage depends on the last eight values alone, and not on their depth or offset.
// So a list that lost its head, or changed in the middle, is soon cut as it was before.
func (c *cutter) cutPassages() (long []*span) {
	const prime = 0x9e3779b97f4a7c15
	text, start, recent := c.text, 0, uint64(0)
	if len(c.passages) > 0 {
		last := c.passages[len(c.passages)-1]
		start, recent = last.end, last.recent
	}
	value, valueWeight, weight := uint64(0), 0, 0 // the hash and weight since the last comma; the passage's weight
	for at := start; at < len(text); {
		first, next := text[at], at+1
		if first == '"' {
			next = rawjson.StringEnd(text, at)
		}
		if next-at >= longString+len(`""`) {
			content := c.cutString(at+1, next-1)
			long = append(long, content)
			value = (value ^ uint64(content.hash[1])<<8 ^ uint64(content.hash[2])) * prime
			valueWeight += referenceWeight
		} else {
			for i := at; i < next; i++ {
				value = (value ^ uint64(text[i])) * prime
			}
			valueWeight += next - at
		}
		at = next
		full := weight+valueWeight >= longestPassage
		if first != ',' && !full {
			continue
		}
		recent = recent<<8 + value>>8
		weight += valueWeight
		picked := int(recent*prime>>40)%usualPassage < valueWeight
		value, valueWeight = 0, 0
		// A text as short as one message stays in its recipe: a pack for its few bytes would cost more than they do.
		if full || picked && weight >= shortestPassage && (start > 0 || weight >= usualPassage) {
			passage := c.span(start, at, long)
			passage.recent = recent
			c.passages = c.repeats.extend(append(c.passages, passage), text)
			last := c.passages[len(c.passages)-1]
			at, start, recent, weight, long = last.end, last.end, last.recent, 0, nil
		}
	}
	return long
}

// group joins neighbouring pieces, level upon level, and returns the few that remain. A group ends with a
// piece whose hash says so. The unfinished group at each level's end is left as it is, so that a list that
// grows never stores a group that it will not use again.
func (c *cutter) group(level []*span) []*span {
	var unfinished []*span
	for len(level) > 0 {
		var groups []*span
		first := 0
		for i, piece := range level {
			count := i + 1 - first
			if count >= largestGroup || count >= 2 && piece.hash[0]%usualGroup == 0 {
				groups = append(groups, c.span(level[first].start, piece.end, level[first:i+1]))
				first = i + 1
			}
		}
		unfinished, level = slices.Concat(level[first:], unfinished), groups
	}
	return unfinished
}
