package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// An open run has a lease: a row that says until when its writer counts as alive, and at which version
// its drafts are. It also repeats what a writer must be told, so that tokens touch no durable table. A
// crash of PostgreSQL takes the leases with it, and whoever finds one missing grants it again.

// grantLease gives a running run a full lease, and keeps the drafts that it has.
func (s *Store) grantLease(workflow int64, run Run, lease time.Duration) step {
	return newStep(`
		INSERT INTO chatfold_leases (workflow_id, expires_at, room, stopping, lost, run) VALUES ($1, `+s.engine.now()+` + $2, $3, $4, false, $5)
		ON CONFLICT (workflow_id) DO UPDATE SET expires_at = excluded.expires_at, lost = false`,
		workflow, lease.Microseconds(), int64(leastAllowance), run.Stopping, run.ID)
}

// dropLease drops the drafts too.
func dropLease(workflow int64) []step {
	return []step{newStep("DELETE FROM chatfold_leases WHERE workflow_id = $1", workflow), dropDrafts(workflow)}
}

// dropDrafts must follow the delete of the lease, which waits for drafts that are being added.
func dropDrafts(workflow int64) step {
	return newStep("DELETE FROM chatfold_drafts WHERE workflow_id = $1", workflow)
}

// ReviveRun gives a run a lease again, if it is still the workflow's open one.
func (s *Store) ReviveRun(ctx context.Context, workflow int64, id string, lease time.Duration) error {
	return s.changeRun(ctx, workflow, func(ctx context.Context, tx *sql.Tx, latest *Run) error {
		if latest.ID != id || !latest.State.Open() || latest.ThreadTS != "" { // which its writer gave as it ended it
			return nil
		}
		latest.State, latest.Error = Running, "null"
		return s.run(ctx, tx, s.grantLease(workflow, *latest, lease))
	})
}

// OpenRun is how an open run stands.
type OpenRun struct {
	ID       string
	Stopping bool
	Leased   bool // false if it is lost, or its lease is missing
	Version  int64
}

var openRunsLookup = lookup{
	keys: []string{"w bigint"}, table: "chatfold_runs AS latest", where: "workflow_id = r.w AND state IN ('running', 'lost')",
	columns: "workflow_id, latest.id, state, stopping, (SELECT version FROM chatfold_leases WHERE workflow_id = r.w)",
}

// OpenRuns returns the open runs of those workflows that have one. It waits for no lock.
func (s *Store) OpenRuns(ctx context.Context, workflows []int64) (map[int64]OpenRun, error) {
	open := map[int64]OpenRun{}
	return open, s.lookUp(ctx, quickTimeout, func(rows scanner) error {
		var workflow int64
		var run OpenRun
		var state RunState
		var version sql.NullInt64
		err := rows.Scan(&workflow, &run.ID, &state, &run.Stopping, &version)
		run.Leased, run.Version = state == Running && version.Valid, version.Int64
		open[workflow] = run
		return unavailable(err)
	}, workflowKeys(workflows), openRunsLookup)
}

// Unleased returns some of the workflows whose running run has no lease, or one that has run out. Every
// node asks all the time, so this is not counted among its queries.
func (s *Store) Unleased(ctx context.Context) (workflows []int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, quickTimeout)
	defer cancel()
	rows, err := s.reader.run(ctx, nil, `
		SELECT workflow_id FROM chatfold_runs AS latest WHERE state = 'running'
		AND coalesce((SELECT expires_at FROM chatfold_leases WHERE workflow_id = latest.workflow_id), 0) < `+s.engine.now()+` LIMIT 10000`, nil)
	if err != nil {
		return nil, unavailable(err)
	}
	defer rows.Close()
	for err == nil && rows.Next() {
		var workflow int64
		err = rows.Scan(&workflow)
		workflows = append(workflows, workflow)
	}
	return workflows, unavailable(errors.Join(err, rows.Err()))
}

// ExpireRun marks a workflow's run as lost if its lease has run out, with an error as JSON, and reports whether it
// did. A run whose lease is missing gets a new one, as nothing says that its writer is gone.
func (s *Store) ExpireRun(ctx context.Context, workflow int64, lease time.Duration, lostError string) (lost bool, err error) {
	err = s.changeRun(ctx, workflow, func(ctx context.Context, tx *sql.Tx, latest *Run) error {
		if latest.State != Running {
			return nil
		}
		var leased bool
		err := s.query(ctx, tx, into(&leased, &lost),
			"UPDATE chatfold_leases SET lost = expires_at < "+s.engine.now()+" WHERE workflow_id = $1 RETURNING true, lost", workflow)
		if err == nil && !leased {
			return s.run(ctx, tx, s.grantLease(workflow, *latest, lease))
		}
		if lost {
			latest.State, latest.Error = Lost, lostError
		}
		return err
	})
	return lost && err == nil, err
}
