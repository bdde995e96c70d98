package store

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"

	"github.com/chatfold/chatfold/fold"
)

// LastWrite names the newest checkpoint write that a reader has seen. The zero value is before the first.
type LastWrite struct{ Revision, Nonce int64 }

// Changes is the metadata that a workflow gained since some write.
type Changes struct {
	Exists   bool
	Workflow // as of the same moment
	// Continues is false if the database does not show that write in its past: it was restored, or the
	// write's checkpoint has been sent again twice. The rest is then of no use.
	Continues   bool
	LastWrite   LastWrite
	Checkpoints []fold.Checkpoint // in the order of their first writing
	Blobs       []fold.Blob

	// The revision that first wrote each of them.
	CheckpointRevisions, BlobRevisions []int64

	Staged Staged
}

// One statement reads the head, the checkpoints and the blobs, so that all are of one moment. Each kind
// of row fills its own columns of metadataRow, and pads the others. The head's row also borrows three: id
// for the workflow's made_at, thread_ts for its owner, and current_thread for its feedback_stamp.
const (
	noCheckpoint = "'', '', false, 0, 0"
	noBlob       = "'', '', false, 0, 0, 0, CAST(NULL AS bytea)"
)

var changeKeys = []string{"w bigint", "since bigint", "until bigint"}

// changeLookups reads a long workflow from covering indexes. The upper bound excludes nothing. Without it, PostgreSQL
// expects a third of a workflow's rows, and may scan the table.
func (s *Store) changeLookups(of length) []lookup {
	head := lookup{
		keys: changeKeys, table: "chatfold_workflows", where: "id = r.w",
		columns: "0, id, revision, stamp, epoch, made_at, coalesce(owner, ''), '', false, feedback_stamp, 0, " + noBlob,
	}
	checkpoints := lookup{
		keys: changeKeys, table: "chatfold_checkpoints", where: "workflow_id = r.w AND revision >= r.since AND revision <= r.until",
		columns: "1, workflow_id, revision, stamp, 0, id, thread_ts, parent_ts, nested, current_thread, prior_stamp, " + noBlob,
	}
	blobs := lookup{
		keys: changeKeys, table: "chatfold_blobs", where: "workflow_id = r.w AND revision > r.since AND revision <= r.until",
		columns: "2, workflow_id, revision, 0, 0, id, " + noCheckpoint +
			", channel, version, snapshot, checkpoint_id, stored_size, inflated_size, sha256",
	}
	checkpoints.where += s.through("metadata", of)
	blobs.where += s.through("metadata", of)
	checkpoints.readsAll, blobs.readsAll = of == short, of == short
	return []lookup{head, checkpoints, blobs}
}

type rowKind int

const (
	headKind rowKind = iota
	checkpointKind
	blobKind
)

type checkpointRow struct {
	fold.Checkpoint
	id         int64
	write      LastWrite
	priorNonce int64 // the nonce that a resend replaced
}

type blobRow struct {
	fold.Blob
	revision, checkpointID int64
}

// metadataRow is the statement's columns.
type metadataRow struct {
	kind                     int64
	workflow                 int64
	head                     Head // of a checkpoint or a blob, the revision that wrote it
	id                       int64
	checkpoint               checkpointRow
	blob                     blobRow
	snapshot                 bool
	storedSize, inflatedSize int64 // scanning into an int would go by way of text
	sha256                   sql.RawBytes
}

func (r *metadataRow) scanner() func(scanner) error {
	c, b := &r.checkpoint, &r.blob
	return into(&r.kind, &r.workflow, &r.head.Revision, &r.head.Nonce, &r.head.Epoch, &r.id,
		&c.ThreadTS, &c.ParentTS, &c.Nested, &c.Group, &c.priorNonce,
		&b.Channel, &b.Version, &r.snapshot, &b.checkpointID, &r.storedSize, &r.inflatedSize, &r.sha256)
}

// metadata collects one workflow's rows.
type metadata struct {
	exists      bool
	workflow    Workflow
	checkpoints []checkpointRow
	blobs       []blobRow
}

