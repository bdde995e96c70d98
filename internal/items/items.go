// Package items is how steps and blobs are written in the updates of a socket.
package items

import (
	"iter"
	"slices"
	"strconv"

	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/rawjson"
)

// Step is a folded step as an item.
type Step struct {
	BlobID             int64
	ThreadTS, ParentTS string
	Clears             bool
	Entries            iter.Seq[history.Message]
	Edits              []history.Edit
}

// Of returns the item of a step that was laid out.
func Of(step *history.Step, shown *history.Shown) Step {
	return Step{step.BlobID, step.ThreadTS, step.ParentTS, step.Clears, slices.Values(shown.Messages), shown.Edits}
}

// Write passes on the item's text piece by piece, so that a large step needs no buffer.
func (s Step) Write(put func(string)) {
	put(opening(s.BlobID, s.ThreadTS, s.ParentTS) + `,"entries":[`)
	separator := ""
	for message := range s.Entries {
		put(separator)
		put(message.Text)
		separator = ","
	}
	separator = `],"edits":[`
	for _, edit := range s.Edits {
		put(separator + `{"index":` + strconv.Itoa(edit.Index) + `,"entry":`)
		put(edit.Message.Text)
		put("}")
		separator = ","
	}
	if s.Clears {
		put(`],"clears":true}`)
	} else {
		put(`],"clears":false}`)
	}
}

// Append appends the item's text.
func (s Step) Append(out []byte) []byte {
	s.Write(func(piece string) { out = append(out, piece...) })
	return out
}

// AppendBlob writes a blob, whose value has been through the view, as an item.
func AppendBlob(out []byte, blob *history.Blob, value string) []byte {
	out = append(append(out, opening(blob.ID, blob.ThreadTS, blob.ParentTS)...), `,"step_action":`...)
	out = append(append(out, rawjson.Quote(string(blob.Action))...), `,"value":`...)
	return append(append(out, value...), '}')
}

func opening(blobID int64, threadTS, parentTS string) string {
	return `{"blob_id":` + strconv.FormatInt(blobID, 10) +
		`,"thread_ts":` + rawjson.Quote(threadTS) + `,"parent_ts":` + rawjson.QuoteOrNull(parentTS)
}
