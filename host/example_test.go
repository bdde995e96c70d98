package host_test

import (
	"bytes"
	"compress/zlib"
	"context"
	"fmt"
	"io"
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

	const snapshot = `[{"message_id": "a"}, {"message_id": "b"}]`
	var data bytes.Buffer
	packer := zlib.NewWriter(&data)
	_, _ = io.WriteString(packer, snapshot)
	_ = packer.Close()

	session := runtime.Resume(chat.Steps())
	defer session.Close()
	blob := &history.Blob{ID: 2, ThreadTS: "t2", ParentTS: "t1", Action: history.Snapshot, InflatedSize: len(snapshot)}
	step, err := session.Fold(context.Background(), blob, data.Bytes())
	chat.Push(step)
	fmt.Println(chat.Messages(history.NewView(nil, nil), nil), err)
	// Output:
	// [{"message_id":"a","thread_ts":"t1","parent_ts":null},{"message_id":"b","thread_ts":"t2","parent_ts":"t1"}] <nil>
}
