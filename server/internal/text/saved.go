package text

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/chatfold/chatfold/server/internal/store"
)

// SavedHistory is a folded history's row. Its entries are stored like any other text, and so take little room.
type SavedHistory struct {
	Data    []byte // nil if the workflow has none
	Entries Text   // empty in a row of format 1
}

// savedOwner ties the entries to the data that they were saved with.
func savedOwner(workflow int64, data []byte) string {
	return fmt.Sprintf("history\x00%d\x00%x", workflow, sha256.Sum256(data))
}

// SavedHistory loads a workflow's saved history.
func (l *Loader) SavedHistory(ctx context.Context) (SavedHistory, error) {
	rows := l.store.Unlocked(l.workflow)
	data, recipe, err := rows.SavedHistory(ctx)
	if err != nil || recipe == nil {
		return SavedHistory{Data: data}, err
	}
	texts, err := l.Texts(ctx, rows, []Recipe{{Data: recipe, Owner: savedOwner(l.workflow, data)}})
	if err != nil {
		return SavedHistory{}, err
	}
	return SavedHistory{Data: data, Entries: texts[0]}, nil
}

// SaveHistory replaces a workflow's saved history, unless the workflow is gone or has been redacted since the
// epoch in which the history was folded.
func (s *Service) SaveHistory(ctx context.Context, workflow, epoch int64, data []byte, entries string) error {
	texts := []NewText{{Outline: Cut(entries), Owner: savedOwner(workflow, data)}}
	err := s.Store(ctx, workflow, epoch, texts, func(ctx context.Context, tx store.Tx) error {
		return tx.PutSavedHistory(ctx, data, texts[0].Recipe)
	})
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrRedacted) {
		return nil
	}
	return err
}
