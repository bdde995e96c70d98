package store

import (
	"context"
	"database/sql"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/summary"
	"github.com/chatfold/chatfold/server/internal/visibility"
)

// MadeSummary is a summary that was made from the folded chat.
type MadeSummary struct {
	summary.Summary
	Latest string // the thread_ts that it is of
	// Unforked says that the latest checkpoint wrote to the chat, or that there is no checkpoint. Unless it has
	// a child, the next message then has no alternative.
	Unforked bool
}

// SaveSummary stores a summary, unless the workflow has left the head that it was made at. So it cannot bring back
// what a redaction has removed meanwhile.
func (s *Store) SaveSummary(ctx context.Context, id int64, head Head, made MadeSummary) error {
	return s.transact(ctx, 0, func(ctx context.Context, tx *sql.Tx) error {
		var atHead, isParent bool
		err := s.query(ctx, tx, into(&atHead, &isParent), `
			UPDATE chatfold_workflows SET stamp = stamp WHERE id = $1 AND stamp = $2`+s.engine.leased()+`
			RETURNING true, `+hasChild("$3"),
			id, head.Nonce, made.Latest)
		if err != nil || !atHead {
			return err
		}
		made.Unforked = made.Unforked && !isParent
		return s.putSummary(ctx, tx, id, head.Revision, made)
	})
}

func (s *Store) putSummary(ctx context.Context, tx *sql.Tx, id, revision int64, made MadeSummary) error {
	return s.exec(ctx, tx, `
		INSERT INTO chatfold_summaries (workflow_id, revision, rules, unforked, latest, first_words, searchable_words, preview,
			status, last_message, status_rule)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
		ON CONFLICT (workflow_id) DO UPDATE SET revision = excluded.revision, rules = excluded.rules, unforked = excluded.unforked,
			last_hidden = false,
			latest = excluded.latest, first_words = excluded.first_words, searchable_words = excluded.searchable_words,
			preview = excluded.preview, status = excluded.status, last_message = excluded.last_message,
			status_rule = excluded.status_rule`,
		id, revision, s.summaryRules, made.Unforked, made.Latest, made.FirstWords, summary.Searchable(made.FirstWords), made.Preview,
		[]byte(made.Status), packMessage(made.LastMessage), made.StatusRule)
}

// keepSummary carries a current summary over to the revision of a change that leaves it as it is.
const keepSummary = "UPDATE chatfold_summaries SET revision = $2 WHERE workflow_id = $1 AND revision + 1 = $2"

// hasChild asks whether a checkpoint of the workflow $1 is the parent of another. The - 0 picks the index.
func hasChild(threadTS string) string {
	return "EXISTS (SELECT 1 FROM chatfold_checkpoints WHERE workflow_id - 0 = $1 AND parent_ts = " + threadTS + ")"
}

// summaryUpdate is the part of a write that keeps the summary current. It is worked out before the transaction.
type summaryUpdate struct {
	header         Header
	advances       []summary.Advance // of a top-level checkpoint
	statusRule     visibility.Rule
	changesNothing bool // of a nested one
}

func (s *Store) planSummaryUpdate(header Header, blobs []BlobWrite) summaryUpdate {
	write := summary.Write{ThreadTS: header.ThreadTS, ParentTS: header.ParentTS, ChannelKeys: header.ChannelKeys}
	for _, blob := range blobs {
		value := summary.Blob{Action: blob.Action, Version: blob.Version, Text: rawjson.Trim(blob.Text)}
		switch blob.Channel {
		case fold.ChatChannel:
			write.Chat = append(write.Chat, value)
		case fold.StatusChannel:
			write.Status = append(write.Status, value)
		}
	}
	update := summaryUpdate{header: header}
	if header.Namespace != "" {
		// A nested checkpoint is never the latest, but one that writes to the chat may be an alternative.
		update.changesNothing = len(write.Chat) == 0 || header.ParentTS == ""
	} else if header.ThreadTS > header.ParentTS {
		update.advances = summary.Advances(write, s.view)
		update.statusRule = visibility.ChoiceIn(header.Checkpoint).Rule(fold.StatusChannel)
	}
	return update
}

// updateSummary follows the writing of a checkpoint's header. It reports whether it had to leave the summary behind.
func (s *Store) updateSummary(ctx context.Context, tx *sql.Tx, id, revision, checkpointID int64, u summaryUpdate) (behind bool, err error) {
	sentBefore := checkpointID != revision
	if sentBefore {
		return true, nil
	}
	var updated, lastHidden bool
	if u.changesNothing {
		err = s.query(ctx, tx, into(&updated), keepSummary+" AND NOT "+hasChild("$3")+" RETURNING true", id, revision, u.header.ThreadTS)
	}
	for _, a := range u.advances {
		err = s.query(ctx, tx, into(&updated, &lastHidden), advanceSummary,
			id, revision, s.summaryRules, u.header.ParentTS, u.header.ThreadTS, a.WritesChat,
			a.LastMessage != "", packMessage(a.LastMessage), a.Preview, a.HidesLast, a.FirstWords, summary.Searchable(a.FirstWords),
			a.KeepsStatus, []byte(a.Status), a.NeedsNoChat, []byte(summary.Empty.LastMessage), a.NeedsFirstWords, a.NeedsUnforked,
			u.header.Group, u.statusRule)
		if updated || err != nil {
			break
		}
	}
	return !updated || lastHidden, err
}

// advanceSummary applies a summary.Advance. It returns no row unless the summary is that of the checkpoint's
// parent, and meets the advance's needs.
var advanceSummary = `
	UPDATE chatfold_summaries SET revision = $2, latest = $5, unforked = unforked OR $6,
		last_message = CASE WHEN $7 THEN $8 ELSE last_message END, preview = CASE WHEN $7 THEN $9 ELSE preview END,
		last_hidden = NOT $7 AND (last_hidden OR $10),
		first_words = CASE WHEN first_words = '' THEN $11 ELSE first_words END,
		searchable_words = CASE WHEN first_words = '' THEN $12 ELSE searchable_words END,
		status = CASE WHEN $13 THEN status ELSE $14 END, status_rule = $20
	WHERE workflow_id = $1 AND revision + 1 = $2 AND rules = $3 AND latest = $4 AND NOT ` + hasChild("$5") + `
		AND (NOT $13 OR length(status) > 0 AND NOT EXISTS (
			SELECT 1 FROM chatfold_checkpoints WHERE workflow_id = $1 AND thread_ts = $4 AND current_thread <> $19))
		AND (NOT $15 OR last_message = $16) AND (NOT $17 OR first_words <> '')
		AND (NOT $18 OR unforked)
	RETURNING true, last_hidden`
