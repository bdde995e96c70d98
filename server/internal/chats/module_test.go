package chats_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestTheModuleFoldsEveryBlob(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, testbed.CacheOff)
	many := make([]string, 5000)
	for i := range many {
		many[i] = fmt.Sprintf(`{"message_id":%d,"content":"%0200d"}`, i, i)
	}
	large := chatOf(server, 1, 3<<20)
	large.Write(step(2), step(1), testbed.Snapshot("["+strings.Join(many, ",")+"]"))
	large.Write(step(3), step(2), testbed.Snapshot(`[{"content":"no id"}]`))
	for name, test := range map[string]struct {
		chat            testbed.Workflow
		blobs, messages int
	}{"a long chat": {chatOf(server, 300, 5000), 300, 300}, "large blobs": {large, 3, 5001}} {
		const series = "chatfold_module_blobs_total"
		before := server.Metric(series)
		messages := test.chat.Get("/messages?last=1").Get("total").Int()
		if folded := server.Metric(series) - before; int(folded) != test.blobs || int(messages) != test.messages {
			t.Errorf("%s: the module folded %v blobs into %d messages, want %d and %d", name, folded, messages, test.blobs, test.messages)
		}
	}
}
