package store

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/chatfold/chatfold/server/internal/refusal"
)

// MaxFeedback is how many of a chat's messages may have feedback. A socket gets all of it with each change.
const MaxFeedback = 1000

var errTooMuchFeedback = refusal.New(http.StatusRequestEntityTooLarge, "A chat may have feedback on at most %d messages.", MaxFeedback)

// FeedbackPlace is a place in the order of all feedback, which is by these fields in turn.
type FeedbackPlace struct {
	UpdatedAt           int64 // milliseconds since 1970, as exact as the API tells it
	Workflow            int64
	ThreadTS, MessageID string
}

// Feedback is what a user thinks of one message.
type Feedback struct {
	FeedbackPlace
	Score   int64  // 1 or -1
	Comment string // JSON text: a string or null
}

// FeedbackSize is about how many bytes some feedback takes.
func FeedbackSize(all []Feedback) (size int) {
	for _, f := range all {
		size += 128 + len(f.ThreadTS) + len(f.MessageID) + len(f.Comment)
	}
	return size
}

const (
	selectFeedback    = "SELECT f.updated_at, f.workflow_id, f.thread_ts, f.message_id, f.score, f.comment FROM chatfold_feedback f"
	feedbackOrder     = "f.updated_at, f.workflow_id, f.thread_ts, f.message_id"
	feedbackByMessage = " WHERE workflow_id = $1 AND thread_ts = $2 AND message_id = $3"
)

func intoFeedback(all *[]Feedback) func(scanner) error {
	return func(rows scanner) error {
		var f Feedback
		var comment []byte
		err := rows.Scan(&f.UpdatedAt, &f.Workflow, &f.ThreadTS, &f.MessageID, &f.Score, &comment)
		f.Comment = string(comment)
		*all = append(*all, f)
		return unavailable(err)
	}
}

// Feedback reads all of the workflow's, oldest first.
func (t Tx) Feedback(ctx context.Context) (all []Feedback, err error) {
	err = t.read(ctx, quickTimeout, intoFeedback(&all), selectFeedback+" WHERE f.workflow_id = $1 ORDER BY "+feedbackOrder, t.workflow)
	return all, err
}

// FeedbackFilter chooses feedback. Its zero value chooses all.
type FeedbackFilter struct {
	Since time.Time
	Owner *string
	After *FeedbackPlace
}

// Feedback reads a page of the feedback on all workflows, oldest first.
func (s *Store) Feedback(ctx context.Context, f FeedbackFilter, page Page) (found []Feedback, err error) {
	var q rowQuery
	since := f.Since.UnixMilli()
	if at := f.After; at != nil {
		since = max(since, at.UpdatedAt)
		q.where("(" + feedbackOrder + ") > (" + q.bind(at.UpdatedAt) + ", " + q.bind(at.Workflow) + ", " + q.bind(at.ThreadTS) + ", " + q.bind(at.MessageID) + ")")
	}
	q.where("f.updated_at >= " + q.bind(since))
	query := selectFeedback
	if f.Owner != nil {
		query += " JOIN chatfold_workflows w ON w.id = f.workflow_id"
		q.where("w.owner = " + q.bind(*f.Owner))
	}
	query += q.whereClause() + " ORDER BY " + feedbackOrder + " LIMIT " + q.bind(page.Limit) + " OFFSET " + q.bind(page.Offset)
	err = s.read(ctx, quickTimeout, intoFeedback(&found), query, q.args...)
	return found, err
}

// GiveFeedback replaces a message's feedback as of now, or with a score of 0 deletes it. That is no activity of the chat.
func (s *Store) GiveFeedback(ctx context.Context, f Feedback, action Action) error {
	return s.annotateOnce(ctx, f.Workflow, action, func(ctx context.Context, t Tx) error {
		err := t.exec(ctx, "DELETE FROM chatfold_feedback"+feedbackByMessage, f.ThreadTS, f.MessageID)
		if f.UpdatedAt = time.Now().UnixMilli(); err == nil && f.Score != 0 {
			err = t.putFeedback(ctx, f)
		}
		if err != nil {
			return err
		}
		return t.stampFeedback(ctx)
	})
}

// addFeedback gives a locked workflow the feedback of the one that it is a copy of.
func (s *Store) addFeedback(ctx context.Context, tx *sql.Tx, workflow int64, all []Feedback) error {
	if len(all) == 0 {
		return nil
	}
	t := Tx{store: s, tx: tx, workflow: workflow}
	for _, f := range all {
		if err := t.putFeedback(ctx, f); err != nil {
			return err
		}
	}
	if _, err := s.newHead(ctx, tx, workflow); err != nil {
		return err
	}
	return t.stampFeedback(ctx)
}

// putFeedback leaves what is as new or newer.
func (t Tx) putFeedback(ctx context.Context, f Feedback) error {
	return t.exec(ctx, `INSERT INTO chatfold_feedback AS stored (workflow_id, thread_ts, message_id, score, comment, updated_at)
		VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (workflow_id, thread_ts, message_id)
		DO UPDATE SET score = excluded.score, comment = excluded.comment, updated_at = excluded.updated_at
		WHERE stored.updated_at < excluded.updated_at`, f.ThreadTS, f.MessageID, f.Score, []byte(f.Comment), f.UpdatedAt)
}

// ReplaceComment stores the Comment of some feedback. Readers notice it with the workflow's next head.
func (t Tx) ReplaceComment(ctx context.Context, f Feedback) error {
	if err := t.exec(ctx, "UPDATE chatfold_feedback SET comment = $4"+feedbackByMessage, f.ThreadTS, f.MessageID, []byte(f.Comment)); err != nil {
		return err
	}
	return t.stampFeedback(ctx)
}

// stampFeedback ends each change of a workflow's feedback, and fails if that has passed its limit.
func (t Tx) stampFeedback(ctx context.Context) error {
	count := 0
	if err := t.read(ctx, quickTimeout, into(&count), "SELECT count(*) FROM chatfold_feedback WHERE workflow_id = $1", t.workflow); err != nil {
		return err
	} else if count > MaxFeedback {
		return errTooMuchFeedback
	}
	return t.exec(ctx, "UPDATE chatfold_workflows SET feedback_stamp = $2 WHERE id = $1", rand.Int64()|1)
}
