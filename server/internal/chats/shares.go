package chats

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/items"
	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/store"
)

// NewShare is what the maker of a share gets.
type NewShare struct {
	ID    string `json:"id"`
	Token string `json:"token"`
}

// Share shares a chat as it stands. A request with the id of an earlier one gets that one's share, or is refused if
// that is revoked.
func (s *Service) Share(ctx context.Context, workflow int64, requestID string) (NewShare, error) {
	chat, err := s.Open(ctx, workflow)
	if err != nil {
		return NewShare{}, err
	}
	sum := sha256.Sum256([]byte(requestID))
	token := auth.ShareToken{Workflow: workflow, ID: hex.EncodeToString(sum[:8])}
	share := store.Share{ID: token.ID, Secret: rand.Text(), ThreadTS: chat.Latest.Cursor.ThreadTS, MissingTS: chat.Latest.MissingTS()}
	if token.Secret, err = s.options.Store.AddShare(ctx, workflow, share); err != nil {
		return NewShare{}, err
	}
	return NewShare{ID: token.ID, Token: token.Text()}, nil
}

// SharedChain returns what a share is folded from. Its blobs and steps hold more than the share shows.
func (c *Chat) SharedChain(share store.Share) (chain *fold.Chain) {
	c.withTree(func(tree *fold.Tree) { chain = tree.ChainUpTo(share.ThreadTS, share.MissingTS, share.MaxBlobID) })
	return chain
}

// SharedCursor stands for a chain's SharedItems. They cannot be rewound to before an edit, so the cursor is one that
// Keep takes for another chat's.
func SharedCursor(chain *fold.Chain) fold.Cursor {
	cursor := chain.Cursor
	if cursor != (fold.Cursor{}) {
		sum := sha256.Sum256([]byte("shared " + cursor.Digest))
		cursor.Digest = hex.EncodeToString(sum[:16])
	}
	return cursor
}

// SharedItems is Items with nothing but what shows at the history's end. Each message is as its last edit left it, and
// a step that has been cleared is empty.
func (h *History) SharedItems(ctx context.Context, each func(index int, item items.Step) error) error {
	standing := h.list.last().Standing
	emit := func(index int, step *history.Step, messages []history.Message) error {
		return each(index, items.Step{BlobID: step.BlobID, ThreadTS: step.ThreadTS, ParentTS: step.ParentTS, Entries: slices.Values(messages)})
	}
	for index := range standing {
		step, _ := h.list.at(index)
		if err := emit(index, step, nil); err != nil {
			return err
		}
	}
	edited := h.editsAfter(standing, 0)
	return h.walk(ctx, standing, func(index int, step *history.Step, shown *history.Shown) error {
		messages := slices.Clone(shown.Messages)
		for i := range messages {
			if edit, found := edited[shown.Total-len(messages)+i]; found {
				messages[i] = edit
			}
		}
		return emit(index, step, messages)
	})
}

// SharedAttachment is Attachment for a share, which has only the files that its messages name. After a retry, another
// attempt may have stored one of those.
func (c *Chat) SharedAttachment(ctx context.Context, share store.Share, id string) (Attachment, error) {
	var blob *fold.Blob
	c.withTree(func(tree *fold.Tree) { blob = tree.AttachmentUpTo(id, share.ThreadTS, share.MaxBlobID) })
	if blob == nil {
		return Attachment{}, errNoAttachment
	}
	shown, err := c.History(ctx, c.SharedChain(share))
	if err != nil {
		return Attachment{}, err
	}
	isIt := func(named gjson.Result) bool { return named.Str == id }
	for message, err := range shown.Newest(ctx, shown.Total()) {
		if err != nil {
			return Attachment{}, err
		}
		if strings.Contains(message.Text, id) && slices.ContainsFunc(gjson.Get(message.Text, "chatfold.parts.#.attachment").Array(), isIt) {
			return c.attachmentIn(ctx, blob)
		}
	}
	return Attachment{}, errNoAttachment
}
