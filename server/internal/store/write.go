package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/text/phrases"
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

// Encode gives the data of a write's rows, whose ids count up from firstID. It runs in the write's transaction,
// where it may add packs.
type Encode func(ctx context.Context, tx Tx, firstID int64) ([]Encoded, error)

// Write stores a header and its blobs, all or nothing, and returns the checkpoint's id. Of a checkpoint
// that is sent again the newest header stays, and the first of each blob.
func (s *Store) Write(ctx context.Context, workflow int64, header Header, blobs []BlobWrite, expected Expected, encode Encode) (id int64, err error) {
	update := s.planSummaryUpdate(header, blobs)
	size := len(header.Checkpoint) + len(header.Metadata)
	err = s.commit(ctx, size, func(ctx context.Context, tx *sql.Tx) ([]feed.Change, error) {
		head, lastBlobID, err := s.advance(ctx, tx, workflow, len(blobs))
		if err != nil {
			return nil, err
		}
		if expected.MostRows > 0 && head.Revision+lastBlobID > int64(expected.MostRows) {
			return nil, ErrTooManyRows
		}
		if err := s.checkExpected(ctx, tx, workflow, head.Epoch, expected); err != nil {
			return nil, err
		}
		if id, err = s.putHeader(ctx, tx, workflow, head, header); err != nil {
			return nil, err
		}
		firstBlobID := lastBlobID - int64(len(blobs)) + 1
		encoded, err := encode(ctx, Tx{s, tx, workflow}, firstBlobID)
		if err != nil {
			return nil, err
		}
		change := feed.Change{Workflow: workflow, Kind: feed.Checkpoint}
		if change.SummaryBehind, err = s.updateSummary(ctx, tx, workflow, head.Revision, id, update); err != nil {
			return nil, err
		}
		const columns = 11
		args := make([]any, 0, columns*len(blobs))
		for i, blob := range blobs {
			args = append(args, workflow, firstBlobID+int64(i), head.Revision, id, encoded[i].StoredSize, len(blob.Text),
				blob.Action == fold.Snapshot, blob.Channel, blob.Version, blob.SHA256[:], encoded[i].Data)
			if blob.Channel == fold.ChatChannel {
				change.ChatBlobSizes = append(change.ChatBlobSizes, encoded[i].StoredSize)
			}
		}
		if len(blobs) > 0 {
			err = s.exec(ctx, tx, `
				INSERT INTO chatfold_blobs (workflow_id, id, revision, checkpoint_id, stored_size, inflated_size, snapshot, channel, version, sha256, data)
				VALUES `+placeholders(len(args), columns)+`
				ON CONFLICT ((workflow_id - 0), checkpoint_id, channel, version, snapshot) DO NOTHING`, args...)
		}
		return []feed.Change{change}, err
	})
	return id, err
}

// upsertHeader returns no row if the parent has changed. Its - 0 picks an index, as the schema explains.
const upsertHeader = `
	INSERT INTO chatfold_checkpoints AS stored (workflow_id, thread_ts, parent_ts, id, revision, stamp, current_thread, nested,
		checkpoint_ns, channel_keys, metadata, checkpoint)
	VALUES ($1, $2, $3, $4, $4, $5, $6, $7, $8, $9, $10, $11)
	ON CONFLICT (workflow_id, thread_ts) DO UPDATE SET revision = excluded.revision, stamp = excluded.stamp,
		prior_stamp = stored.stamp, current_thread = excluded.current_thread, nested = excluded.nested,
		checkpoint_ns = excluded.checkpoint_ns, channel_keys = excluded.channel_keys,
		metadata = excluded.metadata, checkpoint = excluded.checkpoint
	WHERE stored.parent_ts = excluded.parent_ts
	RETURNING id, EXISTS (SELECT 1 FROM chatfold_checkpoints child WHERE child.workflow_id - 0 = $1 AND child.parent_ts = $2)`

func (s *Store) putHeader(ctx context.Context, tx *sql.Tx, workflow int64, head Head, h Header) (id int64, err error) {
	if h.ThreadTS == h.ParentTS {
		return 0, ErrCycle
	}
	var hasChild bool
	err = s.query(ctx, tx, into(&id, &hasChild), upsertHeader,
		workflow, h.ThreadTS, h.ParentTS, head.Revision, head.Nonce, h.Group, h.Namespace != "",
		h.Namespace, keysText(h.ChannelKeys), []byte(h.Metadata), phrases.Shorten([]byte(h.Checkpoint)))
	switch {
	case err != nil:
		return 0, err
	case id == 0:
		return 0, ErrChangedParent
	case id != head.Revision || !hasChild:
		return id, nil // only a new checkpoint that fills a hole can close a cycle
	}
	return id, s.refuseCycle(ctx, tx, workflow, h.ThreadTS)
}
