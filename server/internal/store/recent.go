package store

import (
	"slices"
	"strings"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/feed"
)

// recent is what a node remembers of a workflow that it writes to: all that the next write depends on, and the last
// few writes themselves. It is exactly true while the workflow's row has its version, and is never believed without
// a check of that. Once it is in the cache it does not change, though a copy may append to its slices.
type recent struct {
	Workflow
	key                     string
	version                 int64
	lastBlobID, lastPending int64
	run                     Run
	summary                 storedSummary
	// greatest is the greatest name of any checkpoint or parent. A checkpoint above it is new, and has no child.
	greatest string
	// greatestPending is the greatest checkpoint that has pending writes.
	greatestPending string

	writes      []recentWrite // all that came after before. Each brought a new checkpoint
	before      LastWrite
	firstBlobID int64  // those writes have all blobs from this one on
	latest      string // the greatest top-level checkpoint, if that is known to be among them
	packs       []Pack // the newest, by rising id. The first may lack its Data
}

type recentWrite struct {
	header Header
	nonce  int64
	blobs  []recentBlob
}

type recentBlob struct {
	fold.Blob
	data []byte
}

// forgetWrites takes the head for the last write. If it is none, no reader names it.
func (r *recent) forgetWrites() {
	r.writes, r.before, r.firstBlobID, r.latest = nil, LastWrite{r.Head.Revision, r.Head.Nonce}, r.lastBlobID+1, ""
}

// isAt compares more than the version, which is the same for all workflows that an upgrade has found.
func (r *recent) isAt(other *recent) bool {
	return r.version == other.version && r.Workflow == other.Workflow && r.lastBlobID == other.lastBlobID
}

const (
	recentMemory = 32 << 20
	// Enough for the few turns that a short chat has, and for what the next turn of a long one refers to.
	recentWrites, recentWriteBytes, recentPackBytes = 64, 128 << 10, 128 << 10
)

// remember keeps a workflow as it has just been read or committed, without the older of its writes and packs.
func (s *Store) remember(r recent) {
	writes, writeBytes := newestWithin(r.writes, recentWriteBytes, recentWrite.weight)
	if dropped := len(r.writes) - min(writes, recentWrites); dropped > 0 {
		for _, write := range r.writes[:dropped] {
			r.before = LastWrite{write.header.ID, write.nonce}
			if len(write.blobs) > 0 {
				r.firstBlobID = write.blobs[len(write.blobs)-1].ID + 1
			}
		}
		r.writes = slices.Clone(r.writes[dropped:])
	}
	packs, packBytes := newestWithin(r.packs, recentPackBytes, func(p Pack) int { return 64 + len(p.Index) + cap(p.Data) })
	if packs < len(r.packs) {
		r.packs = slices.Clone(r.packs[len(r.packs)-packs-1:])
		r.packs[0].Data, packBytes = nil, packBytes+len(r.packs[0].Index)
	}
	const ownWeight = 2 << 10
	texts := len(r.key) + len(r.run.Error) + len(r.run.Interrupts) + len(r.summary.LastMessage) + len(r.summary.Status)
	s.recent.Put(r.ID, &r, ownWeight+texts+writeBytes+packBytes)
}

// newestWithin counts the last items that together weigh no more than a limit.
func newestWithin[T any](items []T, limit int, weigh func(T) int) (count, weight int) {
	for _, item := range slices.Backward(items) {
		if weight+weigh(item) > limit {
			break
		}
		count, weight = count+1, weight+weigh(item)
	}
	return count, weight
}

func (w recentWrite) weight() int {
	h := w.header
	weight := 256 + len(h.ThreadTS) + len(h.ParentTS) + len(h.Namespace) + len(h.Metadata) + len(h.Checkpoint)
	for _, name := range h.ChannelKeys {
		weight += 16 + len(name)
	}
	for _, blob := range w.blobs {
		weight += 192 + len(blob.Channel) + len(blob.Version) + len(blob.data)
	}
	return weight
}

// forgetChanged spares the next write a try that would fail.
func (s *Store) forgetChanged(change feed.Change) {
	if change.Remote && change.Kind != feed.Drafts || change.Kind == feed.Deleted {
		s.recent.Remove(change.Workflow)
	}
}

// detach copies strings that may be parts of a request's body, which they would keep in memory.
func detach(texts ...*string) {
	for _, text := range texts {
		*text = strings.Clone(*text)
	}
}

// header returns a checkpoint's header or none, unless only the database can tell.
func (r *recent) header(threadTS string) (found []Header, known bool) {
	for _, write := range slices.Backward(r.writes) {
		if write.header.ThreadTS == threadTS {
			return []Header{write.header}, true
		}
	}
	return nil, threadTS == "" || threadTS > r.greatest || r.before.Revision == 0
}

// changes is Store.Changes, unless the write is older than those that are remembered.
func (r *recent) changes(since LastWrite) (c Changes, known bool) {
	first := 1 + slices.IndexFunc(r.writes, func(w recentWrite) bool { return since == LastWrite{w.header.ID, w.nonce} })
	if first == 0 && since != r.before {
		return c, false
	}
	c = Changes{Exists: true, Workflow: r.Workflow, Continues: true, LastWrite: since}
	for _, write := range r.writes[first:] {
		h := write.header
		c.LastWrite = LastWrite{h.ID, write.nonce}
		c.Checkpoints = append(c.Checkpoints, fold.Checkpoint{ThreadTS: h.ThreadTS, ParentTS: h.ParentTS, Nested: h.Namespace != "", Group: h.Group})
		c.CheckpointRevisions = append(c.CheckpointRevisions, h.ID)
		for _, blob := range write.blobs {
			c.Blobs, c.BlobRevisions = append(c.Blobs, blob.Blob), append(c.BlobRevisions, h.ID)
		}
	}
	return c, true
}

func (r *recent) blobs(span Span) (rows []BlobRow) {
	for _, write := range r.writes {
		for _, blob := range write.blobs {
			if span.Workflow == r.ID && span.First <= blob.ID && blob.ID <= span.Last && blob.Channel == span.Channel {
				rows = append(rows, BlobRow{Workflow: r.ID, ID: blob.ID, SHA256: blob.SHA256, Data: blob.data})
			}
		}
	}
	return rows
}

// wholePacks returns the packs that have their Data. No other pack lies between two of them.
func (r *recent) wholePacks() []Pack {
	if len(r.packs) > 0 && r.packs[0].Data == nil {
		return r.packs[1:]
	}
	return r.packs
}

// spansOutside returns the parts of some spans that do not lie in another.
func spansOutside(spans []Span, known Span) (others []Span) {
	for _, span := range spans {
		if span.Workflow != known.Workflow || known.Last < known.First {
			others = append(others, span)
			continue
		}
		below, above := span, span
		below.Last, above.First = min(span.Last, known.First-1), max(span.First, known.Last+1)
		for _, part := range []Span{below, above} {
			if part.First <= part.Last {
				others = append(others, part)
			}
		}
	}
	return others
}
