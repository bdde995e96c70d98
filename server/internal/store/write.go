package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/feed"
)

var (
	// ErrChangedParent means that the checkpoint is already stored with another parent.
	ErrChangedParent = errors.New("changed parent")
	// ErrTooManyRows means that the write would take the workflow past Expected.MostRows.
	ErrTooManyRows = errors.New("too many rows")
	// ErrCycle means that the checkpoint would be its own ancestor.
	ErrCycle = errors.New("cycle")
)

// BlobWrite is a blob to store. Only the summary reads its Text.
type BlobWrite struct {
	Channel, Version string
	Action           fold.Action
	Text             string
	SHA256           [sha256.Size]byte
}

// Encoded is a text as its row holds it.
type Encoded struct {
	Data       []byte
	StoredSize int // what the text cost its workflow, before compression
}

// Encode gives the data of a write's rows, whose ids count up from firstID. It may add packs, and may run again.
type Encode func(ctx context.Context, tx Tx, firstID int64) ([]Encoded, error)

const (
	insertHeaders = `INSERT INTO chatfold_checkpoints (workflow_id, thread_ts, revision, stamp, current_thread, nested,
		checkpoint_ns, channel_keys, metadata, checkpoint, parent_ts, id, is_long)`
	replaceHeader = `UPDATE chatfold_checkpoints SET revision = $3, prior_stamp = stamp, stamp = $4, current_thread = $5, nested = $6,
		checkpoint_ns = $7, channel_keys = $8, metadata = $9, checkpoint = $10 WHERE workflow_id = $1 AND thread_ts = $2`
	insertBlobs = `INSERT INTO chatfold_blobs (workflow_id, id, revision, checkpoint_id, stored_size, inflated_size, snapshot,
		channel, version, sha256, data, is_long)`
	headerRowColumns, blobRowColumns = 13, 12
)

// Write stores a header and its blobs, all or nothing, and returns the checkpoint's id. Of a checkpoint
// that is sent again the newest header stays, and the first of each blob.
func (s *Store) Write(ctx context.Context, workflow int64, header Header, blobs []BlobWrite, expected Expected, encode Encode) (id int64, err error) {
	update := s.planSummaryUpdate(header, blobs)
	err = s.stage(ctx, workflow, func(ctx context.Context, b *batch) error {
		now := &b.now
		if expected.MostRows > 0 && now.Head.Revision+1+now.lastBlobID+int64(len(blobs)) > int64(expected.MostRows) {
			return ErrTooManyRows
		} else if err := expected.check(now.Head.Epoch, now.run); err != nil {
			return err
		}
		at, err := b.place(ctx, header, blobs)
		if err != nil {
			return err
		}
		encoded, err := encode(ctx, Tx{store: s, batch: b, workflow: workflow}, now.lastBlobID+1)
		if err != nil {
			return err
		}
		write := b.addHeader(header, at)
		id = write.header.ID
		change := feed.Change{Workflow: workflow, Kind: feed.Checkpoint, SummaryBehind: true}
		write.blobs, change.ChatBlobSizes = b.addBlobs(write.header, at, blobs, encoded)
		if at.storedID == 0 {
			change.SummaryBehind = !b.updateSummary(update, at.hasChild)
			now.writes = append(now.writes, write)
		}
		b.changes, b.isActivity = append(b.changes, change), true
		if at.storedID == 0 {
			return nil
		}
		now.forgetWrites() // which cannot tell of a checkpoint that is sent again, so the database must
		return b.settle(ctx)
	})
	return id, err
}

// addHeader gives the workflow a new head.
func (b *batch) addHeader(h Header, at placement) recentWrite {
	now := &b.now
	now.Head.Revision, now.Head.Nonce = now.Head.Revision+1, rand.Int64()
	h.ID, h.Epoch, h.ChannelKeys = now.Head.Revision, now.Head.Epoch, slices.Clone(h.ChannelKeys)
	detach(&h.ThreadTS, &h.ParentTS, &h.Namespace)
	if len(h.Metadata)+len(h.Checkpoint) < recentWriteBytes { // or else they are not kept
		detach(&h.Metadata, &h.Checkpoint)
	}
	for i := range h.ChannelKeys {
		detach(&h.ChannelKeys[i])
	}
	b.size += len(h.Metadata) + len(h.Checkpoint)
	row := []any{now.ID, h.ThreadTS, now.Head.Revision, now.Head.Nonce, h.Group, h.Namespace != "",
		h.Namespace, h.shorten(keys(h.ChannelKeys)), h.shorten(h.Metadata), h.shorten(h.Checkpoint)}
	if at.storedID != 0 {
		h.ID, b.steps = at.storedID, append(b.steps, newStep(replaceHeader, row...))
		return recentWrite{header: h}
	}
	b.headers = append(append(b.headers, row...), h.ParentTS, h.ID, bool(lengthAt(now.Head.Revision)))
	if h.Namespace == "" && (h.ThreadTS > now.greatest || now.latest != "" && h.ThreadTS > now.latest) {
		now.latest = h.ThreadTS
	}
	now.greatest = max(now.greatest, h.ThreadTS, h.ParentTS)
	return recentWrite{header: h, nonce: now.Head.Nonce}
}

// addBlobs passes over those that the checkpoint has already, though each uses up an id.
func (b *batch) addBlobs(h Header, at placement, blobs []BlobWrite, encoded []Encoded) (added []recentBlob, chatSizes []int) {
	now := &b.now
	for i, blob := range blobs {
		now.lastBlobID++
		name := blob.name()
		if at.blobs[name] {
			continue
		}
		at.blobs[name] = true
		detach(&blob.Channel, &blob.Version)
		kept := recentBlob{data: encoded[i].Data, Blob: fold.Blob{
			ID: now.lastBlobID, ThreadTS: h.ThreadTS, Channel: blob.Channel, Version: blob.Version, Action: fold.Delta,
			StoredSize: encoded[i].StoredSize, InflatedSize: len(blob.Text), SHA256: blob.SHA256,
		}}
		if name.isSnapshot {
			kept.Action = fold.Snapshot
		}
		added = append(added, kept)
		b.blobs = append(b.blobs, now.ID, kept.ID, now.Head.Revision, h.ID, int64(kept.StoredSize), int64(kept.InflatedSize),
			name.isSnapshot, kept.Channel, kept.Version, kept.SHA256[:], kept.data, bool(lengthAt(now.Head.Revision)))
		if blob.Channel == fold.ChatChannel {
			chatSizes = append(chatSizes, kept.StoredSize)
		}
	}
	return added, chatSizes
}
