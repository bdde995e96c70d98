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
	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/store"
)

// NewShare is what the maker of a share gets.
type NewShare struct {
	ID    string `json:"id"`
	Token string `json:"token"`
}

// Share shares a chat as it stands. A request with the id of an earlier one gets that one's share, unless it is revoked.
func (s *Service) Share(ctx context.Context, workflow int64, requestID string) (NewShare, error) {
	chat, err := s.Open(ctx, workflow)
	if err != nil {
		return NewShare{}, err
	}
	sum := sha256.Sum256([]byte(requestID))
	token := auth.ShareToken{Workflow: workflow, ID: hex.EncodeToString(sum[:8])}
	if token.Secret, err = s.options.Store.AddShare(ctx, workflow, token.ID, rand.Text(), chat.Latest.Cursor.ThreadTS); err != nil {
		return NewShare{}, err
	}
	return NewShare{ID: token.ID, Token: token.Text()}, nil
}

// SharedChain returns all that a share shows.
func (c *Chat) SharedChain(share store.Share) (chain *fold.Chain) {
	c.withTree(func(tree *fold.Tree) { chain = tree.ChainUpTo(share.ThreadTS, share.MaxBlobID) })
	return chain
}

// SharedAttachment is Attachment for a share. A file that another attempt stored counts only if a shared message names
// it, as after a retry.
func (c *Chat) SharedAttachment(ctx context.Context, share store.Share, id string) (Attachment, error) {
	var blob *fold.Blob
	var isOnChain bool
	c.withTree(func(tree *fold.Tree) { blob, isOnChain = tree.AttachmentUpTo(id, share.ThreadTS, share.MaxBlobID) })
	if blob == nil || isOnChain {
		return c.attachmentIn(ctx, blob)
	}
	history, err := c.History(ctx, c.SharedChain(share))
	if err != nil {
		return Attachment{}, err
	}
	isIt := func(named gjson.Result) bool { return named.Str == id }
	for message, err := range history.Newest(ctx, history.Total()) {
		if err != nil {
			return Attachment{}, err
		}
		if strings.Contains(message.Text, id) && slices.ContainsFunc(gjson.Get(message.Text, "chatfold.parts.#.attachment").Array(), isIt) {
			return c.attachmentIn(ctx, blob)
		}
	}
	return Attachment{}, errNoAttachment
}
