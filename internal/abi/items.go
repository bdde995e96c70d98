package abi

import (
	"strconv"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
)

// AppendStepItem writes a folded step as an item of an update.
func AppendStepItem(out []byte, step fold.Step, messages []fold.Message) []byte {
	out = append(appendStamps(out, step.BlobID, step.ThreadTS, step.ParentTS), `,"entries":[`...)
	for i, message := range messages {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, message.Text...)
	}
	return append(strconv.AppendBool(append(out, `],"clears":`...), step.Clears), '}')
}

// AppendBlobItem writes a blob, whose value has been through the view, as an item of an update.
func AppendBlobItem(out []byte, blob *fold.Blob, value string) []byte {
	out = append(appendStamps(out, blob.ID, blob.ThreadTS, blob.ParentTS), `,"step_action":`...)
	out = append(append(out, rawjson.Quote(string(blob.Action))...), `,"value":`...)
	return append(append(out, value...), '}')
}

func appendStamps(out []byte, blobID int64, threadTS, parentTS string) []byte {
	out = strconv.AppendInt(append(out, `{"blob_id":`...), blobID, 10)
	out = append(append(out, `,"thread_ts":`...), rawjson.Quote(threadTS)...)
	return append(append(out, `,"parent_ts":`...), rawjson.QuoteOrNull(parentTS)...)
}
