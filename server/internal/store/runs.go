package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/refusal"
)

// RunState is how a run stands.
type RunState string

// The states of a run. Its writer ends it in one of the last four.
const (
	Running  RunState = "running"
	Lost     RunState = "lost" // its lease ran out
	Finished RunState = "finished"
	Waiting  RunState = "waiting" // for an answer to its interrupts
	Stopped  RunState = "stopped"
	Failed   RunState = "failed"
)

// Open reports whether no one has ended the run. Only an open run has drafts, and may write.
func (s RunState) Open() bool { return s == Running || s == Lost }

// Run is one turn of an agent. The zero Run stands for none.
//
// Every change of a run takes the lock on its workflow's row first, as a write of a checkpoint does. So
// a write that names a run either commits before that run ends, or is refused.
type Run struct {
	ID                string
	State             RunState
	Stopping          bool
	Error, Interrupts string // JSON text
	ThreadTS          string // where it ended, if its writer said so
	Nonce             int64  // random and never 0, and new with every change
	holder            string
}

// NewEnding is a run without an error or interrupts.
func NewEnding(id string, state RunState) Run { return newRun(id, state) }

func newRun(id string, state RunState) Run {
	return Run{ID: id, State: state, Error: "null", Interrupts: "[]"}
}

// HeldBy reports whether a holder began the run.
func (r Run) HeldBy(holder string) bool { return r.holder == holder }

var (
	errRunActive = refusal.Conflict("run_active", "another run of this workflow is under way")
	errRunEnded  = refusal.Conflict("run_ended", "run is not this workflow's open run: it has ended, or another has begun")
	errOutOfDate = refusal.Conflict("out_of_date", "after is not the id of this workflow's latest run")
)

func (r *Run) fields() []any {
	return []any{&r.Nonce, &r.ID, &r.holder, &r.State, &r.Stopping, &r.ThreadTS, &r.Error, &r.Interrupts}
}

const runColumns = "stamp, id, holder, state, stopping, thread_ts, error, interrupts"

// latestRun reads in a transaction, or outside one if tx is nil.
func (s *Store) latestRun(ctx context.Context, tx *sql.Tx, workflow int64) (run Run, err error) {
	err = s.query(ctx, tx, into(run.fields()...), "SELECT "+runColumns+" FROM chatfold_runs WHERE workflow_id = $1", workflow)
	return run, err
}

