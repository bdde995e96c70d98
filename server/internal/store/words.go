package store

import (
	"context"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"math/bits"
	"strings"

	sqlitedriver "modernc.org/sqlite"

	"github.com/chatfold/chatfold/server/internal/search"
)

// wordsEngine is how the two databases differ in searching.
type wordsEngine interface {
	// withAnyToken is the tables and the condition of the rows that have one of some tokens.
	withAnyToken(q *statement, tokens []string) string
	// hasBits is search.HasBits for a row.
	hasBits(q *statement, probes []byte) string
}

func (p *postgres) withAnyToken(q *statement, tokens []string) string {
	return "chatfold_words WHERE chatfold_tokens(prefix, tokens) @@ " + q.bind(strings.Join(tokens, " | ")) + "::text::tsquery"
}

func (p *postgres) hasBits(q *statement, probes []byte) string {
	var conditions []string
	for ; len(probes) > 0; probes = probes[4:] {
		conditions = append(conditions, "get_bit(bits, "+q.bind(int64(binary.BigEndian.Uint32(probes)))+" % (8 * length(bits))) = 1")
	}
	return strings.Join(conditions, " AND ")
}

func (s *sqlite) withAnyToken(q *statement, tokens []string) string {
	return "chatfold_tokens t CROSS JOIN chatfold_words d ON d.id = t.rowid WHERE chatfold_tokens MATCH " + q.bind(strings.Join(tokens, " OR "))
}

func (s *sqlite) hasBits(q *statement, probes []byte) string {
	return "chatfold_has_bits(bits, " + q.bind(probes) + ")"
}

// SQLite has no function for a blob's bits. Only queries call this one, so other programs can still use the file.
func init() {
	sqlitedriver.MustRegisterFunction("chatfold_has_bits", &sqlitedriver.FunctionImpl{
		NArgs: 2, Deterministic: true, VolatileArgs: true,
		Scalar: func(_ *sqlitedriver.FunctionContext, args []driver.Value) (driver.Value, error) {
			filter, _ := args[0].([]byte)
			probes, _ := args[1].([]byte)
			return search.HasBits(filter, probes), nil
		},
	})
}

// mayHave is the condition that a row may have a term.
func mayHave(engine wordsEngine, q *statement, term search.Term) string {
	return "(letter_groups & " + q.bind(term.Group) + ") <> 0 AND " + engine.hasBits(q, term.Probes)
}

// Unindexed is a workflow whose index is behind.
type Unindexed struct {
	Workflow
	Title    string
	Records  int    // about how many checkpoints, blobs and pending writes it has
	Progress string // as SaveWords was given it; empty if the workflow has no rows
	revision int64  // up to which it is indexed
}

const isUnindexed = "owner IS NOT NULL AND indexed_revision <> revision"

