package store

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chatfold/chatfold/server/internal/drafts"
	"github.com/chatfold/chatfold/server/internal/feed"
)

// A run's drafts are a log of lists of changes, so that a token costs what it adds, both to store and to
// pass on. The log is compacted into one list whenever it has about doubled, which bounds its size.
const (
	leastAllowance = 64 << 10
	// Runs that began together outgrow their allowance together. A few are compacted in each commit, and
	// the others only when they are overdue by so many bytes.
	compactionsPerCommit, overdue = 2, 256 << 10
)

// DraftChanges takes a run's drafts from one version to another. From 0, it replaces them.
type DraftChanges struct {
	Workflow int64
	Run      string
	From, To int64
	Changes  string // a JSON list that has passed drafts.Check; empty if From is To
}

func (c DraftChanges) change() feed.Change {
	return feed.OfDrafts(c.Workflow, feed.Delta{Run: c.Run, From: c.From, To: c.To, Changes: c.Changes})
}

// Receipt is what a writer is told of its run.
type Receipt struct {
	Leased   bool // if false, nothing was done: the run has ended, is lost, or is being changed
	Version  int64
	Stopping bool
}

// heldLease is a lease that a transaction has locked.
type heldLease struct {
	run                string
	version, allowance int64 // the column room: the bytes of changes that may be added before they are compacted
	stopping           bool
	renewed            bool
	taken              *DraftChanges // at most one in a commit, which is the limit on a run's rate
	replaces           bool          // whether there are rows that taken replaces
}

// AppendDrafts renews the leases of many runs and stores their changes, mostly in one round trip. It does not wait
// for the disk. Nor does it wait for any lock, so one workflow cannot hold up the others.
func (s *Store) AppendDrafts(ctx context.Context, all []DraftChanges, lease time.Duration) ([]Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*quickTimeout)
	defer cancel()
	receipts := make([]Receipt, len(all))
	if s.engine.writesInWith() {
		if err := s.extendDrafts(ctx, all, lease, receipts); err != nil {
			return nil, err
		}
	}
	// A transaction on several shards would be a two-phase commit, so there each workflow has its own.
	positions := map[int64][]int{}
	for i, changes := range all {
		var transaction int64
		if s.engine.isSharded() {
			transaction = changes.Workflow
		}
		if !receipts[i].Leased {
			positions[transaction] = append(positions[transaction], i)
		}
	}
	var workflows errgroup.Group
	workflows.SetLimit(max(1, s.writer.Stats().MaxOpenConnections/2))
	for _, own := range positions {
		workflows.Go(func() error {
			some := make([]DraftChanges, len(own))
			for n, i := range own {
				some[n] = all[i]
			}
			got, err := s.appendDrafts(ctx, some, lease)
			for n, receipt := range got {
				receipts[own[n]] = receipt
			}
			return err
		})
	}
	return receipts, workflows.Wait()
}

// appendDrafts reads the leases first, and so can take any changes.
func (s *Store) appendDrafts(ctx context.Context, all []DraftChanges, lease time.Duration) ([]Receipt, error) {
	receipts := make([]Receipt, len(all))
	var held map[int64]*heldLease
	err := s.pipelined(ctx, unsynced, func(tx pipeline) (err error) {
		held, err = s.lockLeases(ctx, tx, all)
		if err != nil {
			return err
		}
		for i, changes := range all {
			if l := held[changes.Workflow]; l != nil && l.run == changes.Run {
				l.take(changes)
				receipts[i] = Receipt{Leased: true, Version: l.version, Stopping: l.stopping}
			}
		}
		if err := s.compactDrafts(ctx, tx, held); err != nil {
			return err
		}
		return tx.commit(ctx, s.putDrafts(held, lease)...)
	})
	if err != nil {
		return nil, err
	}
	var taken []feed.Change
	for _, l := range held {
		if l.taken != nil {
			taken = append(taken, l.taken.change())
		}
	}
	s.feed.Announce(taken...)
	return receipts, nil
}