func (m *metadata) add(row *metadataRow) {
	switch rowKind(row.kind) {
	case headKind:
		m.exists, m.workflow = true, Workflow{ID: row.workflow, Owner: row.checkpoint.ThreadTS, MadeAt: row.id, Head: row.head}
		m.workflow.FeedbackStamp = row.checkpoint.Group
	case checkpointKind:
		checkpoint := row.checkpoint
		checkpoint.id, checkpoint.write = row.id, LastWrite{row.head.Revision, row.head.Nonce}
		m.checkpoints = append(m.checkpoints, checkpoint)
	case blobKind:
		blob := row.blob
		blob.ID, blob.revision, blob.Action = row.id, row.head.Revision, fold.Delta
		if row.snapshot {
			blob.Action = fold.Snapshot
		}
		blob.StoredSize, blob.InflatedSize = int(row.storedSize), int(row.inflatedSize)
		copy(blob.SHA256[:], row.sha256)
		m.blobs = append(m.blobs, blob)
	}
}

// Since asks for what came after a write. The workflow's Revision, as it was last read, says where to look.
type Since struct {
	LastWrite LastWrite
	Revision  int64
}

// Changes reads what came after each workflow's given write, each as of one moment.
func (s *Store) Changes(ctx context.Context, since map[int64]Since) (map[int64]Changes, error) {
	changes := make(map[int64]Changes, len(since))
	toRead := map[length]map[int64]LastWrite{short: {}, long: {}}
	for workflow, from := range since {
		recent, found, err := s.recentChanges(ctx, workflow, from.LastWrite)
		if err != nil {
			return nil, err
		} else if changes[workflow] = recent; !found {
			toRead[lengthAt(from.Revision)][workflow] = from.LastWrite
		}
	}
	if err := s.readChanges(ctx, toRead[long], long, changes); err != nil {
		return nil, err
	}
	for workflow, write := range toRead[long] {
		if lengthAt(changes[workflow].Head.Revision) == short { // it has just been restored
			toRead[short][workflow] = write
		}
	}
	return changes, s.readChanges(ctx, toRead[short], short, changes)
}

func (s *Store) readChanges(ctx context.Context, since map[int64]LastWrite, of length, changes map[int64]Changes) error {
	type key struct {
		Workflow int64 `json:"w"`
		Since    int64 `json:"since"`
		Until    int64 `json:"until"`
	}
	if len(since) == 0 {
		return nil
	}
	var wanted []key
	found := make(map[int64]*metadata, len(since))
	for workflow, write := range since {
		wanted = append(wanted, key{workflow, write.Revision, math.MaxInt64})
		found[workflow] = &metadata{}
	}
	var row metadataRow
	scan := row.scanner()
	err := s.lookUp(ctx, bulkTimeout, func(rows scanner) error {
		if err := scan(rows); err != nil {
			return err
		}
		found[row.workflow].add(&row)
		return nil
	}, keys(wanted), s.changeLookups(of)...)
	for workflow, write := range since {
		changes[workflow] = found[workflow].changesSince(write)
	}
	return err
}

func (s *Store) recentChanges(ctx context.Context, workflow int64, since LastWrite) (changes Changes, found bool, err error) {
	known := s.loadedFor(ctx, workflow)
	if known == nil {
		return changes, false, nil
	}
	changes, found = known.changes(since)
	if b := batchIn(ctx); found && b != nil && known.Head != b.base.Head {
		changes.Staged = Staged{b.done}
		if lengthAt(known.Head.Revision) == long { // whoever builds on writes that fail must read all metadata again
			err = b.check(ctx)
		}
	}
	return changes, found, err
}

func (m *metadata) changesSince(since LastWrite) Changes {
	c := Changes{Exists: m.exists, Workflow: m.workflow, Continues: since == LastWrite{}, Blobs: make([]fold.Blob, 0, len(m.blobs))}
	slices.SortFunc(m.checkpoints, func(a, b checkpointRow) int { return cmp.Compare(a.id, b.id) })
	slices.SortFunc(m.blobs, func(a, b blobRow) int { return cmp.Compare(a.ID, b.ID) })
	threads := make(map[int64]string, len(m.checkpoints))
	for _, row := range m.checkpoints {
		c.Continues = c.Continues || row.write == since || row.priorNonce == since.Nonce
		if row.write.Revision > c.LastWrite.Revision {
			c.LastWrite = row.write
		}
		threads[row.id] = row.ThreadTS
		c.Checkpoints = append(c.Checkpoints, row.Checkpoint)
		c.CheckpointRevisions = append(c.CheckpointRevisions, row.id)
	}
	for _, row := range m.blobs {
		// A write that adds a blob also renews its checkpoint's row, so that is among the changes.
		row.ThreadTS = threads[row.checkpointID]
		c.Blobs = append(c.Blobs, row.Blob)
		c.BlobRevisions = append(c.BlobRevisions, row.revision)
	}
	return c
}
