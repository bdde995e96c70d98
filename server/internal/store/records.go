package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/feed"
)

// Records is all that a workflow stores besides its description, its writes, and what is made from those. An export
// carries it, so whatever else comes to be stored for a workflow belongs here.
type Records struct {
	PastRuns  []Run
	LatestRun Run
	Drafts    string // of a latest run that is open, as a JSON list of changes; otherwise empty
	Feedback  []Feedback
	Usage     []Usage
}

// Records reads a workflow's records.
func (s *Store) Records(ctx context.Context, workflow int64) (r Records, err error) {
	if r.Feedback, err = s.Unlocked(workflow).Feedback(ctx); err != nil {
		return r, err
	}
	if r.Usage, err = s.usageOf(ctx, workflow); err != nil {
		return r, err
	}
	if r.LatestRun, err = s.LatestRun(ctx, workflow); err != nil || r.LatestRun.ID == "" {
		return r, err
	}
	if r.LatestRun.State.Open() {
		set, err := s.Drafts(ctx, workflow, r.LatestRun.ID)
		if err != nil {
			return r, err
		}
		r.Drafts = set.Compacted()
	}
	err = s.read(ctx, bulkTimeout, func(rows scanner) error {
		run := newRun("", "")
		err := rows.Scan(&run.ID, &run.State, &run.ThreadTS)
		if run.ID != r.LatestRun.ID { // which may have been replaced just now
			r.PastRuns = append(r.PastRuns, run)
		}
		return unavailable(err)
	}, "SELECT id, state, thread_ts FROM chatfold_past_runs WHERE workflow_id = $1 ORDER BY id", workflow)
	return r, err
}

// AddRecords gives a workflow some records of the one that it is a copy of, all or nothing. No run among them may be
// running. It sets nothing back: a copy that has gone on keeps its own latest run, and only learns of the others.
func (s *Store) AddRecords(ctx context.Context, workflow int64, r Records) error {
	const perRun = 1 << 10
	size := perRun*(len(r.PastRuns)+len(r.Usage)) + len(r.LatestRun.Interrupts) + len(r.Drafts)
	changes := []feed.Change{{Workflow: workflow, Kind: feed.Run}}
	if len(r.Feedback) > 0 {
		changes, size = append(changes, feed.Change{Workflow: workflow, Kind: feed.Described}), size+FeedbackSize(r.Feedback)
	}
	add := func(ctx context.Context, tx *sql.Tx) error {
		if err := s.lockExpected(ctx, tx, workflow, Expected{}); err != nil {
			return err
		}
		if err := s.addFeedback(ctx, tx, workflow, r.Feedback); err != nil {
			return err
		}
		if err := s.run(ctx, tx, insertUsage(workflow, r.Usage)...); err != nil {
			return err
		}
		own, err := s.latestRun(ctx, tx, workflow)
		if err != nil {
			return err
		}
		for _, run := range r.PastRuns {
			if run.ID == own.ID && own.State != Running {
				own, err = Run{}, s.dropLatestRun(ctx, tx, workflow) // the copy is from an earlier export
			}
			if err == nil && run.ID != own.ID {
				err = s.run(ctx, tx, addPastRun(workflow, run))
			}
			if err != nil {
				return err
			}
		}
		if r.LatestRun.ID == "" {
			return nil
		}
		return s.addLatestRun(ctx, tx, workflow, own, r)
	}
	return s.commit(ctx, size, func(ctx context.Context, tx *sql.Tx) ([]feed.Change, error) { return changes, add(ctx, tx) })
}

func (s *Store) dropLatestRun(ctx context.Context, tx *sql.Tx, workflow int64) error {
	if err := s.exec(ctx, tx, "DELETE FROM chatfold_runs WHERE workflow_id = $1", workflow); err != nil {
		return err
	}
	return s.run(ctx, tx, dropLease(workflow)...)
}

// addLatestRun takes the latest run that the workflow has of its own.
func (s *Store) addLatestRun(ctx context.Context, tx *sql.Tx, workflow int64, own Run, r Records) error {
	run := r.LatestRun
	past, err := s.pastRun(ctx, tx, workflow, run.ID)
	switch {
	case err != nil || past.ID != "":
		return err
	case own.ID != "" && own.ID != run.ID:
		return s.run(ctx, tx, addPastRun(workflow, run))
	case own.ID == run.ID && (own.State != Lost || run.State == Lost):
		return nil
	}
	if err := s.run(ctx, tx, dropLease(workflow)...); err != nil {
		return err
	}
	if err := s.run(ctx, tx, putRun(workflow, run.renewed())); err != nil || run.State != Lost || rawjson.Inside(r.Drafts) == "" {
		return err
	}
	// Drafts go with a lease, which has run out.
	err = s.exec(ctx, tx, `INSERT INTO chatfold_leases (workflow_id, expires_at, version, room, stopping, lost, run)
		VALUES ($1, $2, 1, $3, false, true, $4)`, workflow, time.Now().UnixMicro(), allowanceAfter(r.Drafts), run.ID)
	if err != nil {
		return err
	}
	return s.exec(ctx, tx, "INSERT INTO chatfold_drafts (workflow_id, version, from_version, run, changes) VALUES ($1, 1, 0, $2, $3)",
		workflow, run.ID, []byte(r.Drafts))
}
