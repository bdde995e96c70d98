// Package packed writes numbers as varints and texts behind their length, and reads them back.
package packed

import "encoding/binary"

// AppendNumber writes a number.
func AppendNumber(out []byte, number uint64) []byte { return binary.AppendUvarint(out, number) }

// AppendTexts writes texts, one after another.
func AppendTexts(out []byte, texts ...string) []byte {
	for _, text := range texts {
		out = append(AppendNumber(out, uint64(len(text))), text...)
	}
	return out
}

// Reader takes values off the front of its input. Where there is none it returns a zero value, and
// Failed is true from then on.
type Reader struct {
	rest   string
	failed bool
}

// NewReader returns a reader whose texts are parts of the input.
func NewReader(input string) Reader { return Reader{rest: input} }

// Rest returns what has not been read.
func (r *Reader) Rest() string { return r.rest }

// Failed reports whether the input ended within a value.
func (r *Reader) Failed() bool { return r.failed }

// Number reads a number.
func (r *Reader) Number() uint64 {
	number, size := binary.Uvarint([]byte(r.rest[:min(len(r.rest), binary.MaxVarintLen64)]))
	if size <= 0 {
		r.failed = true
		return 0
	}
	r.rest = r.rest[size:]
	return number
}

// Text reads a text.
func (r *Reader) Text() string {
	size := r.Number()
	if size > uint64(len(r.rest)) {
		r.failed = true
		return ""
	}
	text := r.rest[:size]
	r.rest = r.rest[size:]
	return text
}
