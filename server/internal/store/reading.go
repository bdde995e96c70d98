package store

import (
	"context"
	"sync/atomic"
	"time"
)

// snapshot is a workflow as it was remembered, and as the database had it when a read began.
type snapshot struct {
	*recent
	// isOver is set by a read from the database, whose results may be newer.
	isOver, hasReadPending atomic.Bool
}

// Reading returns a context whose reads of a workflow are answered from what the node remembers of its own writes,
// as far as that goes. If it remembers any, that takes one query now.
func (s *Store) Reading(ctx context.Context, workflow int64) (context.Context, error) {
	known, found := s.recent.Peek(workflow)
	if !found || len(known.writes) == 0 {
		return ctx, nil
	}
	stored, err := s.readVersion(ctx, workflow)
	if err != nil || !stored.isAt(known) {
		s.recent.Remove(workflow)
		return ctx, err
	}
	return context.WithValue(ctx, batchKey{}, &snapshot{recent: known}), nil
}

// ReadingLatest is Reading for a writer that is about to go on from the latest checkpoint, which another node may have
// stored. What the node lacks of the last writes, it reads at once.
func (s *Store) ReadingLatest(ctx context.Context, workflow int64) (context.Context, error) {
	ctx, err := s.Reading(ctx, workflow)
	if err != nil || !s.engine.isRemote() || s.loadedFor(ctx, workflow) != nil {
		return ctx, err
	}
	fresh, err := s.readRecent(ctx, workflow)
	if err != nil {
		return ctx, err
	}
	s.remember(fresh)
	return context.WithValue(ctx, batchKey{}, &snapshot{recent: &fresh}), nil
}

// ReadingAs returns a context that reads from the memory that Reading gave to another, if it did.
func ReadingAs(ctx, other context.Context) context.Context {
	return context.WithValue(ctx, batchKey{}, other.Value(batchKey{}))
}

// readVersion reads what isAt compares. Nothing matches a workflow that is gone.
func (s *Store) readVersion(ctx context.Context, workflow int64) (*recent, error) {
	stored := &recent{lastBlobID: -1}
	return stored, s.read(outsideBatch(ctx), quickTimeout, into(stored.versionPlaces()...), selectVersion, workflow)
}

const selectVersion = "SELECT " + workflowColumns + ", version, last_blob_id FROM chatfold_workflows w WHERE id = $1"

func (r *recent) versionPlaces() []any { return append(r.places(), &r.version, &r.lastBlobID) }

// loadedFor returns what a context already knows of a workflow, or nil.
func (s *Store) loadedFor(ctx context.Context, workflow int64) *recent {
	if seen, _ := ctx.Value(batchKey{}).(*snapshot); seen != nil && seen.ID == workflow && !seen.isOver.Load() {
		return seen.recent
	}
	if b := batchIn(ctx); b != nil && b.workflow == workflow && b.base != nil {
		return &b.now
	}
	return nil
}

// recentFor is loadedFor, for the reads with which a batch's work may begin.
func (s *Store) recentFor(ctx context.Context, workflow int64) (*recent, error) {
	if b := batchIn(ctx); b != nil && b.workflow == workflow && !b.oneByOne {
		if err := b.load(ctx); err != nil {
			return nil, err
		}
	}
	return s.loadedFor(ctx, workflow), nil
}

// Staged is the batch whose writes some Changes hold, though it has yet to commit them. The zero value is none.
type Staged struct{ done <-chan struct{} }

// Conflicts reports whether the batch is still under way, and is not the context's own.
func (s Staged) Conflicts(ctx context.Context) bool {
	if b := batchIn(ctx); s.done == nil || b != nil && b.done == s.done {
		return false
	}
	select {
	case <-s.done:
		return false
	default:
		return true
	}
}

// Wait gives the batch a moment to end.
func (s Staged) Wait() {
	select {
	case <-s.done:
	case <-time.After(100 * time.Millisecond):
	}
}
