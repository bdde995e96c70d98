// Package patch writes a text as its new bytes and copies from earlier texts of its workflow, which keeps an export
// about as small as what the workflow stores. It only computes.
//
// A splice names values of a folded state, which suits a writer that holds that state. A patch names bytes of single
// rows, so it can be made from stored pieces without joining or folding any. It does not depend on how either side
// cuts its texts.
//
// A patch is its Header, as one line of JSON, and then the new bytes.
package patch

import (
	"encoding/json"
	"errors"
	"hash/crc32"
	"strings"
	"unsafe"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/text"
)

// ErrOtherSource means that a patch was made from other texts than it is applied to.
var ErrOtherSource = errors.New("copies text that the workflow does not hold")

// Source names a text: a pending write if it has a task, and otherwise a blob.
type Source struct {
	ThreadTS string `json:"thread_ts"`

	Channel string      `json:"channel,omitempty"`
	Version string      `json:"version,omitempty"`
	Action  fold.Action `json:"step_action,omitempty"`

	Task  string `json:"task,omitempty"`
	Index int64  `json:"idx,omitempty"`
	// Content means what the write's data says, and not that JSON string as it was written.
	Content bool `json:"content,omitempty"`
}

// Header says where a patch's copies go.
type Header struct {
	Sources []Source `json:"sources"`
	// Each copy is the number of new bytes before it, an index of Sources, and the offset and length there.
	Copies [][4]int `json:"copies"`
	CRC32  uint32   `json:"crc32"` // of the joined bytes
	// Unless Quoting is 0, the joined bytes are the content of a JSON string, which is escaped that way.
	Quoting text.Quoting `json:"quoting,omitempty"`
}

// Patch is a parsed patch.
type Patch struct {
	Header
	newBytes string
	size     int
}

// Parse checks all of a patch that needs no source. Its errors never quote it.
func Parse(value string) (*Patch, error) {
	const longestCopy = 1 << 32
	header, newBytes, _ := strings.Cut(value, "\n")
	p := &Patch{newBytes: newBytes, size: len(newBytes)}
	if !rawjson.IsObject(header) || json.Unmarshal([]byte(header), &p.Header) != nil {
		return nil, errors.New("must start with a patch's header, as one line of JSON")
	}
	left := len(newBytes)
	for _, c := range p.Copies {
		before, source, start, length := c[0], c[1], c[2], c[3]
		if min(before, source, start, length) < 0 || before > left || source >= len(p.Sources) || int64(max(start, length)) > longestCopy {
			return nil, errors.New("has a copy that is out of range")
		}
		left, p.size = left-before, p.size+length
	}
	return p, nil
}

// Size is the length of the joined bytes.
func (p *Patch) Size() int { return p.size }

// Apply returns the text that the patch stands for. Load must call use for each of the sources that exists.
func (p *Patch) Apply(load func(use func(source int, value text.Text)) error) (string, error) {
	type place struct{ at, start, length int }
	joined, places := make([]byte, p.size), map[int][]place{}
	at, newBytes := 0, p.newBytes
	for _, c := range p.Copies {
		at += copy(joined[at:], newBytes[:c[0]])
		places[c[1]] = append(places[c[1]], place{at, c[2], c[3]})
		at, newBytes = at+c[3], newBytes[c[0]:]
	}
	copy(joined[at:], newBytes)
	err := load(func(source int, value text.Text) {
		value = p.Sources[source].form(value)
		for _, place := range places[source] {
			if place.start+place.length > value.Size() {
				return
			}
			value.CopyTo(joined[place.at:place.at+place.length], place.start)
		}
		delete(places, source)
	})
	if err != nil {
		return "", err
	} else if len(places) > 0 || crc32.ChecksumIEEE(joined) != p.CRC32 {
		return "", ErrOtherSource
	}
	// Nothing else has these bytes, so they can be a string without a copy.
	return p.Quoting.Quote(unsafe.String(unsafe.SliceData(joined), len(joined))), nil
}

// form returns a text as the source's offsets count it, which is nearly always as it is stored.
func (s Source) form(value text.Text) text.Text {
	switch {
	case s.Content == value.IsQuoted():
		return value
	case s.Content:
		return text.Uncut(rawjson.Unquote(value.String()))
	default:
		return text.Uncut(value.String())
	}
}
