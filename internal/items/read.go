package items

import (
	"errors"
	"strconv"
	"strings"

	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/rawjson"
)

// Read appends one step to a transcript for each of an update's items.
func Read(update string, into *history.Transcript) error {
	items := rawjson.Members(rawjson.Trim(update)).Get("items")
	if !rawjson.IsList(items) {
		return errors.New("items is not a list")
	}
	for _, item := range rawjson.Items(items) {
		if err := readItem(rawjson.Members(item), into); err != nil {
			return err
		}
	}
	return nil
}

func readItem(item rawjson.Object, into *history.Transcript) error {
	id, err := strconv.ParseInt(item.Get("blob_id"), 10, 64)
	if err != nil {
		return errors.New("an item's blob_id is not an integer")
	}
	text := func(name string) string { return strings.Clone(rawjson.Unquote(item.Get(name))) }
	blob := history.Blob{ID: id, ThreadTS: text("thread_ts"), ParentTS: text("parent_ts"), Action: history.Action(text("step_action"))}
	switch {
	case item.Has("entries"):
		return readStep(item, history.Step{BlobID: id, ThreadTS: blob.ThreadTS, ParentTS: blob.ParentTS}, into)
	case item.Has("value") && (blob.Action == history.Delta || blob.Action == history.Snapshot):
		into.Fold(&blob, item.Get("value"))
		return nil
	default:
		return errors.New("an item has neither entries nor a value with its step_action")
	}
}

func readStep(item rawjson.Object, step history.Step, into *history.Transcript) error {
	step.Clears = item.Get("clears") == "true"
	stamp := &history.Stamp{ThreadTS: step.ThreadTS, ParentTS: step.ParentTS}
	var messages []history.Message
	for _, text := range rawjson.Items(item.Get("entries")) {
		entry, message := history.ReadMessage(text, stamp)
		step.Entries, messages = append(step.Entries, entry), append(messages, message)
	}
	var edits []history.Edit
	for _, text := range rawjson.Items(item.Get("edits")) {
		edit := rawjson.Members(text)
		index, err := strconv.Atoi(edit.Get("index"))
		if err != nil {
			return errors.New("an edit's index is not an integer")
		}
		_, message := history.ReadMessage(edit.Get("entry"), stamp)
		edits = append(edits, history.Edit{Index: index, Message: message})
	}
	return into.Restore(step, messages, edits)
}
