// Package saved is the format in which a folded history is kept in the database, so that another node, or
// this one after a restart, need not fold it again.
//
// It is one zstd frame, checksum included, of: a line that names the format; the cursor as a line of JSON;
// the sizes of the steps and of their entries as one packed text; and the packed steps without their entries' texts.
// Those go beside it, each followed by a comma, for the store to share with the blobs that they came from. Format 1
// has no sizes, and holds the texts itself.
package saved

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"unsafe"

	"github.com/klauspost/compress/zstd"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/packed"
)

const (
	format1 = "chatfold history 1"
	format2 = "chatfold history 2"
)

// History is what is saved.
type History struct {
	Cursor fold.Cursor
	Steps  []history.Step // the entries of some may lack their Text
	Sizes  []int          // for each step, the bytes in which its entries were written
}

var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
		return encoder
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true))
		return decoder
	})
)

// Encode writes a history.
func (h History) Encode() (data []byte, entries string) {
	var sizes, steps []byte
	var texts []string
	for i, step := range h.Steps {
		sizes = packed.AppendNumber(sizes, uint64(h.Sizes[i]))
		keys := make([]history.Entry, len(step.Entries))
		for j, entry := range step.Entries {
			keys[j].Key = entry.Key
			sizes, texts = packed.AppendNumber(sizes, uint64(len(entry.Text))), append(texts, entry.Text)
		}
		step.Entries = keys
		steps = packed.AppendStep(steps, step)
	}
	cursor, _ := json.Marshal(h.Cursor)
	text := packed.AppendTexts([]byte(format2+"\n"+string(cursor)+"\n"), string(sizes))
	return encoder().EncodeAll(append(text, steps...), nil), strings.Join(append(texts, ""), ",")
}

// InflatedSize is how much text Decode would hold at most, besides the entries.
func InflatedSize(data []byte) int {
	const unstated, largest = 1 << 10, 1 << 30 // a frame states any size but the very smallest
	var header zstd.Header
	if header.Decode(data) != nil || !header.HasFCS {
		return unstated
	}
	return int(min(header.FrameContentSize, largest))
}

// Decode reads a history. Its texts and keys are parts of two strings.
func Decode(data []byte, entries string) (h History, err error) {
	text, err := decoder().DecodeAll(data, make([]byte, 0, InflatedSize(data)))
	if err != nil {
		return h, err
	}
	format, text, _ := bytes.Cut(text, []byte("\n"))
	if string(format) != format1 && string(format) != format2 {
		return h, errors.New("unknown format")
	}
	line, text, _ := bytes.Cut(text, []byte("\n"))
	if err := json.Unmarshal(line, &h.Cursor); err != nil {
		return h, err
	}
	// Nothing writes to the text again.
	rest := packed.NewReader(unsafe.String(unsafe.SliceData(text), len(text)))
	var sizes packed.Reader
	if string(format) == format2 {
		sizes = packed.NewReader(rest.Text())
	}
	h.Steps, err = packed.ReadSteps(rest.Rest())
	for _, step := range h.Steps {
		stated, size := int(sizes.Number()), 0
		for i := range step.Entries {
			if length := sizes.Number(); length < uint64(len(entries)) && string(format) == format2 {
				step.Entries[i].Text, entries = entries[:length], entries[length+1:]
			} else if string(format) == format2 {
				return h, errors.New("too few entries")
			}
			size += len(step.Entries[i].Text)
		}
		h.Sizes = append(h.Sizes, max(size, stated))
	}
	if rest.Failed() || string(format) == format2 && sizes.Failed() {
		err = errors.New("malformed sizes")
	}
	return h, err
}
