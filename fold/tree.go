package fold

import (
	"cmp"
	"slices"
	"strings"
)

// Tree is a workflow's metadata: its checkpoints, and which blobs each wrote. It decides what a fold
// must read, and holds no blob's data.
//
// It has two layers. Add files what was written: nodes, their slots, and the same slots by channel.
// From that, refresh derives each node's lineage from its parent's, and then the latest chain. Add only
// lists the nodes that it touched in dirty, and refresh derives those and their descendants again, so a
// write costs what it changes and not the size of the tree. Every reading method begins with refresh,
// and therefore needs a lock just as Add does.
type Tree struct {
	salt        digest
	nodes       map[string]*node
	orphans     map[string][]*node // nodes whose parent has not arrived, by its thread_ts
	channels    map[string]*channel
	crowded     map[*node]map[slotKey]*slot // the slots of nodes that have too many to search
	attachments map[string]*Blob            // by version
	tip         *node                       // the top-level node with the greatest thread_ts

	dirty []*node
	clock int64 // counts the refreshes that had work to do

	groups   attemptGroups
	latest   line
	previous line // a longer line with another root, to which the latest may well return
}

type node struct {
	Checkpoint
	slots []*slot

	parent, firstChild, nextSibling *node
	wroteChat, isWhole, dirty       bool
	lineage
}

// slot holds the delta and the snapshot that share a checkpoint, channel and version. One may be nil.
type slot struct {
	node            *node
	first           *Blob
	delta, snapshot *Blob
}

type slotKey struct{ channel, version string }

type channel struct {
	name     string
	slots    []*slot // by the id of each slot's first blob
	ids      []int64 // of all its blobs, sorted
	unsorted bool    // only during Add
}

// NewTree returns an empty tree, whose cursors are valid under this view and in this epoch alone.
func NewTree(view *View, epoch int64) *Tree {
	return &Tree{
		salt: saltOf(view, epoch), nodes: map[string]*node{}, orphans: map[string][]*node{}, channels: map[string]*channel{},
		crowded: map[*node]map[slotKey]*slot{}, attachments: map[string]*Blob{},
		groups: newAttemptGroups(), latest: line{chain: &Chain{}}, previous: line{chain: &Chain{}},
	}
}

// Add takes checkpoints that are new or were sent again, and new blobs. Each blob's checkpoint must
// be known by then. The tree keeps the slice of blobs, and changes it.
func (t *Tree) Add(checkpoints []Checkpoint, blobs []Blob) {
	if len(t.nodes) == 0 {
		t.nodes = make(map[string]*node, len(checkpoints))
	}
	for _, checkpoint := range checkpoints {
		t.addCheckpoint(checkpoint)
	}
	byID := make([]*Blob, len(blobs))
	for i := range blobs {
		byID[i] = &blobs[i]
	}
	slices.SortFunc(byID, CompareIDs)
	var unsorted []*channel
	for _, blob := range byID {
		if c := t.addBlob(blob); c != nil && !c.unsorted && len(c.ids) > 1 && blob.ID < c.ids[len(c.ids)-2] {
			c.unsorted, unsorted = true, append(unsorted, c)
		}
	}
	for _, c := range unsorted {
		slices.Sort(c.ids)
		slices.SortFunc(c.slots, func(a, b *slot) int { return CompareIDs(a.first, b.first) })
		c.unsorted = false
	}
}

// CompareIDs puts blobs in the order of their writing.
func CompareIDs(a, b *Blob) int { return cmp.Compare(a.ID, b.ID) }

func (t *Tree) addCheckpoint(checkpoint Checkpoint) {
	n := t.nodes[checkpoint.ThreadTS]
	switch {
	case n == nil:
		n = &node{Checkpoint: checkpoint}
		t.nodes[n.ThreadTS] = n
		t.join(n)
		for _, child := range t.orphans[n.ThreadTS] {
			t.join(child)
		}
		delete(t.orphans, n.ThreadTS)
	case n.Checkpoint != checkpoint: // rare enough to join all nodes anew
		n.Checkpoint, t.tip = checkpoint, nil
		clear(t.orphans)
		for _, other := range t.nodes {
			other.parent, other.firstChild, other.nextSibling = nil, nil, nil
		}
		for _, other := range t.nodes {
			t.join(other)
		}
	}
}

