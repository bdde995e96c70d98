package store

import (
	"context"

	"github.com/chatfold/chatfold/fold"
)

// placement is how a checkpoint that is being written stands to those that are stored.
type placement struct {
	storedID int64 // 0 unless it is sent again
	hasChild bool
	blobs    map[blobName]bool // those of the write that it has
}

type blobName struct {
	channel, version string
	isSnapshot       bool
}

func (b BlobWrite) name() blobName { return blobName{b.Channel, b.Version, b.Action == fold.Snapshot} }

// place refuses a header that does not fit. Names usually rise, and then it needs no query.
func (b *batch) place(ctx context.Context, h Header, blobs []BlobWrite) (at placement, err error) {
	at.blobs = map[blobName]bool{}
	if h.ThreadTS == h.ParentTS {
		return at, ErrCycle
	} else if h.ThreadTS > b.now.greatest {
		return at, nil
	}
	s, of := b.store, lengthAt(b.now.Head.Revision)
	var parent string
	err = s.read(ctx, quickTimeout, into(&at.storedID, &parent, &at.hasChild), s.selectPlacement(of), b.workflow, h.ThreadTS)
	switch {
	case err != nil || at.storedID == 0 && !at.hasChild:
		return at, err
	case at.storedID == 0: // only a new checkpoint that fills a hole can close a cycle
		return at, s.refuseCycle(ctx, b.workflow, h)
	case parent != h.ParentTS:
		return at, ErrChangedParent
	}
	names := make([]TextName, len(blobs))
	for i, blob := range blobs {
		names[i] = TextName{ThreadTS: h.ThreadTS, Channel: blob.Channel, Version: blob.Version, Action: blob.Action}
	}
	_, stored, err := s.Unlocked(b.workflow).NamedRows(ctx, names)
	for _, i := range stored {
		at.blobs[blobs[i].name()] = true
	}
	return at, err
}

func (s *Store) selectPlacement(of length) string {
	return "SELECT coalesce((SELECT id" + headerByPlace + "), 0), coalesce((SELECT parent_ts" + headerByPlace + "), ''), " + s.hasChild(of)
}

// hasChild asks whether the checkpoint $2 of the workflow $1 is the parent of another.
func (s *Store) hasChild(of length) string {
	return "EXISTS (SELECT 1 FROM chatfold_checkpoints WHERE workflow_id = $1 AND parent_ts = $2" + s.through("by_parent", of) + ")"
}

func (s *Store) hasBackwardLink() string {
	return "SELECT EXISTS (SELECT 1 FROM chatfold_checkpoints WHERE workflow_id = $1 AND parent_ts > thread_ts AND parent_ts >= $2" +
		s.engine.picks("backward") + ")"
}

// isAncestor asks whether the checkpoint $2 is above $3.
const isAncestor = `
	WITH RECURSIVE ancestors (thread_ts) AS (
		SELECT parent_ts FROM chatfold_checkpoints WHERE workflow_id = $1 AND thread_ts = $3
		UNION
		SELECT (SELECT c.parent_ts FROM chatfold_checkpoints c WHERE c.workflow_id = $1 AND c.thread_ts = ancestors.thread_ts)
		FROM ancestors)
	SELECT EXISTS (SELECT 1 FROM ancestors WHERE thread_ts = $2)`

// refuseCycle returns ErrCycle if a new checkpoint would be its own ancestor. A cycle needs a link that falls from
// its greatest name. Without such a link, the ancestors need no walk.
func (s *Store) refuseCycle(ctx context.Context, workflow int64, h Header) error {
	possible, found := h.ParentTS > h.ThreadTS, false
	if !possible {
		if err := s.read(ctx, quickTimeout, into(&possible), s.hasBackwardLink(), workflow, h.ThreadTS); err != nil || !possible {
			return err
		}
	}
	if err := s.read(ctx, WriteTimeout, into(&found), isAncestor, workflow, h.ThreadTS, h.ParentTS); err != nil || !found {
		return err
	}
	return ErrCycle
}
