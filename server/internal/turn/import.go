package turn

import (
	"cmp"
	"context"
	"slices"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// Import stores a stateless agent's messages as a chat, or as many of them as the chat lacks.
func (s *Service) Import(ctx context.Context, body string) (workflow int64, err error) {
	var request struct {
		settings
		Key      string      `json:"key"`
		Messages format.JSON `json:"messages"`
	}
	if err := decode(body, &request); err != nil {
		return 0, err
	}
	protocol, err := s.protocol(request.Format)
	if err = cmp.Or(err, checkName("key", request.Key)); err != nil {
		return 0, err
	} else if !rawjson.IsList(string(request.Messages)) {
		return 0, refusal.Invalid("messages must be a list")
	}
	messages := rawjson.ItemsOf(string(request.Messages))
	for i, message := range messages {
		if err := protocol.Check(message); err != nil {
			return 0, refusal.Invalid("messages[%d] is no message of the format %s: %v", i, request.Format, err)
		}
	}
	if workflow, _, err = s.Store.Create(ctx, store.NewWorkflow{Description: store.Description{Key: &request.Key}}); err != nil {
		return 0, err
	}
	n, err := s.openNotes(ctx, workflow, nil)
	if err != nil {
		return 0, err
	}
	return workflow, conversations{n, request.settings, protocol}.extend(ctx, messages)
}

// extend gives each of the user's messages a note of its own, and the answers to it another, since an edit or a retry
// forks between notes.
func (c conversations) extend(ctx context.Context, messages []string) error {
	if err := c.checkFormat(ctx); err != nil {
		return err
	}
	v, err := c.versionAt(ctx, c.latest)
	if err != nil {
		return err
	}
	shared := min(len(v.Messages), len(messages))
	if !slices.EqualFunc(v.Messages[:shared], messages[:shared], rawjson.Same) || shared < len(messages) && c.latest.kept().Run != "" {
		return refusal.Conflict("other_messages", "the chat already has other messages than these")
	}
	isUsers := func(at int) bool {
		entries := c.protocol.Entries(format.Conversation{Messages: messages[at : at+1]}, 0, false)
		return len(entries) > 0 && entries[0].Entry.Speaker == format.User
	}
	for first, last := shared, shared; last < len(messages) && err == nil; last++ {
		if last == len(messages)-1 || isUsers(last) || isUsers(last+1) {
			next := format.Conversation{Messages: append(v.Messages, messages[first:last+1]...)}
			v, err = c.store(ctx, v, change{Conversation: next})
			first = last + 1
		}
	}
	return err
}
