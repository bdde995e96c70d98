package ingest

import (
	"cmp"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
)

// Workflow reads the body that creates a workflow. The goal is JSON text.
func (f Fields) Workflow() (key, goal string, err error) {
	if f.Has("key") {
		key = f.name("key")
	}
	if goal = cmp.Or(f.raw("goal", "a string", rawjson.IsString), rawjson.Null); len(rawjson.Unquote(goal)) > maxGoalLength {
		f.fail(refusal.TooLarge("goal is larger than the limit of %d bytes", maxGoalLength))
	}
	return key, goal, f.Err()
}

// PendingWrites reads the body of checkpoint_writes_batch.
func (f Fields) PendingWrites() ([]store.PendingWrite, error) {
	const list = "checkpoint_writes"
	threadTS := f.name("thread_ts")
	var writes []store.PendingWrite
	for _, value := range rawjson.Items(f.raw(list, "a list", rawjson.IsList)) {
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
