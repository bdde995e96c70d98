package lists

import (
	"strconv"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/store"
)

// FeedbackFields writes feedback without its workflow, as a chat's readers and its export get it.
func FeedbackFields(f store.Feedback) rawjson.Object {
	return rawjson.Object{}.With("thread_ts", rawjson.Quote(f.ThreadTS)).With("message_id", rawjson.Quote(f.MessageID)).
		With("score", strconv.FormatInt(f.Score, 10)).With("comment", f.Comment).With("updated_at", Timestamp(time.UnixMilli(f.UpdatedAt)))
}

// FeedbackList writes the feedback of one chat.
func FeedbackList(all []store.Feedback) string {
	items := make([]string, len(all))
	for i, f := range all {
		items[i] = FeedbackFields(f).String()
	}
	return rawjson.List(items)
}
