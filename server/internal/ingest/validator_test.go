package ingest

import (
	"strconv"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/workload"
)

func TestASnapshotCannotGrowPastTheLimitOfItemsBehindASkippedPrefix(t *testing.T) {
	validator := NewValidator(Limits{Blob: 8 << 20, Inflated: 64 << 20, Depth: 512})
	for _, count := range []int{maxChatItems - 10, maxChatItems, maxChatItems + 1} {
		value := []byte("[0")
		for i := 1; i < count; i++ {
			value = strconv.AppendInt(append(value, ','), int64(i%5000), 10)
		}
		up := upload{field: "data", data: workload.Pack(string(value) + "]")}
		err := validator.checkBlob(t.Context(), 1, &up, &text.NewBlob{Channel: fold.ChatChannel, Action: fold.Snapshot})
		(&Checkpoint{uploads: []upload{up}}).Release()
		if refused := err != nil && strings.Contains(err.Error(), "limit"); refused != (count > maxChatItems) || len(up.data) < worthRemembering {
			t.Errorf("%d items in %d bytes: %v", count, len(up.data), err)
		}
	}
}
