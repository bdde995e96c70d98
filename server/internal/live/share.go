package live

import (
	"context"
	"errors"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/store"
)

// acceptShare is renew for a share's token. Its grant opens nothing: the socket gets only what sharedChain gives.
func (s *socket) acceptShare(token auth.ShareToken) error {
	if token.Workflow != s.workflow {
		return errNotFound
	}
	if _, err := s.hub.Store.Share(context.Background(), token.Workflow, token.ID, token.Secret); errors.Is(err, store.ErrNotFound) {
		return errNotFound
	} else if err != nil {
		return closeWith(websocket.CloseTryAgainLater, "the chat cannot be read now; try again")
	}
	s.share = &token
	return s.accept(token.Text(), auth.Grant{}, s.workflow)
}

// sharedChain returns store.ErrNotFound for a revoked share. Revoking makes a new head, and so a new round.
func (r *round) sharedChain(database *store.Store, token auth.ShareToken) (*fold.Chain, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.shared[token] == nil {
		share, err := database.Share(r.loads, token.Workflow, token.ID, token.Secret)
		if err != nil {
			return nil, err
		}
		r.shared[token] = r.chat.SharedChain(share)
	}
	return r.shared[token], nil
}

// prepareShared is prepare for a share, which has no alternatives, channels or feedback. It gets no blob, as that may
// hold text that the chat no longer showed. Only a redaction changes it, so a client keeps all of its steps or none.
func (s *socket) prepareShared(ctx context.Context, r *round, _ bool) (u update, err error) {
	chain, err := r.sharedChain(s.hub.Store, *s.share)
	if err != nil {
		return u, err
	}
	u = update{chain: chain, alternatives: emptyObject, values: emptyObject}
	u.aimAt(chats.SharedCursor(chain), r.chat)
	if u.next.cursor == s.has.cursor {
		u.keep = len(chain.Blobs)
		return u, nil
	}
	history, err := r.chat.History(ctx, chain)
	u.steps = history.SharedItems
	return u, err
}
