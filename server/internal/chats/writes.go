package chats

import (
	"context"
	"maps"
	"slices"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
)

// Replay goes through the workflow's writes in their order, and folds nothing. For each write that brought
// a checkpoint or blobs it calls begin, with its checkpoint and those of the writes after it, and then add for each of
// those blobs.
func (c *Chat) Replay(ctx context.Context, begin func(threadTS string, following []string) error, add func(*fold.Blob, *text.Blob) error) error {
	// The tree does not keep which write brought what.
	all, err := c.service.changes(ctx, c.ID, store.Since{Revision: c.Head.Revision}, c.indexWeight)
	if err != nil {
		return err
	}
	written := map[int64]string{} // thread_ts, by revision
	for i, checkpoint := range all.Checkpoints {
		written[all.CheckpointRevisions[i]] = checkpoint.ThreadTS
	}
	blobs := make([]*fold.Blob, len(all.Blobs))
	for i := range all.Blobs {
		blobs[i], written[all.BlobRevisions[i]] = &all.Blobs[i], all.Blobs[i].ThreadTS
	}
	revisions, blobRevisions := slices.Sorted(maps.Keys(written)), all.BlobRevisions
	names := make([]string, len(revisions))
	for i, revision := range revisions {
		names[i] = written[revision]
	}
	beginUpTo := func(revision int64) error {
		for ; len(revisions) > 0 && revisions[0] <= revision; revisions, names = revisions[1:], names[1:] {
			if err := begin(names[0], names[1:]); err != nil {
				return err
			}
		}
		return nil
	}
	err = c.Load(ctx, blobs, func(blob *fold.Blob, content *text.Blob) error {
		if err := beginUpTo(blobRevisions[0]); err != nil {
			return err
		}
		blobRevisions = blobRevisions[1:]
		return add(blob, content)
	})
	if err != nil {
		return err
	}
	return beginUpTo(all.Head.Revision)
}
