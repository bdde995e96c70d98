package store

import (
	"context"
	"slices"
	"time"

	"github.com/chatfold/chatfold/server/internal/feed"
)

// extendStatement takes the changes that follow their lease's version and fit its allowance. If that is all of them, it
// also tells the other nodes. Its commit does not wait for the disk, so it holds the lock of NOTIFY only for a moment.
//
// The subqueries hide the arrays' lengths from the planner, which would otherwise plan anew for each short one.
func (s *Store) extendStatement() string {
	return `
	WITH taken AS (
		UPDATE chatfold_leases AS lease SET version = r.v, room = lease.room - length(r.changes), expires_at = ` + s.engine.now() + ` + $6
		FROM unnest((SELECT $1), (SELECT $2), (SELECT $3), (SELECT $4), (SELECT $5)) WITH ORDINALITY AS r(w, run, f, v, changes, place),
			LATERAL (
				SELECT ctid FROM chatfold_leases
				WHERE workflow_id = r.w AND run = r.run AND version = r.f AND room >= length(r.changes) AND NOT lost FOR UPDATE SKIP LOCKED
			) AS locked
		WHERE lease.ctid = locked.ctid RETURNING r.*, lease.stopping
	), added AS (` + insertDrafts + ` SELECT w, run, f, v, changes FROM taken WHERE v > f)
	SELECT array_agg(place), array_agg(place) FILTER (WHERE stopping),
		CASE WHEN count(*) = cardinality($1) THEN (SELECT count(pg_notify($7, payload)) FROM unnest((SELECT $8)) AS payload) ELSE 0 END
	FROM taken`
}

// extendDrafts stores the usual changes in one round trip, and fills in their receipts. It leaves the others.
func (s *Store) extendDrafts(ctx context.Context, all []DraftChanges, lease time.Duration, receipts []Receipt) error {
	count := len(all)
	workflows, from, to := make([]int64, count), make([]int64, count), make([]int64, count)
	runs, lists, changes := make([]string, count), make([][]byte, count), make([]feed.Change, 0, count)
	for i, c := range all {
		workflows[i], runs[i], from[i], to[i], lists[i] = c.Workflow, c.Run, c.From, c.To, []byte{}
		if c.To > c.From {
			lists[i], changes = []byte(c.Changes), append(changes, c.change())
		}
	}
	if len(slices.Compact(slices.Sorted(slices.Values(workflows)))) < count {
		return nil // a statement changes a row once
	}
	var taken, stopping []int64 // places in all, from 1
	var sent int64
	extend := newStep(s.extendStatement(), workflows, runs, from, to, lists, lease.Microseconds(), hintChannel, s.feed.Payloads(changes))
	extend.row = into(&taken, &stopping, &sent)
	if err := s.pipelined(ctx, unsynced, func(tx pipeline) error { return tx.commit(ctx, extend) }); err != nil {
		return err
	}
	changes = changes[:0]
	for _, place := range taken {
		c := all[place-1]
		receipts[place-1] = Receipt{Leased: true, Version: c.To, Stopping: slices.Contains(stopping, place)}
		if c.To > c.From {
			changes = append(changes, c.change())
		}
	}
	if sent > 0 {
		s.feed.Tell(changes...)
	} else {
		s.feed.Announce(changes...)
	}
	return nil
}
