// Package inflate decompresses blobs, and skips what a snapshot shares with the one before it.
package inflate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/zlib"
)

// ErrTooLarge means that a blob inflates past the caller's limit.
var ErrTooLarge = errors.New("inflates past the limit")

type reader struct {
	zlib   io.ReadCloser
	buffer [16 << 10]byte
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// keptUnmeasured is how much of a stream is kept before its size is known. Past that it is only counted
// first, so that a stream that inflates to gigabytes is refused without costing memory.
const keptUnmeasured = 4 << 20

// Reserve hears how long a text is, and may refuse it. For a long text it is asked before the memory is taken.
type Reserve func(size int) error

// Text inflates a zlib stream of at most limit bytes and verifies its checksum.
func Text(data []byte, limit int) (string, error) {
	return Reserved(data, limit, func(int) error { return nil })
}

// Reserved is Text for a caller that keeps count of its memory.
func Reserved(data []byte, limit int, reserve Reserve) (string, error) {
	var out bytes.Buffer
	size, err := copyTo(&out, data, min(limit, keptUnmeasured))
	long := errors.Is(err, ErrTooLarge)
	if long {
		size, err = copyTo(io.Discard, data, limit)
	}
	if err == nil {
		err = reserve(size)
	}
	if err != nil {
		return "", err
	} else if long {
		return Exact(data, size)
	}
	return out.String(), nil
}

// Exact is Text for a stream whose size is known, and allocates only that much.
func Exact(data []byte, size int) (string, error) {
	var out strings.Builder
	out.Grow(size)
	_, err := copyTo(&out, data, size)
	return out.String(), err
}

func copyTo(out io.Writer, data []byte, limit int) (size int, err error) {
	// zlib would take an empty preset dictionary. Snapshots does not, and both must accept the same streams.
	if !HasPlainHeader(data) {
		return 0, corrupt(zlib.ErrHeader)
	}
	r := readers.Get().(*reader)
	defer readers.Put(r)
	if r.zlib == nil {
		r.zlib, err = zlib.NewReader(bytes.NewReader(data))
	} else {
		err = r.zlib.(zlib.Resetter).Reset(bytes.NewReader(data), nil)
	}
	if err != nil {
		r.zlib = nil
		return 0, corrupt(err)
	}
	n, err := io.CopyBuffer(struct{ io.Writer }{out}, io.LimitReader(r.zlib, int64(limit)+1), r.buffer[:])
	if n > int64(limit) {
		return 0, ErrTooLarge
	} else if err != nil {
		return 0, corrupt(err)
	}
	return int(n), nil
}

func corrupt(err error) error { return fmt.Errorf("is not a whole zlib stream (%w)", err) }

// JoinAdler returns the Adler-32 of two texts in a row, from theirs and the second one's length.
func JoinAdler(first, second uint32, length int) uint32 {
	const modulus = 65521
	low := (uint64(first&0xffff) + modulus - 1) % modulus
	high := (uint64(first>>16) + uint64(second>>16) + uint64(length%modulus)*low) % modulus
	return uint32(high<<16 | (low+uint64(second&0xffff))%modulus)
}
