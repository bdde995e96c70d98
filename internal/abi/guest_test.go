package abi_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/abi"
)

const update = `{"type":"update","items":[
	{"blob_id":1,"thread_ts":"a","parent_ts":null,"entries":[{"message_id":"u","message_type":"user"}],"clears":false},
	{"blob_id":2,"thread_ts":"b","parent_ts":"a","step_action":"compaction","value":[{"message_id":"u","message_type":"user"},{"message_id":9007199254740993}]}]}`

func TestStoredStepsRestoreTheSameHistory(t *testing.T) {
	var live, reloaded abi.Guest
	steps, err := live.Apply(update)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := reloaded.Restore(`{"items":` + string(steps) + "}"); err != nil {
		t.Fatal(err)
	}
	const want = `[{"message_id":"u","message_type":"user","thread_ts":"a","parent_ts":null,"alternative_count":2},` +
		`{"message_id":9007199254740993,"thread_ts":"b","parent_ts":"a"}]`
	for _, guest := range []*abi.Guest{&live, &reloaded} {
		if got, _ := guest.Messages(`{"a":2}`); string(got) != want {
			t.Errorf("messages = %s, want %s", got, want)
		}
	}
}

func FuzzGuest(f *testing.F) {
	step := history.Step{BlobID: 7, ThreadTS: "a", Clears: true, Entries: []history.Entry{history.NewEntry(`{"message_id":1}`)}}
	f.Add(update, `{"a":1}`, string(abi.AppendStep(nil, step)), string(abi.AppendBlob(abi.AppendStep(nil, step), history.Snapshot, `[{}]`)), 1)
	f.Fuzz(func(t *testing.T, update, alternatives, steps, blob string, keep int) {
		var browser, server abi.Guest
		applied, err := browser.Apply(update)
		_, _ = browser.Cut(keep)
		messages, _ := browser.Messages(alternatives)
		if json.Valid([]byte(update)) && (err == nil && !json.Valid(applied) || messages != nil && !json.Valid(messages)) {
			t.Fatalf("valid input gives %s and %s", applied, messages)
		}
		_, _ = server.Push(steps)
		_, _ = server.Match(update)
		if folded, err := server.Fold(blob); err == nil {
			steps = string(folded)
		}
		read, _ := abi.ReadSteps(steps)
		var written []byte
		for _, step := range read {
			written = abi.AppendStep(written, step)
		}
		if again, err := abi.ReadSteps(string(written)); err != nil || !reflect.DeepEqual(again, read) {
			t.Fatalf("steps %v read back as %v, %v", read, again, err)
		}
	})
}

func TestTheModuleTellsWhereAnEditGoes(t *testing.T) {
	const edit = `{"items":[{"blob_id":3,"thread_ts":"c","parent_ts":"b","step_action":"conversation","value":[` +
		`{"message_id":"u","message_type":"user","content":"new","chatfold":{"edit":true}}]}]}`
	const want = `[{"blob_id":3,"thread_ts":"c","parent_ts":"b","entries":[],"edits":[{"index":0,"entry":` +
		`{"message_id":"u","message_type":"user","content":"new","chatfold":{"edit":true},"thread_ts":"a","parent_ts":null}}],"clears":false}]`
	var guest abi.Guest
	_, _ = guest.Restore(update)
	if got, err := guest.Apply(edit); err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
	if _, err := new(abi.Guest).Restore(`{"items":` + want + "}"); err == nil {
		t.Error("an edit of no message was restored")
	}
}
