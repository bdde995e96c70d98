package inflate

import (
	"bytes"
	"encoding/binary"
	"hash/adler32"
	"io"
	"sort"
	"strings"
	"unsafe"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zlib"

	"github.com/chatfold/chatfold/internal/rawjson"
)

const (
	headerSize = 2
	windowSize = 32 << 10
)

// Snapshots inflates the snapshots of one channel in turn: uploads, and rows of format 1. Lists that start alike also start alike
// compressed, so it resumes at the last deflate block that a snapshot shares with the previous one.
// The zero value is ready. It has one user at a time.
type Snapshots struct {
	data   []byte  // the previous snapshot's zlib stream
	text   []byte  // what it inflates to
	blocks []block // where its blocks start, by rising offset
	items  []int   // where its items start, if it is a list

	// The previous result. Its items are found only when another snapshot follows.
	rest   string
	restAt int

	stream resumable
	fresh  bytes.Buffer // what is being inflated
	// inflatedWhole says that no block was shared. The two buffers have then changed places, and nothing was copied.
	inflatedWhole bool
}

type resumable interface {
	io.Reader
	ResetCP(io.Reader, flate.InflateCheckpoint) error
}

// block is a place where inflating can resume.
type block struct {
	bits   int // into the zlib stream
	offset int // into the text
	adler  uint32
}

// Next returns the value of a snapshot of at most limit bytes, having verified its checksum. Of a
// list it may leave out leading items that are, byte for byte, those of the previous snapshot. If the
// previous snapshot was valid JSON, this one is valid exactly when the result is.
func (s *Snapshots) Next(data []byte, limit int) (string, error) {
	view, err := s.View(data, limit, func(int) error { return nil })
	return strings.Clone(view.Rest), err
}

// View is a snapshot in the buffers of a Snapshots. Its strings change with the next snapshot.
type View struct {
	Text     string // all of it
	Same     int    // how many of its leading bytes are those of the previous snapshot
	Previous string // that snapshot, unless this one was written over it
	Rest     string // what Next returns
	Skipped  int    // the items that it leaves out
}

// View is Next without a copy.
func (s *Snapshots) View(data []byte, limit int, reserve Reserve) (View, error) {
	previous := s.text
	same, err := s.inflate(data, limit, reserve)
	if err != nil {
		s.Forget()
		s.data, s.text, s.blocks = s.data[:0], s.text[:0], s.blocks[:0]
		return View{}, err
	}
	if !s.inflatedWhole {
		previous = nil
	}
	text := asString(s.text)
	if len(s.items) == 0 && s.rest != "" {
		s.rest = text[min(s.restAt, same):same] // it stood in the buffer, of which only this much is left
	}
	for offset := range rawjson.Items(s.rest) {
		s.items = append(s.items, s.restAt+offset)
	}
	// The item to go on from must start inside the shared text, or `[1,]` would pass for `[]`.
	if known := sort.SearchInts(s.items, same); known > 1 {
		from := s.items[known-1]
		s.items = s.items[:known-1]
		s.rest, s.restAt = "["+text[from:], from-1
	} else {
		s.items = s.items[:0]
		s.rest = strings.TrimLeft(text, " \t\r\n")
		s.restAt = len(text) - len(s.rest)
	}
	return View{Text: text, Same: same, Previous: asString(previous), Rest: rawjson.Trim(s.rest), Skipped: len(s.items)}, nil
}

