package fold

import (
	"cmp"
	"slices"
)

// Tree is a workflow's metadata: its checkpoints, and which blobs each wrote. It decides what a fold
// must read. Even its reading methods may update what it has derived, so they need a lock too.
type Tree struct {
	salt     digest
	nodes    map[string]*node
	channels map[string][]*slot // by the id of each slot's first blob
	ids      map[string][]int64 // each channel's blob ids, sorted
	lastID   int64
	lastAt   string // the greatest top-level thread_ts

	// The rest is derived. Appending to the latest chain extends it; anything else makes it stale.
	stale    bool
	awaited  map[string]bool    // missing parents
	siblings map[string][]*node // checkpoints that wrote a chat blob, by chat parent
	path     []*node            // the latest chain, oldest first
	latest   *Chain
}

type node struct {
	Checkpoint
	slots []*slot

	linked     bool // false only while it is being added
	parent     *node
	lastChild  *node // the one with the greatest thread_ts
	depth      int   // ancestors that can be reached
	groupDepth int   // depth at which its run of one current_thread starts
	chatParent string
}

// slot holds the delta and the snapshot that share a checkpoint, channel and version. One may be nil.
type slot struct {
	node            *node
	first           *Blob
	delta, snapshot *Blob
}

// NewTree returns an empty tree, whose cursors are valid under this view alone.
func NewTree(view *View) *Tree {
	return &Tree{
		salt: view.salt(), stale: true,
		nodes: map[string]*node{}, channels: map[string][]*slot{}, ids: map[string][]int64{},
	}
}

// Add takes checkpoints that are new or were sent again, and new blobs. Each blob's checkpoint must
// be known by then. Checkpoints in order of writing that continue the latest chain, or a nested lineage,
// take time that does not depend on the tree's size.
func (t *Tree) Add(checkpoints []Checkpoint, blobs []Blob) {
	added := t.addCheckpoints(checkpoints)
	t.addBlobs(slices.Clone(blobs))
	if t.stale {
		return
	}
	for _, n := range added {
		if t.link(n); n.Nested {
			t.stale = t.stale || t.alternativesOf(n) > 0 // one of them may be on the latest chain
			continue
		}
		t.path, t.lastAt = append(t.path, n), n.ThreadTS
		t.latest = t.latest.extended(t, n)
	}
}

func (t *Tree) addCheckpoints(checkpoints []Checkpoint) (added []*node) {
	tip := t.lastAt
	for _, checkpoint := range checkpoints {
		if known := t.nodes[checkpoint.ThreadTS]; known != nil {
			t.stale = t.stale || known.Checkpoint != checkpoint
			known.Checkpoint = checkpoint
			continue
		}
		n := &node{Checkpoint: checkpoint}
		appends := n.ParentTS == "" || t.nodes[n.ParentTS] != nil
		if !n.Nested {
			appends, tip = n.ParentTS == tip && n.ThreadTS > tip, n.ThreadTS
		}
		t.stale = t.stale || !appends || t.awaited[n.ThreadTS]
		t.nodes[n.ThreadTS], added = n, append(added, n)
	}
	return added
}

func (t *Tree) addBlobs(blobs []Blob) {
	slices.SortFunc(blobs, func(a, b Blob) int { return cmp.Compare(a.ID, b.ID) })
	lastWriter := ""
	for i := range blobs {
		blob := &blobs[i]
		if !t.attach(blob) || blob.Channel != ChatChannel {
			continue
		}
		n := t.nodes[blob.ThreadTS]
		if t.stale = t.stale || n.linked || blob.ID != t.lastID; !n.Nested {
			t.stale, lastWriter = t.stale || n.ThreadTS < lastWriter, n.ThreadTS
		}
	}
}

