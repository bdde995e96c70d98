package ingest

import (
	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/redact"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
)

// MaxPendingWrites is the limit of one batch. It is stored in one transaction, which SQLite's other writes wait for.
const MaxPendingWrites = 10_000

// Redaction reads the body of a redaction.
func (f Fields) Redaction(view *fold.View) (*redact.Redactor, error) {
	f.require("text")
	_, hidden := view.Lists()
	redactor, err := redact.New(f.text("text"), hidden...)
	if err != nil {
		f.invalid("text", "%v", err)
	}
	return redactor, f.Err()
}

// PendingWrites reads the body of checkpoint_writes_batch.
func (f Fields) PendingWrites() ([]store.PendingWrite, error) {
	const list = "checkpoint_writes"
	threadTS := f.name("thread_ts")
	var writes []store.PendingWrite
	for _, value := range rawjson.Items(f.raw(list, "a list", rawjson.IsList)) {
		if len(writes) == MaxPendingWrites {
			return nil, refusal.TooLarge("%s has more than the limit of %d items; send them in several batches", list, MaxPendingWrites)
		}
		item := f.item(list, len(writes), value)
		item.require("idx", "data")
		writes = append(writes, store.PendingWrite{
			ThreadTS: threadTS, Task: item.name("task"), Index: item.Integer("idx"), Channel: item.name("channel"),
			WriteType: item.name("write_type"), Data: item.raw("data", "a string", rawjson.IsString),
		})
		if f.Err() != nil {
			break
		}
	}
	if len(writes) == 0 {
		f.invalid(list, "is missing or empty")
	}
	return writes, f.Err()
}
