package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/chatfold/chatfold/fold"
)

// selectRecent returns one row.
func (s *Store) selectRecent() string {
	return "SELECT " + workflowColumns + `, coalesce(w.key, ''), w.version, w.last_blob_id, w.last_pending,
		coalesce(r.stamp, 0), coalesce(r.id, ''), coalesce(r.holder, ''), coalesce(r.state, ''), coalesce(r.stopping, false),
		coalesce(r.thread_ts, ''), r.error, r.interrupts, ` + summaryColumns + `,
		(SELECT thread_ts FROM chatfold_checkpoints WHERE workflow_id = $1 ORDER BY thread_ts DESC LIMIT 1),
		(SELECT max(parent_ts) FROM chatfold_checkpoints WHERE workflow_id = $1 AND parent_ts > thread_ts` + s.engine.picks("backward") + `),
		(SELECT thread_ts FROM chatfold_pending_writes WHERE workflow_id = $1 ORDER BY thread_ts DESC LIMIT 1),
		(SELECT id FROM chatfold_packs WHERE workflow_id = $1 ORDER BY id DESC LIMIT 1),
		(SELECT hashes FROM chatfold_packs WHERE workflow_id = $1 ORDER BY id DESC LIMIT 1)
	FROM chatfold_workflows w LEFT JOIN chatfold_runs r ON r.workflow_id = w.id LEFT JOIN chatfold_summaries s ON s.workflow_id = w.id
	WHERE w.id = $1`
}

// readRecent reads a workflow as it stands.
func (s *Store) readRecent(ctx context.Context, workflow int64) (r recent, err error) {
	var runError, interrupts, lastMessage, status, packIndex []byte
	var greatestName, greatestParent, greatestPending sql.NullString
	var lastPack sql.NullInt64
	kept := &r.summary
	places := append(r.places(), &r.key, &r.version, &r.lastBlobID, &r.lastPending,
		&r.run.Nonce, &r.run.ID, &r.run.holder, &r.run.State, &r.run.Stopping, &r.run.ThreadTS, &runError, &interrupts,
		&kept.revision, &kept.rules, &kept.Unforked, &kept.Latest, &kept.FirstWords, &kept.Preview, &status, &lastMessage,
		&kept.lastHidden, &kept.StatusRule, &kept.group,
		&greatestName, &greatestParent, &greatestPending, &lastPack, &packIndex)
	var last lastWrites
	if s.engine.isRemote() {
		err = s.readAtOnce(ctx, append([]step{newRead(into(places...), s.selectRecent(), workflow)}, last.steps(s, workflow)...))
	} else {
		err = s.read(outsideBatch(ctx), quickTimeout, into(places...), s.selectRecent(), workflow)
	}
	if err != nil {
		return r, err
	} else if r.ID == 0 {
		return r, ErrNotFound
	}
	r.run.Error, r.run.Interrupts = string(runError), string(interrupts)
	kept.Status, kept.LastMessage = string(status), unpackMessage(lastMessage)
	r.greatest, r.greatestPending = max(greatestName.String, greatestParent.String), greatestPending.String
	if lastPack.Valid {
		r.packs = []Pack{{ID: lastPack.Int64, Index: packIndex}}
	}
	if r.forgetWrites(); last.after.isAt(&r) {
		last.addTo(&r)
	}
	return r, nil
}

// lastWrites are a workflow's newest rows, as far as they are small. A node that takes over from another reads them in
// the round trip of the workflow's own row, or it would need one each for their metadata, headers, blobs and packs.
type lastWrites struct {
	writes []lastWrite
	blobs  []lastBlob
	packs  []Pack // by falling id
	after  recent // what isAt compares, as it was once they were read
}

type lastWrite struct {
	recentWrite
	revision int64
	isWhole  bool
}

type lastBlob struct {
	recentBlob
	revision int64
}

// Enough for a turn or two.
const lastRevisions, mostLastBlobs, lastPacks, smallRow = 16, 128, 12, 8 << 10

func ifSmallRow(column string) string {
	return fmt.Sprintf("CASE WHEN length(%[1]s) <= %[2]d THEN %[1]s END", column, smallRow)
}