func (s *Store) lockLeases(ctx context.Context, tx pipeline, all []DraftChanges) (map[int64]*heldLease, error) {
	workflows := make([]int64, len(all))
	for i, changes := range all {
		workflows[i] = changes.Workflow
	}
	held := make(map[int64]*heldLease, len(all))
	return held, s.lookUpIn(ctx, tx, func(rows scanner) error {
		var workflow int64
		l := new(heldLease)
		err := rows.Scan(&workflow, &l.run, &l.version, &l.allowance, &l.stopping)
		held[workflow] = l
		return unavailable(err)
	}, workflowKeys(workflows), lookup{
		keys: []string{"w bigint"}, columns: "workflow_id, run, version, room, stopping",
		table: "chatfold_leases", where: "workflow_id = r.w AND NOT lost" + s.engine.skipLocked(),
	})
}

func (l *heldLease) take(changes DraftChanges) {
	l.renewed = true
	if l.taken != nil || changes.To <= l.version || changes.From != l.version && changes.From != 0 {
		return
	}
	l.replaces = changes.From == 0 && l.version > 0
	l.taken, l.version = &changes, changes.To
	l.allowance -= int64(len(changes.Changes))
	if changes.From == 0 {
		l.allowance = allowanceAfter(changes.Changes)
	}
}

func allowanceAfter(whole string) int64 {
	return int64(leastAllowance + min(len(whole), drafts.MaxText))
}

// compactDrafts turns the changes of runs that have used up their allowance into ones that replace their whole log.
func (s *Store) compactDrafts(ctx context.Context, tx pipeline, held map[int64]*heldLease) error {
	compacted := 0
	for workflow, l := range held {
		if l.taken == nil || l.allowance >= 0 || compacted >= compactionsPerCommit && l.allowance > -overdue {
			continue
		}
		set, err := joinDrafts(workflow, l.run, func(row func(scanner) error, keys string) error {
			return s.lookUpIn(ctx, tx, row, keys, draftsLookup)
		})
		if err != nil {
			return err
		}
		set.Apply(l.taken.Changes)
		l.taken.From, l.taken.Changes = 0, set.Compacted()
		l.allowance, l.replaces = allowanceAfter(l.taken.Changes), true
		compacted++
	}
	return nil
}

const insertDrafts = "INSERT INTO chatfold_drafts (workflow_id, run, from_version, version, changes)"

