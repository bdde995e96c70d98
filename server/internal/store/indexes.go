package store

import "context"

// shortRevisions is how far a workflow may go with its rows under their primary keys alone. Past that, all of its
// checkpoints and blobs are marked is_long, which puts them into the other indexes. The schema says why.
const shortRevisions = 64

// length says how to find a workflow's rows. Taking a long workflow for short is slow, and the reverse is wrong.
type length bool

const short, long length = false, true

func lengthAt(revision int64) length { return revision > shortRevisions }

// through ends the WHERE of a statement that wants one of a long workflow's indexes.
func (s *Store) through(index string, of length) string {
	if of == short {
		return ""
	}
	return " AND is_long" + s.engine.picks(index)
}

func (s *Store) lengthOf(ctx context.Context, workflow int64) (length, error) {
	var revision int64
	if known := s.loadedFor(ctx, workflow); known != nil {
		return lengthAt(known.Head.Revision), nil
	}
	err := s.read(ctx, quickTimeout, into(&revision), "SELECT revision FROM chatfold_workflows WHERE id = $1", workflow)
	return lengthAt(revision), err
}

// markLong is the part of each change of a workflow's revision that keeps is_long true.
func markLong(workflow, from, to int64) []step {
	if lengthAt(from) == lengthAt(to) {
		return nil
	}
	return []step{
		newStep("UPDATE chatfold_checkpoints SET is_long = true WHERE workflow_id = $1 AND NOT is_long", workflow),
		newStep("UPDATE chatfold_blobs SET is_long = true WHERE workflow_id = $1 AND NOT is_long", workflow),
	}
}
