package workflowfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// records cuts a file into its top-level JSON values, and an array into its items, however they are
// spread over lines. It only finds where each ends: whether it is valid is for the caller to check.
// encoding/json would refuse Python's NaN, which a write may hold.
type records struct {
	source  *bufio.Reader
	maxSize int
	line    int // of the next byte
	inArray bool
	text    []byte
}

func newRecords(source io.Reader, maxSize int) *records {
	decoded := transform.NewReader(source, unicode.BOMOverride(transform.Nop))
	return &records{source: bufio.NewReaderSize(decoded, 64<<10), maxSize: maxSize, line: 1}
}

// next returns a record and the line on which it starts, or io.EOF. The text is valid until the next call.
func (r *records) next() (text []byte, line int, err error) {
	err = r.skipToRecord()
	if errors.Is(err, io.EOF) && r.inArray {
		err = errors.New("the file ends inside an array, so it was cut off")
	}
	if err != nil {
		return nil, r.line, err
	}
	line = r.line
	err = r.readRecord()
	return r.text, line, err
}

func (r *records) skipToRecord() error {
	const byteOrderMark = '\ufeff' // files that were joined keep each one's
	for {
		c, _, err := r.source.ReadRune()
		switch {
		case err != nil:
			return err
		case c == '\n':
			r.line++
		case c == '[' && !r.inArray, c == ']' && r.inArray:
			r.inArray = !r.inArray
		case c == ' ', c == '\t', c == '\r', c == byteOrderMark, c == ',' && r.inArray:
		default:
			return r.source.UnreadRune()
		}
	}
}

// readRecord reads up to the bracket that closes a value. Anything that is not within brackets, or
// leaves a string open, ends with its line.
func (r *records) readRecord() error {
	r.text = r.text[:0]
	depth, quoted, escaped := 0, false, false
	for len(r.text) <= r.maxSize {
		c, err := r.source.ReadByte()
		if errors.Is(err, io.EOF) && depth > 0 {
			return errors.New("it is not valid JSON: the file ends before it does, so the file was cut off or a bracket is never closed")
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		r.text = append(r.text, c)
		switch {
		case c == '\n':
			r.line++
			if quoted || depth == 0 {
				return nil
			}
		case escaped:
			escaped = false
		case quoted:
			quoted, escaped = c != '"', c == '\\'
		case c == '"':
			quoted = true
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
			if depth <= 0 && len(r.text) <= r.maxSize {
				return nil
			}
		}
	}
	return fmt.Errorf("larger than the limit of %d bytes (--max-body), or a bracket is never closed", r.maxSize)
}