// putDrafts names a single workflow in its statements, so that Citus can send them straight to its shard.
func (s *Store) putDrafts(held map[int64]*heldLease, lease time.Duration) (steps []step) {
	type renewal struct {
		Workflow  int64 `json:"w"`
		Version   int64 `json:"v"`
		Allowance int64 `json:"room"`
	}
	type addition struct {
		Workflow int64  `json:"w"`
		Run      string `json:"run"`
		From     int64  `json:"f"`
		Version  int64  `json:"v"`
		Start    int    `json:"start"` // in texts, from 1
		Size     int    `json:"size"`
	}
	var renewals []renewal
	var additions []addition
	var replaced []int64
	var texts []byte
	for workflow, l := range held {
		if l.renewed {
			renewals = append(renewals, renewal{workflow, l.version, l.allowance})
		}
		if l.taken != nil {
			additions = append(additions, addition{workflow, l.run, l.taken.From, l.version, len(texts) + 1, len(l.taken.Changes)})
			texts = append(texts, l.taken.Changes...)
		}
		if l.replaces {
			replaced = append(replaced, workflow)
		}
	}
	if len(replaced) == 1 {
		steps = append(steps, dropDrafts(replaced[0]))
	} else if len(replaced) > 0 {
		steps = append(steps, newStep("DELETE FROM chatfold_drafts WHERE workflow_id "+s.engine.isAmong("$1"), keys(replaced)))
	}
	if len(additions) == 1 {
		only := additions[0]
		steps = append(steps, newStep(insertDrafts+" VALUES ($1, $2, $3, $4, $5)", only.Workflow, only.Run, only.From, only.Version, texts))
	} else if len(additions) > 0 {
		steps = append(steps, newStep(insertDrafts+`
			SELECT w, run, f, v, substr($2, start, size)
			FROM `+s.engine.records("w bigint", "run text", "f bigint", "v bigint", "start int", "size int"),
			keys(additions), texts))
	}
	if len(renewals) == 0 {
		return steps
	} else if only := renewals[0]; len(renewals) == 1 {
		return append(steps, newStep("UPDATE chatfold_leases SET version = $2, room = $3, expires_at = "+s.engine.now()+" + $4 WHERE workflow_id = $1",
			only.Workflow, only.Version, only.Allowance, lease.Microseconds()))
	}
	// Every row exists. An UPDATE with a join would leave the planner a choice, and stale statistics to make it by.
	return append(steps, newStep(`
		INSERT INTO chatfold_leases (workflow_id, version, room, expires_at, stopping, lost, run)
		SELECT w, v, room, `+s.engine.now()+` + $2, false, false, '' FROM `+s.engine.records("w bigint", "v bigint", "room bigint")+` WHERE true
		ON CONFLICT (workflow_id) DO UPDATE SET version = excluded.version, room = excluded.room, expires_at = excluded.expires_at`,
		keys(renewals), lease.Microseconds()))
}

var draftsLookup = lookup{
	keys: []string{"w bigint", "known bigint"}, columns: "workflow_id, run, from_version, version, changes",
	table: "chatfold_drafts", where: "workflow_id = r.w AND version > r.known", order: "version",
}

// knownKeys encodes a number for each workflow, for a lookup that returns what its caller lacks.
func knownKeys(known map[int64]int64) string {
	type key struct {
		Workflow int64 `json:"w"`
		Known    int64 `json:"known"`
	}
	wanted := make([]key, 0, len(known))
	for workflow, number := range known {
		wanted = append(wanted, key{workflow, number})
	}
	return keys(wanted)
}

// DraftsSince visits the changes that came after each workflow's given version, oldest first. Visit
// must not use the store.
func (s *Store) DraftsSince(ctx context.Context, versions map[int64]int64, visit func(DraftChanges)) error {
	return s.lookUp(ctx, quickTimeout, scanDrafts(visit), knownKeys(versions), draftsLookup)
}

func scanDrafts(visit func(DraftChanges)) func(scanner) error {
	var c DraftChanges
	var changes []byte
	scan := into(&c.Workflow, &c.Run, &c.From, &c.To, &changes)
	return func(row scanner) error {
		err := scan(row)
		if c.Changes = string(changes); err == nil {
			visit(c)
		}
		return err
	}
}

// Drafts returns the drafts of a run.
func (s *Store) Drafts(ctx context.Context, workflow int64, run string) (*drafts.Set, error) {
	return s.Unlocked(workflow).Drafts(ctx, run)
}

// Drafts reads a run's drafts.
func (t Tx) Drafts(ctx context.Context, run string) (*drafts.Set, error) {
	return joinDrafts(t.workflow, run, func(row func(scanner) error, keys string) error {
		return t.lookUp(ctx, quickTimeout, row, keys, draftsLookup)
	})
}

func joinDrafts(workflow int64, run string, lookUp func(row func(scanner) error, keys string) error) (*drafts.Set, error) {
	var lists []string // joined after the read, which holds a connection
	err := lookUp(scanDrafts(func(c DraftChanges) {
		if c.Run == run {
			lists = append(lists, c.Changes)
		}
	}), knownKeys(map[int64]int64{workflow: 0}))
	set := new(drafts.Set)
	for _, changes := range lists {
		set.Apply(changes)
	}
	return set, err
}
