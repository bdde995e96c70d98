package lists

import (
	"context"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/store"
)

// SharedRow returns a workflow's row with nothing but what a share shows.
func (s *Service) SharedRow(ctx context.Context, workflow int64, share store.Share) (store.Row, error) {
	now, err := s.options.Store.Row(ctx, workflow)
	if err == nil {
		// Read after the row, it knows of every title that the row may have.
		share, err = s.options.Store.Share(ctx, workflow, share.ID, share.Secret)
	}
	if err != nil {
		return store.Row{}, err
	}
	chat, err := s.options.Chats.Open(ctx, workflow)
	if err != nil {
		return store.Row{}, err
	}
	row := store.Row{Goal: rawjson.Null, CreatedAt: now.CreatedAt, UpdatedAt: time.UnixMicro(share.CreatedAt)}
	row.ID, row.Head.Epoch = workflow, now.Head.Epoch
	if share.ShowsTitle {
		row.Title = now.Title
	}
	row.Summary, err = fromHistory(ctx, chat, chat.SharedChain(share))
	return row, err
}
