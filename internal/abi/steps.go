package abi

import (
	"encoding/binary"
	"errors"

	"github.com/chatfold/chatfold/fold"
)

var errMalformed = errors.New("malformed steps")

// AppendStep encodes a step. Encoded steps may simply follow each other.
func AppendStep(out []byte, step fold.Step) []byte {
	out = appendText(appendText(binary.AppendUvarint(out, uint64(step.BlobID)), step.ThreadTS), step.ParentTS)
	header := uint64(len(step.Entries)) << 1
	if step.Clears {
		header |= 1
	}
	out = binary.AppendUvarint(out, header)
	for _, entry := range step.Entries {
		out = appendText(appendText(out, entry.Key), entry.Text)
	}
	return out
}

// ReadSteps decodes steps. Their strings are parts of the input.
func ReadSteps(input string) ([]fold.Step, error) {
	var steps []fold.Step
	for r := (reader{rest: input}); r.rest != ""; {
		step := fold.Step{BlobID: int64(r.number()), ThreadTS: r.text(), ParentTS: r.text()}
		header := r.number()
		step.Clears = header&1 == 1
		for n := header >> 1; n > 0 && !r.failed; n-- {
			step.Entries = append(step.Entries, fold.Entry{Key: r.text(), Text: r.text()})
		}
		if r.failed {
			return nil, errMalformed
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// AppendBlob encodes what a fold needs of a blob. The blob's value follows it, up to the input's end.
func AppendBlob(out []byte, blob *fold.Blob) []byte {
	out = binary.AppendUvarint(out, uint64(blob.ID))
	return appendText(appendText(appendText(out, blob.ThreadTS), blob.ParentTS), string(blob.Action))
}

func appendText(out []byte, text string) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}

type reader struct {
	rest   string
	failed bool
}

func (r *reader) number() uint64 {
	number, size := binary.Uvarint([]byte(r.rest[:min(len(r.rest), binary.MaxVarintLen64)]))
	if size <= 0 {
		r.failed = true
		return 0
	}
	r.rest = r.rest[size:]
	return number
}

func (r *reader) text() string {
	size := r.number()
	if size > uint64(len(r.rest)) {
		r.failed = true
		return ""
	}
	text := r.rest[:size]
	r.rest = r.rest[size:]
	return text
}
