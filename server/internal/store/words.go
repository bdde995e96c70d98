package store

import (
	"context"
	"errors"
	"math/bits"
	"strings"

	"github.com/chatfold/chatfold/server/internal/search"
)

// wordsEngine is how the two databases differ in searching.
type wordsEngine interface {
	// withTokens selects the workflows of up to $2 rows that have all of the tokens in $1, which " & " joins.
	withTokens() string
	// wordsHold is the condition that a row's words hold the bytes of a placeholder.
	wordsHold(placeholder string) string
}

func (p *postgres) withTokens() string {
	return "SELECT workflow_id FROM chatfold_words WHERE chatfold_tokens(prefix, tokens) @@ $1::text::tsquery LIMIT $2"
}

func (p *postgres) wordsHold(placeholder string) string {
	return "position(" + placeholder + "::bytea IN words) > 0"
}

func (s *sqlite) withTokens() string {
	return `SELECT workflow_id FROM chatfold_tokens t CROSS JOIN chatfold_words d ON d.id = t.rowid
		WHERE chatfold_tokens MATCH replace($1, '&', 'AND') LIMIT $2`
}

func (s *sqlite) wordsHold(placeholder string) string { return "instr(words, " + placeholder + ") > 0" }

// TitleWords stands in place of a message's index, in the row that has the words of the title.
const TitleWords = -1

// WordRow has the words that are new in a chat's messages, from one on and up to the next row's.
type WordRow struct {
	FirstMessage int
	search.Row
}

// Indexed is how far a workflow is indexed.
type Indexed struct {
	Workflow
	Title     string
	IsCurrent bool   // also if it has no owner, and so needs no index
	Progress  string // as SaveWords was given it; empty if the workflow has no rows
}

const (
	isUnindexed = "owner IS NOT NULL AND indexed_revision <> revision"
	ownProgress = "coalesce((SELECT progress FROM chatfold_indexed WHERE workflow_id = $1), '')"
)

// Indexed reads how far a workflow is indexed.
func (s *Store) Indexed(ctx context.Context, id int64) (x Indexed, err error) {
	err = s.read(ctx, quickTimeout, into(append(x.places(), &x.Title, &x.IsCurrent, &x.Progress)...), "SELECT "+workflowColumns+
		", coalesce(title, ''), NOT ("+isUnindexed+"), "+ownProgress+" FROM chatfold_workflows w WHERE id = $1", id)
	if err == nil && x.ID == 0 {
		err = ErrNotFound
	}
	return x, err
}

// Unindexed returns all workflows whose index is behind.
func (s *Store) Unindexed(ctx context.Context) (ids []int64, err error) {
	err = s.read(ctx, bulkTimeout, func(rows scanner) error {
		ids = append(ids, 0)
		return unavailable(rows.Scan(&ids[len(ids)-1]))
	}, "SELECT id FROM chatfold_workflows WHERE "+isUnindexed)
	return ids, err
}

// UnindexedOf returns those of an owner, newest first. The sum keeps it from being read through an index of activity.
func (s *Store) UnindexedOf(ctx context.Context, owner string) ([]int64, error) {
	return s.readIDs(ctx, "SELECT id FROM chatfold_workflows WHERE owner || '' = $1 AND "+isUnindexed+" ORDER BY updated_at + 1 DESC", owner)
}

// UnindexedAmong returns those among some workflows.
func (s *Store) UnindexedAmong(ctx context.Context, ids []int64) ([]int64, error) {
	query := s.ofWorkflows("id", ids)
	return s.readIDs(ctx, query.text+" AND "+isUnindexed, query.args...)
}

// WordsUpTo returns the words of the last rows that start no later than a message, last first.
func (s *Store) WordsUpTo(ctx context.Context, id int64, message, limit int) (found []WordRow, err error) {
	err = s.read(ctx, quickTimeout, func(rows scanner) error {
		var row WordRow
		err := rows.Scan(&row.FirstMessage, &row.Words)
		found = append(found, row)
		return unavailable(err)
	}, "SELECT first_message, words FROM chatfold_words WHERE workflow_id = $1 AND first_message BETWEEN 0 AND $2 ORDER BY first_message DESC LIMIT $3",
		id, message, limit)
	return found, err
}

