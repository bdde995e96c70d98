// Package deflate writes a series of zlib streams that mostly hold the same text, such as the states
// of neighbouring checkpoints, and compresses each stretch of that text once.
//
// Deflate blocks that end on a byte and refer to nothing before them can be joined in any order. So
// the text is cut into stretches that are compressed alone and remembered by their content.
//
// One stream for each state would be slightly smaller, and would compress that text once for each of a page.
package deflate

import (
	"bytes"
	"encoding/binary"
	"hash/adler32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"

	"github.com/chatfold/chatfold/internal/inflate"
)

const (
	// Longer stretches compress better, and leave more to do where two texts part.
	stretchSize = 128 << 10
	// Less than this is stored as it is.
	worthCompressing = 128
)

// Series writes one stream after another. It has one user at a time, and must be closed.
type Series struct {
	out   io.Writer
	adler uint32
	*tools
	// The stretches of this stream and of the one before it. Nil if no stream follows.
	current, previous map[string]*stretch
}

type stretch struct {
	text   string
	blocks []byte
	adler  uint32
}

type tools struct {
	pending    []byte
	compressed bytes.Buffer
	compressor *flate.Writer // made when first needed, as it is large
}

var toolPool = sync.Pool{New: func() any { return new(tools) }}

// NewSeries returns a series of so many streams.
func NewSeries(streams int) *Series {
	s := &Series{tools: toolPool.Get().(*tools)}
	if streams > 1 {
		s.current, s.previous = map[string]*stretch{}, map[string]*stretch{}
	}
	return s
}

// Close returns the series's buffers.
func (s *Series) Close() { toolPool.Put(s.tools) }

// Begin starts a stream. Errors of out are left for its owner to notice.
func (s *Series) Begin(out io.Writer) {
	s.out, s.adler, s.pending = out, 1, s.pending[:0]
	s.current, s.previous = s.previous, s.current
	clear(s.current)
	s.emit([]byte{0x78, 0x9c})
}

// Add appends text to the stream.
func (s *Series) Add(text string) {
	for len(s.pending)+len(text) >= stretchSize {
		free := stretchSize - len(s.pending)
		s.pending, text = append(s.pending, text[:free]...), text[free:]
		s.Cut()
	}
	s.pending = append(s.pending, text...)
}

// Cut ends a stretch. Call it before text that other streams may hold at another offset.
func (s *Series) Cut() {
	text := s.pending
	s.pending = s.pending[:0]
	if len(text) < worthCompressing {
		s.emit([]byte{0, byte(len(text)), 0, ^byte(len(text)), 0xff})
		s.emit(text)
		s.adler = inflate.JoinAdler(s.adler, adler32.Checksum(text), len(text))
		return
	}
	known := s.previous[string(text)]
	if known == nil {
		known = s.compress(text)
	}
	if s.current != nil {
		s.current[known.text] = known
	}
	s.emit(known.blocks)
	s.adler = inflate.JoinAdler(s.adler, known.adler, len(text))
}

// End finishes the stream with an empty final block and the checksum.
func (s *Series) End() {
	s.Cut()
	s.emit(binary.BigEndian.AppendUint32([]byte{1, 0, 0, 0xff, 0xff}, s.adler))
}

func (s *Series) compress(text []byte) *stretch {
	if s.compressor == nil {
		s.compressor, _ = flate.NewWriter(nil, 4) // fails only for an unknown level
	}
	s.compressed.Reset()
	s.compressor.Reset(&s.compressed)
	_, _ = s.compressor.Write(text) // a buffer takes everything
	_ = s.compressor.Flush()
	made := &stretch{blocks: s.compressed.Bytes(), adler: adler32.Checksum(text)}
	if s.current != nil {
		made.text, made.blocks = string(text), bytes.Clone(made.blocks)
	}
	return made
}

func (s *Series) emit(data []byte) { _, _ = s.out.Write(data) }
