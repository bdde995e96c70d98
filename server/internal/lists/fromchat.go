package lists

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/summary"
	"github.com/chatfold/chatfold/server/internal/visibility"
)

// fromChat reads a summary off the folded chat, with values of any size.
func (s *Service) fromChat(ctx context.Context, id int64) (made store.MadeSummary, head store.Head, err error) {
	ctx, release := s.options.Budget.Begin(ctx) // so that a page holds one chat at a time
	defer release()
	chat, err := s.options.Chats.Open(ctx, id)
	if err != nil {
		return made, head, err
	}
	made.Summary, err = fromHistory(ctx, chat, chat.Latest)
	if hasStatus(err, http.StatusUnprocessableEntity) {
		made.Summary, err = s.fromEnds(ctx, chat)
	}
	if err != nil {
		return made, head, err
	}
	made.Latest = chat.Latest.Cursor.ThreadTS
	made.Unforked = made.Latest == "" || chat.Wrote(made.Latest, fold.ChatChannel)
	made.Status, made.StatusRule, err = statusOf(ctx, chat)
	return made, chat.Head, err
}

func hasStatus(err error, status int) bool {
	var refused *refusal.Error
	return errors.As(err, &refused) && refused.Status == status
}

func fromHistory(ctx context.Context, chat *chats.Chat, chain *fold.Chain) (summary.Summary, error) {
	made := summary.Empty
	history, err := chat.History(ctx, chain)
	if err != nil {
		return made, err
	}
	for message, err := range history.Newest(ctx, 1) {
		if err != nil {
			return made, err
		}
		made.LastMessage = string(message.Append(nil, chain.Alternatives[message.Stamp.ThreadTS]))
		made.Preview = summary.Words(message.Text)
	}
	for message, err := range history.Newest(ctx, history.Total()) {
		if err != nil {
			return made, err
		}
		if message.IsUser {
			made.FirstWords = summary.Words(message.Text)
		}
		if made.FirstWords != "" {
			break
		}
	}
	return made, nil
}

// fromEnds is for a chat that is too large to fold within --max-memory. It takes what the first
// and the last blob tell by themselves. Storing that spares every later list, and start, another attempt.
func (s *Service) fromEnds(ctx context.Context, chat *chats.Chat) (summary.Summary, error) {
	made, blobs := summary.Empty, chat.Latest.Blobs
	if len(blobs) == 0 {
		return made, nil
	}
	first, last := blobs[0], blobs[len(blobs)-1]
	texts, err := chat.Texts(ctx, slices.Compact([]*fold.Blob{first, last}))
	if err != nil {
		return made, err
	}
	readAlone := func(blob *fold.Blob) (advance summary.Advance) {
		value := summary.Blob{Action: blob.Action, Text: rawjson.Trim(texts[blob.ID])}
		write := summary.Write{ThreadTS: blob.ThreadTS, ParentTS: blob.ParentTS, Chat: []summary.Blob{value}}
		if ways := summary.Advances(write, s.options.View); len(ways) > 0 {
			advance = ways[len(ways)-1]
		}
		return advance
	}
	made.FirstWords = readAlone(first).FirstWords
	end := readAlone(last)
	hasAlternatives := end.NeedsUnforked && chat.Latest.Alternatives[last.ThreadTS] > 0
	if end.LastMessage != "" && end.LastMessage != summary.NotKept && !end.NeedsNoChat && !hasAlternatives {
		made.LastMessage, made.Preview = end.LastMessage, end.Preview
	}
	return made, nil
}

func statusOf(ctx context.Context, chat *chats.Chat) (string, visibility.Rule, error) {
	channels, err := chat.Channels(ctx)
	rule := channels.Readers.Rule(fold.StatusChannel)
	if err != nil || channels.Live != nil && !slices.Contains(channels.Live, fold.StatusChannel) {
		return "", rule, err
	}
	status, err := chat.Status(ctx, chat.Latest.Cursor.ThreadTS)
	return status, rule, err
}
