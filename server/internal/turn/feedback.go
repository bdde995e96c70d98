package turn

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

func (f *actionFields) score() int64 {
	score := f.fields["score"]
	if score.Type != gjson.Number || score.Num != 1 && score.Num != -1 && score.Num != 0 {
		f.fail(invalid("A score must be 1, -1, or 0 to take it back."))
	}
	return int64(score.Num)
}

func (f *actionFields) comment() string {
	comment := strings.TrimSpace(f.fields["comment"].Str)
	if f.has("comment") && f.fields["comment"].Type != gjson.String {
		f.fail(invalid("A comment must be text."))
	} else if utf8.RuneCountInString(comment) > ingest.MaxComment {
		f.fail(refuse(http.StatusRequestEntityTooLarge, "A comment may have at most %d characters.", ingest.MaxComment))
	}
	return comment
}

// giveFeedback stores an action's score and comment under the checkpoint that added its message, as readers know it.
func (s *Service) giveFeedback(ctx context.Context, workflow int64, a action) error {
	chat, err := s.Chats.Open(ctx, workflow)
	if err != nil {
		return err
	}
	at, err := placeAt(ctx, chat, a.threadTS)
	if err != nil {
		return err
	}
	entry, found := at.Find(a.messageID)
	if at.err != nil || !found {
		return cmp.Or(at.err, errNotInChat)
	} else if entry.Speaker() == format.User {
		return invalid("Feedback is for the agent's messages.")
	}
	place := store.FeedbackPlace{Workflow: workflow, ThreadTS: entry.Get("thread_ts").Str, MessageID: a.messageID}
	return s.Store.GiveFeedback(ctx, store.Feedback{FeedbackPlace: place, Score: a.score, Comment: rawjson.QuoteOrNull(a.comment)}, a.digest())
}
