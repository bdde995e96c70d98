package text

import (
	"crypto/sha256"
	"encoding/binary"
)

// A string of more than wholeString bytes is cut into slices, so that a document that grows or is edited is
// shared with its earlier self, and an image with the same image after "data:image/png;base64,".
const (
	wholeString                             = 4096
	shortestSlice, usualSlice, longestSlice = 768, 1792, 8192
)

// gear gives each byte a fixed random number, for the rolling hash of that name.
var gear = func() (table [256]uint64) {
	for i := range table {
		sum := sha256.Sum256([]byte{byte(i)})
		table[i] = binary.BigEndian.Uint64(sum[:])
	}
	return table
}()

// cutString returns the one piece for a string's content.
func (c *cutter) cutString(start, end int) *span {
	if end-start <= wholeString {
		return c.span(start, end, nil)
	}
	var pieces []*span
	for at := start; at < end; {
		next := at + sliceLength(c.text[at:min(end, at+longestSlice)])
		pieces = append(pieces, c.span(at, next, nil))
		at = next
	}
	return c.span(start, end, c.group(pieces))
}

// sliceLength finds the first place whose last 64 bytes have a hash that starts with ten zeros.
func sliceLength(text string) int {
	const window, zeros = 64, 10
	rolling := uint64(0)
	for at := shortestSlice - window; at < len(text); at++ {
		rolling = rolling<<1 + gear[text[at]]
		if rolling>>(64-zeros) == 0 && at >= shortestSlice {
			return at + 1
		}
	}
	return len(text)
}