// WordsChange is a step in indexing a workflow.
type WordsChange struct {
	From      int  // the rows that start at this message or later go
	NewTitle  bool // and so does the title's
	Rows      []WordRow
	Progress  string
	Completes bool // the index is then that of the head that was read
}

// ErrIndexedMeanwhile means that a change was built on an index, or on text, that no longer stands.
var ErrIndexedMeanwhile = errors.New("the workflow's index has changed")

// SaveWords changes a workflow's index, unless that has left the state that was read. So it cannot bring back what a
// redaction or a delete has removed meanwhile. It does not wait for the disk: what a crash loses is made again.
func (s *Store) SaveWords(ctx context.Context, read Indexed, change WordsChange) error {
	revision, size := int64(-1), 0
	if change.Completes {
		revision = read.Head.Revision
	}
	steps := []step{
		newStep("DELETE FROM chatfold_words WHERE workflow_id = $1 AND (first_message >= $2 OR first_message = -1 AND $3)", read.ID, int64(change.From), change.NewTitle),
		newStep("INSERT INTO chatfold_indexed VALUES ($1, $2) ON CONFLICT (workflow_id) DO UPDATE SET progress = excluded.progress", read.ID, change.Progress),
	}
	var values []any
	for _, row := range change.Rows {
		values, size = append(values, read.ID, int64(row.FirstMessage), row.Prefix, row.Tokens, row.Words), size+len(row.Words)
	}
	steps = append(steps, insertSteps("INSERT INTO chatfold_words (workflow_id, first_message, prefix, tokens, words)", "", 5, values)...)
	const costOverWriting = 50
	ctx, cancel := context.WithTimeout(ctx, timeToWrite(costOverWriting*size))
	defer cancel()
	err := s.pipelined(ctx, unsynced, func(p pipeline) error {
		err := p.send(ctx,
			newGuard("UPDATE chatfold_workflows SET indexed_revision = $2 WHERE id = $1 AND epoch = $3 RETURNING true", read.ID, revision, read.Head.Epoch),
			newGuard("SELECT true WHERE "+ownProgress+" = $2", read.ID, read.Progress))
		if err != nil {
			return err
		}
		return p.commit(ctx, steps...)
	})
	if errors.Is(err, errStale) {
		return ErrIndexedMeanwhile
	}
	return err
}

// dropWords empties a workflow's index.
func dropWords(id int64) []step {
	return []step{newStep("DELETE FROM chatfold_words WHERE workflow_id = $1", id), newStep("DELETE FROM chatfold_indexed WHERE workflow_id = $1", id)}
}

// WithTokens returns the workflows of up to limit rows that may have a term, which must have tokens. They may repeat,
// and be another owner's.
func (s *Store) WithTokens(ctx context.Context, term search.Term, limit int) ([]int64, error) {
	return s.readIDs(ctx, s.engine.withTokens(), strings.Join(term.Tokens, " & "), limit)
}

// FirstWith returns a message before which none has a term, or -1 if none at all has it.
func (s *Store) FirstWith(ctx context.Context, id int64, term search.Term) (int, error) {
	message := -1
	err := s.read(ctx, quickTimeout, into(&message), "SELECT first_message FROM chatfold_words WHERE workflow_id = $1 AND first_message >= 0 AND "+
		s.engine.wordsHold("$2")+" ORDER BY first_message LIMIT 1", id, term.Part)
	return message, err
}

// filterByWords asks each chat by itself, so a list stops looking once its page is full. An EXISTS could be turned into
// a join with every owner's words.
func (q *rowQuery) filterByWords(engine wordsEngine, f Filter) {
	if f.Indexed {
		q.where("w.indexed_revision = w.revision")
	}
	if len(f.Terms) == 0 {
		return
	}
	for i := range 1 << bits.Len(uint(len(f.Terms)-1)) { // padded like the ids
		q.where("(SELECT true FROM chatfold_words WHERE workflow_id = w.id AND " + engine.wordsHold(q.bind(f.Terms[i%len(f.Terms)].Part)) + " LIMIT 1)")
	}
}
