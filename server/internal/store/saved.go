package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"

	"github.com/chatfold/chatfold/server/internal/shared"
)

// SavedHistory is a folded history's row. Its entries are stored like any other text, and so take little room.
type SavedHistory struct {
	Data    []byte      // nil if the workflow has none
	Entries shared.Text // empty in a row of format 1
}

// savedOwner ties the entries to the data that they were saved with.
func savedOwner(workflow int64, data []byte) string {
	return fmt.Sprintf("history\x00%d\x00%x", workflow, sha256.Sum256(data))
}

const savedByWorkflow = "SELECT data, entries FROM chatfold_saved_histories WHERE workflow_id = $1"

// SavedHistory loads a workflow's saved history.
func (l *Loader) SavedHistory(ctx context.Context) (saved SavedHistory, err error) {
	var recipe []byte
	if err := l.store.read(ctx, bulkTimeout, into(&saved.Data, &recipe), savedByWorkflow, l.workflow); err != nil || recipe == nil {
		return saved, err
	}
	texts, err := l.texts(ctx, nil, []shared.Recipe{{Data: recipe, Owner: savedOwner(l.workflow, saved.Data)}})
	if err != nil {
		return SavedHistory{}, err
	}
	return SavedHistory{Data: saved.Data, Entries: texts[0]}, nil
}

// SaveHistory replaces a workflow's saved history, unless the workflow is gone or has been redacted since the
// epoch in which the history was folded.
func (s *Store) SaveHistory(ctx context.Context, workflow, epoch int64, data []byte, entries string) error {
	texts := []newText{{outline: shared.Cut(entries), owner: savedOwner(workflow, data)}}
	packs, release, err := s.packWriterFor(ctx, workflow, outlinesOf(texts))
	if err != nil {
		return err
	}
	defer release()
	err = packs.storeTexts(ctx, epoch, texts, func(ctx context.Context, tx *sql.Tx) error {
		return s.exec(ctx, tx, `
			INSERT INTO chatfold_saved_histories (workflow_id, data, entries) VALUES ($1, $2, $3)
			ON CONFLICT (workflow_id) DO UPDATE SET data = excluded.data, entries = excluded.entries`, workflow, data, texts[0].recipe)
	})
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrRedacted) {
		return nil
	}
	return err
}
