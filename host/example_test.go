package host_test

import (
	"context"
	"fmt"
	"log"

	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/host"
)

// A session goes on from steps that were folded earlier, so a snapshot adds only what they lack.
func ExampleRuntime_Resume() {
	runtime, err := host.New(context.Background(), host.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer runtime.Close()

	var chat history.History
	chat.Push(history.Step{BlobID: 1, ThreadTS: "t1", Entries: []history.Entry{history.NewEntry(`{"message_id":"a"}`)}})

	session := runtime.Resume(chat.Steps())
	defer session.Close()
	blob := &history.Blob{ID: 2, ThreadTS: "t2", ParentTS: "t1", Action: history.Snapshot}
	made, err := session.Fold(context.Background(), blob, `[{"message_id": "a"}, {"message_id": "b"}]`)
	if err != nil {
		log.Fatal(err)
	}
	rest, err := session.Flush(context.Background()) // small blobs wait for more
	for _, step := range append(made, rest...) {
		chat.Push(step)
	}
	fmt.Println(chat.Messages(history.NewView(nil, nil), nil), err)
	// Output:
	// [{"message_id":"a","thread_ts":"t1","parent_ts":null},{"message_id":"b","thread_ts":"t2","parent_ts":"t1"}] <nil>
}