// attach files a blob under its checkpoint and channel, unless that place is unknown or taken.
func (t *Tree) attach(blob *Blob) bool {
	n := t.nodes[blob.ThreadTS]
	if n == nil {
		return false
	}
	blob.ThreadTS, blob.ParentTS = n.ThreadTS, n.ParentTS
	at := slices.IndexFunc(n.slots, func(s *slot) bool {
		return s.first.Channel == blob.Channel && s.first.Version == blob.Version
	})
	if at < 0 {
		at = len(n.slots)
		n.slots = append(n.slots, &slot{node: n, first: blob})
		t.channels[blob.Channel] = append(t.channels[blob.Channel], n.slots[at])
	}
	s := n.slots[at]
	place := &s.delta
	if blob.Action == Snapshot {
		place = &s.snapshot
	}
	if *place != nil {
		return false
	}
	*place = blob
	if blob.ID < s.first.ID {
		s.first = blob
	}
	t.ids[blob.Channel] = append(t.ids[blob.Channel], blob.ID)
	if blob.ID < t.lastID {
		slices.Sort(t.ids[blob.Channel])
		slices.SortFunc(t.channels[blob.Channel], func(a, b *slot) int { return cmp.Compare(a.first.ID, b.first.ID) })
	}
	t.lastID = max(t.lastID, blob.ID)
	return true
}

// refresh derives everything anew, if anything but appending happened.
func (t *Tree) refresh() {
	if !t.stale {
		return
	}
	t.stale, t.awaited, t.siblings = false, map[string]bool{}, make(map[string][]*node, len(t.nodes))
	children := make(map[string][]*node, len(t.nodes))
	queue := make([]*node, 0, len(t.nodes))
	var last *node
	for _, n := range t.nodes {
		n.parent, n.lastChild, n.depth, n.groupDepth, n.chatParent = nil, nil, 0, 0, ""
		if t.nodes[n.ParentTS] == nil {
			queue = append(queue, n)
		} else {
			children[n.ParentTS] = append(children[n.ParentTS], n)
		}
		if !n.Nested && (last == nil || n.ThreadTS > last.ThreadTS) {
			last = n
		}
	}
	// Checkpoints on a cycle, which the server refuses, are never reached and so stay roots.
	for i := 0; i < len(queue); i++ {
		t.link(queue[i])
		queue = append(queue, children[queue[i].ThreadTS]...)
	}
	t.path, t.lastAt = nil, ""
	if last != nil {
		t.path, t.lastAt = t.pathTo(last), last.ThreadTS
	}
	t.latest = t.chainOf(t.path)
}

// link derives a checkpoint's place from its parent's.
func (t *Tree) link(n *node) {
	n.linked, n.parent, n.chatParent = true, t.nodes[n.ParentTS], n.ParentTS
	if parent := n.parent; parent != nil {
		n.depth, n.groupDepth = parent.depth+1, parent.groupDepth
		if n.Group != parent.Group {
			n.groupDepth = n.depth
		}
		if parent.lastChild == nil || parent.lastChild.ThreadTS < n.ThreadTS {
			parent.lastChild = n
		}
		if parent.ParentTS != "" && !parent.wrote(ChatChannel) {
			n.chatParent = parent.chatParent
		}
	} else if n.ParentTS != "" {
		t.awaited[n.ParentTS] = true
	}
	if n.chatParent != "" && n.wrote(ChatChannel) {
		t.siblings[n.chatParent] = append(t.siblings[n.chatParent], n)
	}
}

func (n *node) wrote(channel string) bool {
	return slices.ContainsFunc(n.slots, func(s *slot) bool { return s.first.Channel == channel })
}

// isOn reports whether n is one of a path's checkpoints.
func (n *node) isOn(path []*node) bool { return n.depth < len(path) && path[n.depth] == n }

// pathTo returns a checkpoint's chain, oldest first. The caller must not change it.
func (t *Tree) pathTo(n *node) []*node {
	if n.isOn(t.path) {
		return t.path[:n.depth+1]
	}
	path := make([]*node, n.depth+1)
	for ; n != nil; n = n.parent {
		path[n.depth] = n
	}
	return path
}

// pathOf is pathTo by name. It is empty for an unknown checkpoint.
func (t *Tree) pathOf(threadTS string) []*node {
	t.refresh()
	if n := t.nodes[threadTS]; n != nil {
		return t.pathTo(n)
	}
	return nil
}

// Wrote reports whether a checkpoint has a blob in a channel.
func (t *Tree) Wrote(threadTS, channel string) bool {
	n := t.nodes[threadTS]
	return n != nil && n.wrote(channel)
}
