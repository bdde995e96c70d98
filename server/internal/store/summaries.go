package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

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

// storedSummary is a summary's row.
type storedSummary struct {
	MadeSummary
	revision, rules int64
	lastHidden      bool
	group           sql.NullInt64 // the current_thread of its latest checkpoint, if it has one
}

// summaryColumns gives a missing row a revision that none follows.
const summaryColumns = `coalesce(s.revision, -2), coalesce(s.rules, 0), coalesce(s.unforked, false), coalesce(s.latest, ''),
	coalesce(s.first_words, ''), coalesce(s.preview, ''), s.status, s.last_message, coalesce(s.last_hidden, false),
	coalesce(s.status_rule, 0), (SELECT current_thread FROM chatfold_checkpoints WHERE workflow_id = $1 AND thread_ts = s.latest)`

// put stores it for the workflow that an expression names, whose arguments start at $12.
func (s *storedSummary) put(workflow string, args ...any) step {
	return newStep(`
		INSERT INTO chatfold_summaries (revision, rules, unforked, latest, first_words, searchable_words, preview,
			status, last_message, status_rule, last_hidden, workflow_id)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, `+workflow+`)
		ON CONFLICT (workflow_id) DO UPDATE SET revision = excluded.revision, rules = excluded.rules, unforked = excluded.unforked,
			latest = excluded.latest, first_words = excluded.first_words, searchable_words = excluded.searchable_words,
			preview = excluded.preview, status = excluded.status, last_message = excluded.last_message,
			status_rule = excluded.status_rule, last_hidden = excluded.last_hidden`,
		append([]any{s.revision, s.rules, s.Unforked, s.Latest, s.FirstWords, summary.Searchable(s.FirstWords), s.Preview,
			[]byte(s.Status), packMessage(s.LastMessage), int64(s.StatusRule), s.lastHidden}, args...)...)
}

// SaveSummary stores a summary, unless the workflow has left the head that it was made at. So it cannot bring back
// what a redaction has removed meanwhile.
func (s *Store) SaveSummary(ctx context.Context, id int64, head Head, made MadeSummary) error {
	err := s.stage(ctx, id, func(ctx context.Context, b *batch) error {
		if b.now.Head != head {
			return nil
		}
		stored, isParent := storedSummary{MadeSummary: made, revision: head.Revision, rules: s.summaryRules}, false
		err := s.read(ctx, quickTimeout, into(&stored.group, &isParent),
			"SELECT (SELECT current_thread"+headerByPlace+"), "+s.hasChild(lengthAt(head.Revision)), id, made.Latest)
		stored.Unforked = made.Unforked && !isParent
		b.setSummary(stored)
		return err
	})
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

func (b *batch) setSummary(s storedSummary) {
	detach(&s.Latest, &s.FirstWords, &s.Preview, &s.Status, &s.LastMessage)
	b.now.summary, b.hasSummary = s, true
}

// summaryUpdate is the part of a write that keeps the summary current. It is worked out before the workflow is locked.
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

// updateSummary follows the writing of a new checkpoint. It reports whether the summary is current and whole then.
func (b *batch) updateSummary(u summaryUpdate, hasChild bool) (current bool) {
	stored := b.now.summary
	if stored.revision++; stored.revision != b.now.Head.Revision || hasChild {
		return false
	} else if u.changesNothing {
		b.setSummary(stored)
		return true
	}
	if stored.rules != b.store.summaryRules || stored.Latest != u.header.ParentTS {
		return false
	}
	for _, advance := range u.advances {
		if stored.meets(advance, u.header.Group) {
			stored.apply(advance)
			stored.Latest, stored.StatusRule = u.header.ThreadTS, u.statusRule
			stored.group = sql.NullInt64{Int64: u.header.Group, Valid: true}
			b.setSummary(stored)
			return !stored.lastHidden
		}
	}
	return false
}

// meets reports whether the summary has what the advance of a checkpoint in a group needs.
func (s *storedSummary) meets(a summary.Advance, group int64) bool {
	return (!a.KeepsStatus || s.Status != "" && (!s.group.Valid || s.group.Int64 == group)) &&
		(!a.NeedsNoChat || s.LastMessage == summary.Empty.LastMessage) &&
		(!a.NeedsFirstWords || s.FirstWords != "") &&
		(!a.NeedsUnforked || s.Unforked)
}

func (s *storedSummary) apply(a summary.Advance) {
	s.Unforked = s.Unforked || a.WritesChat
	s.FirstWords = cmp.Or(s.FirstWords, a.FirstWords)
	s.lastHidden = s.lastHidden || a.HidesLast
	if a.LastMessage != "" {
		s.LastMessage, s.Preview, s.lastHidden = a.LastMessage, a.Preview, false
	}
	if !a.KeepsStatus {
		s.Status = a.Status
	}
}