func asString(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// Weight is about how many bytes s holds on to.
func (s *Snapshots) Weight() int {
	const decompressor = 128 << 10
	return decompressor + cap(s.data) + cap(s.text) + len(s.rest) + s.fresh.Cap() + 8*cap(s.items)
}

// Forget makes Next return the following snapshot whole. It still need not inflate what is the same.
func (s *Snapshots) Forget() { s.items, s.rest = s.items[:0], "" }

// inflate replaces s.text, and returns how many leading bytes stayed the same.
func (s *Snapshots) inflate(data []byte, limit int, reserve Reserve) (shared int, err error) {
	if !HasPlainHeader(data) {
		return 0, corrupt(zlib.ErrHeader)
	}
	common := commonPrefix(s.data, data)
	usable := sort.Search(len(s.blocks), func(i int) bool { return s.blocks[i].bits > 8*common })
	s.blocks = s.blocks[:usable]
	if usable == 0 {
		s.blocks = append(s.blocks, block{bits: 8 * headerSize, adler: 1})
	}
	known := len(s.blocks)
	from := s.blocks[known-1]
	if err := s.resume(data, from, limit, reserve); err != nil {
		return 0, err
	}
	shared = from.offset + commonPrefix(s.text[from.offset:], s.fresh.Bytes())
	s.inflatedWhole = from.offset == 0
	if s.inflatedWhole {
		s.text, s.fresh = s.fresh.Bytes(), *bytes.NewBuffer(s.text)
	} else {
		s.text = append(s.text[:shared], s.fresh.Bytes()[shared-from.offset:]...)
	}
	s.data = append(s.data[:common], data[common:]...)

	for i := known; i < len(s.blocks); i++ {
		part := s.text[s.blocks[i-1].offset:s.blocks[i].offset]
		s.blocks[i].adler = JoinAdler(s.blocks[i-1].adler, adler32.Checksum(part), len(part))
	}
	end := s.blocks[len(s.blocks)-1]
	s.blocks = s.blocks[:len(s.blocks)-1] // nothing follows the final block
	if trailer := data[(end.bits+7)/8:]; len(trailer) < 4 || binary.BigEndian.Uint32(trailer) != end.adler {
		return 0, corrupt(zlib.ErrChecksum)
	}
	return shared, nil
}

// resume inflates from a block on into s.fresh, and notes where the blocks after it end.
func (s *Snapshots) resume(data []byte, from block, limit int, reserve Reserve) error {
	if s.stream == nil {
		s.stream = flate.NewReaderOpts(bytes.NewReader(nil)).(resumable)
	}
	if err := s.stream.ResetCP(bytes.NewReader(data[from.bits/8:]), flate.InflateCheckpoint{
		CompressedOffset:   int64(from.bits / 8),
		BitOffset:          uint8(from.bits % 8),
		UncompressedOffset: int64(from.offset),
		Window:             s.text[max(0, from.offset-windowSize):from.offset],
	}); err != nil {
		return corrupt(err)
	}
	apply(flate.WithEobCallback(s.noteBlock), s.stream)
	s.fresh.Reset()
	_, err := s.fresh.ReadFrom(io.LimitReader(s.stream, keptUnmeasured))
	if err == nil && s.fresh.Len() == keptUnmeasured {
		size, refused := copyTo(io.Discard, data, limit)
		if refused == nil {
			refused = reserve(size)
		}
		if refused != nil {
			return refused
		}
		s.fresh.Grow(size - from.offset - keptUnmeasured + bytes.MinRead)
		_, err = s.fresh.ReadFrom(s.stream)
	}
	if from.offset+s.fresh.Len() > limit {
		return ErrTooLarge
	} else if err != nil {
		return corrupt(err)
	}
	return nil
}

// apply gives a reader an option again, since resetting drops it. A new reader for each snapshot would be
// most of what a fold allocates.
func apply[Reader any](option func(Reader), reader any) { option(reader.(Reader)) }

func (s *Snapshots) noteBlock(end flate.InflateCheckpoint) {
	const minBlockGap = 4 << 10 // a stream of tiny blocks must not fill the list
	offset := int(end.UncompressedOffset)
	if end.Final || offset >= s.blocks[len(s.blocks)-1].offset+minBlockGap {
		s.blocks = append(s.blocks, block{bits: int(end.CompressedOffset)*8 + int(end.BitOffset), offset: offset})
	}
}

// HasPlainHeader checks a zlib header (RFC 1950): deflate, with no preset dictionary.
func HasPlainHeader(data []byte) bool {
	return len(data) >= headerSize && data[0]&0x0f == 8 && data[0]>>4 <= 7 && data[1]&0x20 == 0 &&
		binary.BigEndian.Uint16(data)%31 == 0
}

func commonPrefix(a, b []byte) int {
	const stride = 1024
	n, size := 0, min(len(a), len(b))
	for n+stride <= size && bytes.Equal(a[n:n+stride], b[n:n+stride]) {
		n += stride
	}
	for n < size && a[n] == b[n] {
		n++
	}
	return n
}
