package packed

import (
	"errors"

	"github.com/chatfold/chatfold/fold/history"
)

var errMalformed = errors.New("malformed steps")

// AppendStep packs a step. Packed steps may simply follow each other.
func AppendStep(out []byte, step history.Step) []byte {
	out = AppendTexts(AppendNumber(out, uint64(step.BlobID)), step.ThreadTS, step.ParentTS)
	flags := uint64(len(step.Entries)) << 1
	if step.Clears {
		flags |= 1
	}
	out = AppendNumber(out, flags)
	for _, entry := range step.Entries {
		out = AppendTexts(out, entry.Key, entry.Text)
	}
	return out
}

// Step unpacks a step.
func (r *Reader) Step() history.Step {
	step := history.Step{BlobID: int64(r.Number()), ThreadTS: r.Text(), ParentTS: r.Text()}
	flags := r.Number()
	step.Clears = flags&1 == 1
	for n := flags >> 1; n > 0 && !r.Failed(); n-- {
		step.Entries = append(step.Entries, history.Entry{Key: r.Text(), Text: r.Text()})
	}
	return step
}

// ReadSteps unpacks steps. Their strings are parts of the input.
func ReadSteps(input string) ([]history.Step, error) {
	var steps []history.Step
	for r := NewReader(input); r.Rest() != ""; {
		steps = append(steps, r.Step())
		if r.Failed() {
			return nil, errMalformed
		}
	}
	return steps, nil
}
