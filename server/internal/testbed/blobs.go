package testbed

import (
	"fmt"
	"strings"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// Entries is a list of small messages with these ids. An id that starts with u is a user's.
func Entries(ids ...string) string {
	entries := make([]string, len(ids))
	for i, id := range ids {
		kind := "agent"
		if strings.HasPrefix(id, "u") {
			kind = "user"
		}
		entries[i] = fmt.Sprintf(`{"message_id": %q, "message_type": %q, "content": "text of %[1]s"}`, id, kind)
	}
	return rawjson.List(entries)
}

// Delta is a chat blob that appends a value.
func Delta(value string) workload.Blob {
	return workload.NewBlob(fold.ChatChannel, "1", fold.Delta, value)
}

// Snapshot is a chat blob that holds the whole value, under the same version as Delta's.
func Snapshot(value string) workload.Blob {
	return workload.NewBlob(fold.ChatChannel, "1", fold.Snapshot, value)
}

// Status is a blob that sets the status.
func Status(status string) workload.Blob {
	return workload.NewBlob(fold.StatusChannel, "1", fold.Snapshot, rawjson.Quote(status))
}