// join makes a node its parent's child, or has it wait for that parent.
func (t *Tree) join(n *node) {
	n.parent = t.nodes[n.ParentTS]
	if n.parent != nil {
		n.ParentTS = n.parent.ThreadTS // one copy of the text
		n.nextSibling, n.parent.firstChild = n.parent.firstChild, n
	} else if n.ParentTS != "" {
		t.orphans[n.ParentTS] = append(t.orphans[n.ParentTS], n)
	}
	if !n.Nested && (t.tip == nil || n.ThreadTS > t.tip.ThreadTS) {
		t.tip = n
	}
	t.markDirty(n)
}

// addBlob files a blob under its checkpoint and returns its channel, unless that place is unknown or taken.
func (t *Tree) addBlob(blob *Blob) *channel {
	n := t.nodes[blob.ThreadTS]
	if n == nil {
		return nil
	}
	c := t.channels[blob.Channel]
	if c == nil {
		c = &channel{name: blob.Channel}
		t.channels[c.name] = c
	}
	blob.ThreadTS, blob.ParentTS, blob.Channel = n.ThreadTS, n.ParentTS, c.name
	s := t.slotFor(n, c, blob)
	place := &s.delta
	if blob.Action == Snapshot {
		place = &s.snapshot
	}
	if *place != nil {
		return nil
	}
	*place, c.ids = blob, append(c.ids, blob.ID)
	if blob.ID < s.first.ID {
		s.first = blob
	}
	if blob.Action == Snapshot && strings.HasPrefix(blob.Version, WholeVersion) {
		t.markDirty(n)
		n.isWhole = true
	}
	if c.name == ChatChannel {
		t.markDirty(n)
		n.wroteChat = true
	} else if c.name == AttachmentChannel && !n.Nested {
		t.attachments[blob.Version] = blob
	}
	return c
}

// slotFor finds or makes the slot of a blob.
func (t *Tree) slotFor(n *node, c *channel, blob *Blob) *slot {
	const searchable = 16
	key := slotKey{blob.Channel, blob.Version}
	if len(n.slots) < searchable {
		if at := slices.IndexFunc(n.slots, func(s *slot) bool { return s.key() == key }); at >= 0 {
			return n.slots[at]
		}
	} else if known := t.crowded[n][key]; known != nil {
		return known
	}
	s := &slot{node: n, first: blob}
	n.slots, c.slots = append(n.slots, s), append(c.slots, s)
	if len(n.slots) == searchable {
		t.crowded[n] = map[slotKey]*slot{}
	}
	if len(n.slots) >= searchable {
		index := t.crowded[n]
		for _, s := range n.slots[len(index):] {
			index[s.key()] = s
		}
	}
	return s
}

func (s *slot) key() slotKey { return slotKey{s.first.Channel, s.first.Version} }

// Wrote reports whether a checkpoint has a blob in a channel.
func (t *Tree) Wrote(threadTS, channel string) bool {
	n := t.nodes[threadTS]
	return n != nil && slices.ContainsFunc(n.slots, func(s *slot) bool { return s.first.Channel == channel })
}

// Lacks reports whether a checkpoint has not arrived, though another names it as its parent.
func (t *Tree) Lacks(threadTS string) bool { return len(t.orphans[threadTS]) > 0 }

// IsWhole reports whether a checkpoint has a blob with the WholeVersion.
func (t *Tree) IsWhole(threadTS string) bool {
	t.refresh()
	n := t.nodes[threadTS]
	return n != nil && n.whole == n
}

// Scope says which checkpoints a caller may know of.
type Scope int

// A subgraph's checkpoints are nested. What it says to itself is not for readers.
const (
	TopLevel Scope = iota
	NestedToo
)

func (s Scope) has(n *node) bool { return s == NestedToo || !n.Nested }

// Has reports whether a checkpoint is known and in a scope.
func (t *Tree) Has(threadTS string, scope Scope) bool {
	n := t.nodes[threadTS]
	return n != nil && scope.has(n)
}

// Attachment returns the blob of an attachment of the top-level lineage, or nil.
func (t *Tree) Attachment(id string) *Blob { return t.attachments[id] }
