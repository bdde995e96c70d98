package abi

import (
	"encoding/binary"
	"errors"

	"github.com/chatfold/chatfold/fold/history"
)

// The packed form has numbers as varints, and texts behind their length. Steps and blobs may simply follow each other.

var errMalformed = errors.New("malformed input")

// AppendBlob packs a blob for Fold.
func AppendBlob(out []byte, action history.Action, value string) []byte {
	return appendText(appendText(out, string(action)), value)
}

// AppendStep packs whether a step clears, and its entries. The host knows which blob it is of.
func AppendStep(out []byte, step history.Step) []byte {
	flags := uint64(len(step.Entries)) << 1
	if step.Clears {
		flags |= 1
	}
	out = binary.AppendUvarint(out, flags)
	for _, entry := range step.Entries {
		out = appendText(appendText(out, entry.Key), entry.Text)
	}
	return out
}

func appendText(out []byte, text string) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}

// ReadSteps unpacks steps. Their strings are parts of the input.
func ReadSteps(input string) ([]history.Step, error) {
	var steps []history.Step
	for r := (reader{rest: input}); r.rest != ""; {
		steps = append(steps, r.step())
		if r.err != nil {
			return nil, r.err
		}
	}
	return steps, nil
}

// reader takes values off the front of its input. After a fault it is empty, and yields zeros.
type reader struct {
	rest string
	err  error
}

func (r *reader) number() uint64 {
	number, size := binary.Uvarint([]byte(r.rest[:min(len(r.rest), binary.MaxVarintLen64)]))
	if size <= 0 {
		*r = reader{err: errMalformed}
		return 0
	}
	r.rest = r.rest[size:]
	return number
}

func (r *reader) text() string {
	size := r.number()
	if size > uint64(len(r.rest)) {
		*r = reader{err: errMalformed}
		return ""
	}
	text := r.rest[:size]
	r.rest = r.rest[size:]
	return text
}

func (r *reader) step() history.Step {
	flags := r.number()
	step := history.Step{Clears: flags&1 == 1}
	for n := flags >> 1; n > 0 && r.err == nil; n-- {
		step.Entries = append(step.Entries, history.Entry{Key: r.text(), Text: r.text()})
	}
	return step
}