// LatestRun returns the zero Run if the workflow has had none, or does not exist.
func (s *Store) LatestRun(ctx context.Context, workflow int64) (Run, error) {
	if known, err := s.recentFor(ctx, workflow); known != nil {
		return known.run, nil
	} else if err != nil && !errors.Is(err, ErrNotFound) {
		return Run{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, quickTimeout)
	defer cancel()
	return s.latestRun(ctx, nil, workflow)
}

// The texts may be large, so they are left out of a run that its caller has.
var changedRunsLookup = lookup{
	keys: []string{"w bigint", "known bigint"}, table: "chatfold_runs", where: "workflow_id = r.w",
	columns: "workflow_id, stamp, id, holder, state, stopping, thread_ts, " +
		"CASE WHEN stamp = r.known THEN '' ELSE error END, CASE WHEN stamp = r.known THEN '' ELSE interrupts END",
}

// ChangedRuns visits the latest run of each workflow, unless it has the nonce given for that workflow. A
// run that a delete or a restore has taken away comes as the zero Run. Visit must not use the store.
func (s *Store) ChangedRuns(ctx context.Context, nonces map[int64]int64, visit func(workflow int64, run Run)) error {
	found := make(map[int64]bool, len(nonces))
	err := s.lookUp(ctx, quickTimeout, func(rows scanner) error {
		var workflow int64
		var run Run
		if err := rows.Scan(append([]any{&workflow}, run.fields()...)...); err != nil {
			return unavailable(err)
		}
		found[workflow] = true
		if run.Nonce != nonces[workflow] {
			visit(workflow, run)
		}
		return nil
	}, knownKeys(nonces), changedRunsLookup)
	for workflow, stamp := range nonces {
		if err == nil && stamp != 0 && !found[workflow] {
			visit(workflow, Run{})
		}
	}
	return err
}

const pastRunByID = " FROM chatfold_past_runs WHERE workflow_id = $1 AND id = $2"

func (s *Store) pastRun(ctx context.Context, tx *sql.Tx, workflow int64, id string) (Run, error) {
	run := newRun("", "")
	err := Tx{store: s, tx: tx}.read(ctx, quickTimeout, into(&run.ID, &run.State, &run.ThreadTS), "SELECT id, state, thread_ts"+pastRunByID, workflow, id)
	return run, err
}

// HadRun reports whether a workflow has had a run with an id.
func (s *Store) HadRun(ctx context.Context, workflow int64, id string) (bool, error) {
	run, err := s.LatestRun(ctx, workflow)
	if err == nil && run.ID != id {
		run, err = s.pastRun(ctx, nil, workflow, id)
	}
	return run.ID == id, err
}

// renewed returns the run with a new nonce.
func (r Run) renewed() Run {
	r.Nonce = rand.Int64() | 1
	return r
}

func putRun(workflow int64, run Run) step {
	return newStep(`
		INSERT INTO chatfold_runs (workflow_id, `+runColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		ON CONFLICT (workflow_id) DO UPDATE SET stamp = excluded.stamp, id = excluded.id, holder = excluded.holder, state = excluded.state,
			stopping = excluded.stopping, thread_ts = excluded.thread_ts, error = excluded.error, interrupts = excluded.interrupts`,
		workflow, run.Nonce, run.ID, run.holder, string(run.State), run.Stopping, run.ThreadTS, []byte(run.Error), []byte(run.Interrupts))
}

// setRun makes a run the workflow's latest, with some steps that go with that.
func (b *batch) setRun(run Run, steps ...step) {
	detach(&run.ID, &run.holder, &run.ThreadTS, &run.Error, &run.Interrupts, (*string)(&run.State))
	b.now.run, b.steps, b.size = run.renewed(), append(b.steps, steps...), b.size+len(run.Interrupts)
	b.changes = append(b.changes, feed.Change{Workflow: b.workflow, Kind: feed.Run})
}

// changeRun is for a change that depends on the lease, which no batch knows. It locks a workflow and lets change alter
// its latest run, which is stored and announced if it differs then.
func (s *Store) changeRun(ctx context.Context, workflow int64, change func(context.Context, *sql.Tx, *Run) error) error {
	return s.commit(ctx, 0, func(ctx context.Context, tx *sql.Tx) ([]feed.Change, error) {
		if err := s.lockExpected(ctx, tx, workflow, Expected{}); err != nil {
			return nil, err
		}
		before, err := s.latestRun(ctx, tx, workflow)
		if err != nil {
			return nil, err
		}
		after := before
		if err := change(ctx, tx, &after); err != nil || after == before {
			return nil, err
		}
		return []feed.Change{{Workflow: workflow, Kind: feed.Run}}, s.run(ctx, tx, putRun(workflow, after.renewed()))
	})
}

// NewRun asks for a run to start.
type NewRun struct {
	ID, Holder string
	After      *string // unless nil, what the latest run's id must be; empty for none
	Lease      time.Duration
	// Answers are the interrupts that it answers, if any, as JSON. It keeps them while it is open, so that the request
	// that began it can be done again.
	Answers string
}

// StartRun makes a run the workflow's latest. If the workflow has had its id, it returns that run as it
// stands, and held says whether that is this very holder's.
func (s *Store) StartRun(ctx context.Context, workflow int64, wanted NewRun) (run Run, held bool, err error) {
	err = s.stage(ctx, workflow, func(ctx context.Context, b *batch) (err error) {
		latest := b.now.run
		if run, held = latest, latest.ID == wanted.ID && latest.holder == wanted.Holder; latest.ID == wanted.ID {
			return nil
		}
		var refused error
		if latest.State == Running {
			refused = errRunActive
		} else if wanted.After != nil && *wanted.After != latest.ID {
			refused = errOutOfDate
		}
		// An id is nearly always new, so a first try leaves that to its commit to check.
		steps := []step{newGuard("SELECT true WHERE "+orAbort("NOT EXISTS (SELECT 1"+pastRunByID+")"), workflow, wanted.ID)}
		if refused != nil || b.isRepeat {
			if run, err = s.pastRun(ctx, nil, workflow, wanted.ID); err != nil || run.ID != "" {
				return err
			} else if refused != nil {
				return refused
			}
		}
		if latest.ID != "" {
			steps = append(steps, addPastRun(workflow, latest))
		}
		if latest.State.Open() {
			steps = append(steps, dropLease(workflow)...)
		}
		run, held = newRun(wanted.ID, Running), true
		run.holder, run.Interrupts = wanted.Holder, cmp.Or(wanted.Answers, run.Interrupts)
		b.setRun(run, append(steps, s.grantLease(workflow, run, wanted.Lease))...)
		return nil
	})
	return run, held, err
}

func addPastRun(workflow int64, run Run) step {
	return newStep("INSERT INTO chatfold_past_runs (workflow_id, id, state, thread_ts) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
		workflow, run.ID, string(run.State), run.ThreadTS)
}

// StopRun asks a running run to stop: the one with this id, or any if the id is empty.
func (s *Store) StopRun(ctx context.Context, workflow int64, id string) error {
	return s.stage(ctx, workflow, func(_ context.Context, b *batch) error {
		if latest := b.now.run; latest.State == Running && !latest.Stopping && (id == "" || id == latest.ID) {
			latest.Stopping = true
			b.setRun(latest, newStep("UPDATE chatfold_leases SET stopping = true WHERE workflow_id = $1", workflow))
		}
		return nil
	})
}

// EndRun gives an open run the state, error, interrupts and checkpoint of ending, and drops its drafts.
// It returns a run that has ended already as it stands.
func (s *Store) EndRun(ctx context.Context, workflow int64, ending Run) (run Run, err error) {
	err = s.stage(ctx, workflow, func(ctx context.Context, b *batch) (err error) {
		if run = b.now.run; run.ID != ending.ID {
			run, err = s.pastRun(ctx, nil, workflow, ending.ID)
			if err == nil && (run.ID == "" || run.State == Lost) {
				return errRunEnded
			}
			return err
		}
		if run.State.Open() {
			ending.holder = run.holder
			run = ending
			b.setRun(run, dropLease(workflow)...)
		}
		return nil
	})
	return run, err
}

// LatestRun reads the workflow's latest run. Its ID is empty if there is none.
func (t Tx) LatestRun(ctx context.Context) (Run, error) {
	return t.store.latestRun(ctx, t.tx, t.workflow)
}

// ReplaceRun stores the latest run.
func (t Tx) ReplaceRun(ctx context.Context, run Run) error {
	return t.store.run(ctx, t.tx, putRun(t.workflow, run.renewed()))
}

// abortRun ends an open run as failed and erases its drafts, because its process holds text that is
// gone from the workflow. The transaction must hold the workflow's lock, and announce feed.Run.
func (s *Store) abortRun(ctx context.Context, tx *sql.Tx, workflow int64) error {
	run, err := s.latestRun(ctx, tx, workflow)
	if err != nil || !run.State.Open() {
		return err
	}
	run.State, run.Stopping, run.Interrupts = Failed, false, "[]"
	return s.run(ctx, tx, append(dropLease(workflow), putRun(workflow, run.renewed()))...)
}
