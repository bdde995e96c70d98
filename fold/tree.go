package fold

import (
	"slices"

	rules "github.com/chatfold/chatfold/internal/fold"
)

// Tree is a workflow's metadata: its checkpoints, and which blobs each wrote. It decides what a fold
// must read. Even its reading methods may update what it has derived, so they need a lock too.
type Tree struct {
	tree   *rules.Tree
	blobs  map[*rules.Blob]*Blob // so that a blob is always the same pointer
	latest *Chain
}

// NewTree returns an empty tree, whose cursors are valid under this view alone.
func NewTree(view *View) *Tree {
	return &Tree{tree: rules.NewTree((*rules.View)(view), 0), blobs: map[*rules.Blob]*Blob{}, latest: &Chain{}}
}

// Add takes checkpoints that are new or were sent again, and new blobs. Each blob's checkpoint must
// be known by then. Checkpoints in order of writing that continue the latest chain, or a nested lineage,
// take time that does not depend on the tree's size.
func (t *Tree) Add(checkpoints []Checkpoint, blobs []Blob) {
	t.tree.Add(
		convert(checkpoints, func(c Checkpoint) rules.Checkpoint { return rules.Checkpoint(c) }),
		convert(blobs, func(b Blob) rules.Blob { return *b.internal() }),
	)
}

func (t *Tree) blob(b *rules.Blob) *Blob {
	if t.blobs[b] == nil {
		t.blobs[b] = &Blob{
			ID: b.ID, ThreadTS: b.ThreadTS, ParentTS: b.ParentTS, Channel: b.Channel, Version: b.Version,
			Action: Action(b.Action), SHA256: b.SHA256, StoredSize: b.StoredSize, InflatedSize: b.InflatedSize,
		}
	}
	return t.blobs[b]
}

// Wrote reports whether a checkpoint has a blob in a channel.
func (t *Tree) Wrote(threadTS, channel string) bool { return t.tree.Wrote(threadTS, channel) }

// Cursor says what a history was folded from: the chat blobs on a checkpoint's chain with ids up to
// MaxBlobID, dropped snapshots included. The zero value stands for no history.
type Cursor struct {
	ThreadTS  string `json:"thread_ts"`
	MaxBlobID int64  `json:"max_blob_id"`
	BlobCount int    `json:"blob_count"`
	Digest    string `json:"digest"`
}

// Chain is what the history of one checkpoint is folded from. It never changes, and goroutines may
// share it. The chain of a workflow without checkpoints has a zero Cursor.
type Chain struct {
	Cursor       Cursor
	Blobs        []*Blob        // the chat blobs in history order, one per step
	Alternatives map[string]int // the counts above 0, by thread_ts
	Incomplete   bool           // the walk stopped at a missing parent

	chain *rules.Chain
}

func newChain(chain *rules.Chain, blobs []*Blob) *Chain {
	return &Chain{Cursor: Cursor(chain.Cursor), Blobs: blobs, Alternatives: chain.Alternatives, Incomplete: chain.Incomplete, chain: chain}
}

// Latest returns the chain of the greatest thread_ts in the top-level lineage.
func (t *Tree) Latest() *Chain {
	latest, blobs := t.tree.Latest(), t.latest.Blobs
	if latest == t.latest.chain {
		return t.latest
	}
	keep, _ := t.tree.Keep(rules.Cursor(t.latest.Cursor), latest)
	if keep < len(blobs) {
		blobs = slices.Clone(blobs[:keep]) // earlier chains share the array, so only its end may be written
	}
	t.latest = newChain(latest, append(blobs, convert(latest.Blobs[keep:], t.blob)...))
	return t.latest
}

// Chain returns a checkpoint's chain, or nil if it is unknown.
func (t *Tree) Chain(threadTS string) *Chain {
	switch chain := t.tree.Chain(threadTS); chain {
	case nil:
		return nil
	case t.tree.Latest():
		return t.Latest()
	default:
		return newChain(chain, convert(chain.Blobs, t.blob))
	}
}

// Keep returns how many steps of the history that a cursor stands for are also the first steps of the
// chain's history. It is 0 if the cursor covers other blobs today than when it was made.
func (t *Tree) Keep(cursor Cursor, chain *Chain) int {
	known := chain.chain
	if known == nil { // the caller made the chain
		known = &rules.Chain{Cursor: rules.Cursor(chain.Cursor), Blobs: convert(chain.Blobs, (*Blob).internal)}
	}
	keep, _ := t.tree.Keep(rules.Cursor(cursor), known)
	return keep
}

// Channel is the blobs to fold for one channel, in order.
type Channel struct {
	Name  string
	Blobs []*Blob
}

func (t *Tree) channel(c rules.Channel) Channel { return Channel{c.Name, convert(c.Blobs, t.blob)} }

// State returns the blobs that a checkpoint's channel_values are folded from: for each channel its
// last snapshot and what follows. Only live channels that are asked for count; nil means all.
func (t *Tree) State(threadTS string, live, asked []string) []Channel {
	return convert(t.tree.State(threadTS, live, asked), t.channel)
}

// Trace returns every blob on the latest chain, for the channels that are asked for; nil means all.
func (t *Tree) Trace(asked []string) []Channel { return convert(t.tree.Trace(asked), t.channel) }

// Span is all the blobs of a channel with ids from First to Last.
type Span struct {
	Channel     string
	First, Last int64
}

// Spans describes a set of this tree's blobs in as few spans as hold no other blob, by channel and id.
// A store can then read a chain without a list of it.
func (t *Tree) Spans(blobs []*Blob) []Span {
	return convert(t.tree.Spans(convert(blobs, (*Blob).internal)), func(span rules.Span) Span { return Span(span) })
}
