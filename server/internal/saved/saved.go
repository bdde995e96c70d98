// Package saved is the format in which a folded history is kept in the database, so that another node, or
// this one after a restart, need not fold it again.
//
// It is one zstd frame, checksum included, of: a line that names the format; the cursor as a line of JSON;
// the steps' sizes as one packed text; and the packed steps. Format 1 has no sizes.
package saved

import (
	"bytes"
	"encoding/json"
	"errors"
	"sync"
	"unsafe"

	"github.com/klauspost/compress/zstd"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/history"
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

// Encode writes a history, whose text is expected to take about so many bytes.
func (h History) Encode(expected int) []byte {
	cursor, _ := json.Marshal(h.Cursor)
	var sizes []byte
	for _, size := range h.Sizes {
		sizes = packed.AppendNumber(sizes, uint64(size))
	}
	text := packed.AppendTexts(append(make([]byte, 0, expected), format2+"\n"+string(cursor)+"\n"...), string(sizes))
	for _, step := range h.Steps {
		text = packed.AppendStep(text, step)
	}
	return encoder().EncodeAll(text, nil)
}

// InflatedSize is how much text Decode would hold at most.
func InflatedSize(data []byte) int {
	const unstated, largest = 1 << 10, 1 << 30 // a frame states any size but the very smallest
	var header zstd.Header
	if header.Decode(data) != nil || !header.HasFCS {
		return unstated
	}
	return int(min(header.FrameContentSize, largest))
}

// Decode reads a history. All of its texts and keys are parts of one string.
func Decode(data []byte) (h History, err error) {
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
	// Nothing writes to the text again, and the steps are nearly all of it.
	rest := packed.NewReader(unsafe.String(unsafe.SliceData(text), len(text)))
	var sizes packed.Reader
	if string(format) == format2 {
		sizes = packed.NewReader(rest.Text())
	}
	h.Steps, err = packed.ReadSteps(rest.Rest())
	for _, step := range h.Steps {
		size := 0
		for _, entry := range step.Entries {
			size += len(entry.Text)
		}
		h.Sizes = append(h.Sizes, max(size, int(sizes.Number())))
	}
	if rest.Failed() || string(format) == format2 && sizes.Failed() {
		err = errors.New("malformed sizes")
	}
	return h, err
}