// selectLast has a part for each length of the workflow, of which one runs at most. That for a short one reads all its
// rows, and says how few those are, or the planner would go by the longest chat and compile the query.
func (s *Store) selectLast(columns, table string) string {
	const revision, fewRows = "(SELECT revision FROM chatfold_workflows WHERE id = $1)", 200
	last := fmt.Sprintf("revision > %[1]s - %d AND revision <= %[1]s", revision, lastRevisions)
	ifShort := fmt.Sprintf(`(SELECT * FROM %s WHERE workflow_id = $1 LIMIT %d) AS all_rows
		WHERE (SELECT revision <= %d AND last_blob_id <= %[2]d FROM chatfold_workflows WHERE id = $1)`, table, fewRows, shortRevisions)
	ifLong := fmt.Sprintf("%s WHERE workflow_id = $1 AND %s > %d%s", table, revision, shortRevisions, s.through("metadata", long))
	return fmt.Sprintf("SELECT revision, %[1]s FROM %[2]s AND %[4]s UNION ALL SELECT revision, %[1]s FROM %[3]s AND %[4]s LIMIT %[5]d",
		columns, ifShort, ifLong, last, mostLastBlobs)
}

func (l *lastWrites) steps(s *Store, workflow int64) []step {
	headers := "stamp, id, thread_ts, parent_ts, checkpoint_ns, current_thread, " +
		ifSmallRow("channel_keys") + ", " + ifSmallRow("metadata") + ", " + ifSmallRow("checkpoint")
	blobs := "id, channel, version, snapshot, stored_size, inflated_size, sha256, " + ifSmallRow("data")
	packs := "SELECT id, hashes, " + ifSmallRow("data") + " FROM chatfold_packs WHERE workflow_id = $1 ORDER BY id DESC LIMIT (SELECT $2)"
	return []step{
		newRead(l.scanWrite, s.selectLast(headers, "chatfold_checkpoints"), workflow),
		newRead(l.scanBlob, s.selectLast(blobs, "chatfold_blobs"), workflow),
		newRead(l.scanPack, packs, workflow, int64(lastPacks)),
		newRead(into(l.after.versionPlaces()...), selectVersion, workflow),
	}
}

func (l *lastWrites) scanWrite(row scanner) error {
	var w lastWrite
	var names, metadata, checkpoint []byte
	h := &w.header
	err := row.Scan(&w.revision, &w.nonce, &h.ID, &h.ThreadTS, &h.ParentTS, &h.Namespace, &h.Group, &names, &metadata, &checkpoint)
	w.isWhole = metadata != nil && checkpoint != nil && cmp.Or(h.setKeys(names), h.setTexts(metadata, checkpoint)) == nil
	l.writes = append(l.writes, w)
	return unavailable(err)
}

func (l *lastWrites) scanBlob(row scanner) error {
	b := lastBlob{recentBlob: recentBlob{Blob: fold.Blob{Action: fold.Delta}}}
	var isSnapshot bool
	var sum []byte
	err := row.Scan(&b.revision, &b.ID, &b.Channel, &b.Version, &isSnapshot, &b.StoredSize, &b.InflatedSize, &sum, &b.data)
	if copy(b.SHA256[:], sum); isSnapshot {
		b.Action = fold.Snapshot
	}
	l.blobs = append(l.blobs, b)
	return unavailable(err)
}

func (l *lastWrites) scanPack(row scanner) error {
	var pack Pack
	err := row.Scan(&pack.ID, &pack.Index, &pack.Data)
	l.packs = append(l.packs, pack)
	return unavailable(err)
}

// addTo gives a workflow that was just read those that it could have remembered.
func (l *lastWrites) addTo(r *recent) {
	if large := slices.IndexFunc(l.packs, func(p Pack) bool { return p.Data == nil }); large >= 0 {
		l.packs = l.packs[:large+1]
	}
	slices.Reverse(l.packs)
	if r.packs = l.packs; len(l.writes) == 0 || len(l.blobs) == mostLastBlobs {
		return
	}
	slices.SortFunc(l.writes, func(a, b lastWrite) int { return cmp.Compare(a.revision, b.revision) })
	slices.SortFunc(l.blobs, func(a, b lastBlob) int { return cmp.Compare(a.ID, b.ID) })
	r.before = LastWrite{}
	for i, w := range l.writes {
		w.header.Epoch, w.isWhole = r.Head.Epoch, w.isWhole && w.header.ID == w.revision // or it was sent again
		for _, blob := range l.blobs {
			if blob.revision == w.revision {
				blob.ThreadTS = w.header.ThreadTS
				w.blobs, w.isWhole = append(w.blobs, blob.recentBlob), w.isWhole && blob.data != nil
			}
		}
		// The first may follow one that was not read.
		if r.writes = append(r.writes, w.recentWrite); !w.isWhole || i == 0 && r.Head.Revision > lastRevisions {
			r.writes, r.before = nil, LastWrite{w.revision, w.nonce}
		}
	}
	for _, w := range r.writes {
		if len(w.blobs) > 0 {
			r.firstBlobID = min(r.firstBlobID, w.blobs[0].ID)
		}
		if w.header.ThreadTS == r.greatest && w.header.Namespace == "" {
			r.latest = r.greatest
		}
	}
}