// AllUnindexed returns the ids of all such workflows.
func (s *Store) AllUnindexed(ctx context.Context) (ids []int64, err error) {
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

// UnindexedAmong reads those among some workflows. The coalesce keeps it from being read through a partial index.
func (s *Store) UnindexedAmong(ctx context.Context, ids []int64) (found []Unindexed, err error) {
	err = s.read(ctx, quickTimeout, func(rows scanner) error {
		var x Unindexed
		err := rows.Scan(append(x.places(), &x.Title, &x.Records, &x.revision, &x.Progress)...)
		found = append(found, x)
		return unavailable(err)
	}, "SELECT "+workflowColumns+`, coalesce(title, ''), revision + last_blob_id + last_pending, indexed_revision,
			coalesce((SELECT progress FROM chatfold_words WHERE workflow_id = w.id ORDER BY first_message DESC, letter_groups DESC LIMIT 1), '')
		FROM chatfold_workflows w WHERE id `+s.engine.isAmong("$1")+" AND coalesce("+isUnindexed+", false)", keys(ids))
	return found, err
}

// OwnsAtLeast reports whether an owner has so many workflows.
func (s *Store) OwnsAtLeast(ctx context.Context, owner string, count int) (owns bool, err error) {
	err = s.read(ctx, quickTimeout, into(&owns),
		"SELECT true FROM chatfold_workflows WHERE owner = $1 ORDER BY pinned DESC, updated_at + 0 DESC LIMIT 1 OFFSET $2", owner, count-1)
	return owns, err
}

// SectionStart returns the first message of the section that has a message.
func (s *Store) SectionStart(ctx context.Context, id int64, message int) (first int, err error) {
	err = s.read(ctx, quickTimeout, into(&first),
		"SELECT first_message FROM chatfold_words WHERE workflow_id = $1 AND first_message <= $2 ORDER BY first_message DESC LIMIT 1", id, message)
	return first, err
}

// WordRow is a row of the section that starts with a message, and ends where the next starts.
type WordRow struct {
	FirstMessage int
	search.Row
}

// ErrIndexedMeanwhile means that rows were built on an index, or on text, that no longer stands.
var ErrIndexedMeanwhile = errors.New("the workflow's index has changed")

// SaveWords replaces a workflow's sections from that of the first row on, unless its index has left the state that
// was read. So it cannot bring back what a redaction or a delete has removed meanwhile. It does not wait for the disk:
// what a crash loses is made again.
func (s *Store) SaveWords(ctx context.Context, read Unindexed, rows []WordRow, progress string) error {
	const columns, costOverWriting = 7, 50
	var values []any
	size := 0
	for _, row := range rows {
		values, size = append(values, read.ID, int64(row.FirstMessage), row.Groups, row.Prefix, row.Tokens, row.Bits, ""), size+len(row.Bits)
	}
	values[len(values)-1] = progress
	steps := append([]step{
		newGuard("UPDATE chatfold_workflows SET indexed_revision = $2 WHERE id = $1 AND "+orAbort("epoch = $3 AND indexed_revision = $4")+" RETURNING true",
			read.ID, read.Head.Revision, read.Head.Epoch, read.revision),
		dropWords(read.ID, rows[0].FirstMessage),
	}, insertSteps("INSERT INTO chatfold_words (workflow_id, first_message, letter_groups, prefix, tokens, bits, progress)", "", columns, values)...)
	ctx, cancel := context.WithTimeout(ctx, timeToWrite(costOverWriting*size))
	defer cancel()
	err := s.pipelined(ctx, unsynced, func(p pipeline) error { return p.commit(ctx, steps...) })
	if errors.Is(err, errStale) {
		return ErrIndexedMeanwhile
	}
	return err
}

// dropWords takes a workflow's sections out of the index, from a message on.
func dropWords(id int64, from int) step {
	return newStep("DELETE FROM chatfold_words WHERE workflow_id = $1 AND first_message >= $2", id, int64(from))
}

// WithTerm returns the workflows of up to limit rows that may have a term. They may repeat, and be another owner's.
func (s *Store) WithTerm(ctx context.Context, term search.Term, limit int) ([]int64, error) {
	q := &statement{}
	query := "SELECT workflow_id FROM " + s.engine.withAnyToken(q, term.Tokens) + " AND " + mayHave(s.engine, q, term) + " LIMIT " + q.bind(limit)
	return s.readIDs(ctx, query, q.args...)
}

// Section is where one starts, and whether it may have a term.
type Section struct {
	FirstMessage int
	MayHave      bool
}

// Sections returns a workflow's in their order, or none unless it is indexed at its head.
func (s *Store) Sections(ctx context.Context, w Workflow, term search.Term) (found []Section, err error) {
	q := &statement{args: []any{w.ID, w.Head.Revision}}
	query := "SELECT first_message, max(CASE WHEN " + mayHave(s.engine, q, term) + ` THEN 1 ELSE 0 END) = 1 FROM chatfold_words
		WHERE workflow_id = $1 AND (SELECT indexed_revision FROM chatfold_workflows WHERE id = $1) = $2 GROUP BY first_message ORDER BY first_message`
	err = s.read(ctx, quickTimeout, func(rows scanner) error {
		var section Section
		err := rows.Scan(&section.FirstMessage, &section.MayHave)
		found = append(found, section)
		return unavailable(err)
	}, query, q.args...)
	return found, err
}

// filterByWords asks each chat by itself, so a list stops looking once its page is full. An EXISTS could be turned into
// a join with every owner's words.
func (q *rowQuery) filterByWords(engine wordsEngine, terms []search.Term) {
	if len(terms) == 0 {
		return
	}
	for i := range 1 << bits.Len(uint(len(terms)-1)) { // padded like the ids
		q.where("(SELECT true FROM chatfold_words WHERE workflow_id = w.id AND " + mayHave(engine, &q.statement, terms[i%len(terms)]) + " LIMIT 1)")
	}
}
