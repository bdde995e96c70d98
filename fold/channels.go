package fold

import (
	"cmp"
	"maps"
	"slices"
)

// Channel is the blobs to fold for one channel, in order.
type Channel struct {
	Name  string
	Blobs []*Blob
}

func (s *slot) forState() *Blob { return cmp.Or(s.snapshot, s.delta) }

func (s *slot) forTrace() *Blob { return cmp.Or(s.delta, s.snapshot) }

// State returns the blobs that a checkpoint's channel_values are folded from: for each channel its
// last snapshot and what follows. Only live channels that are asked for count; nil means all.
func (t *Tree) State(threadTS string, live, asked []string) []Channel {
	t.refresh()
	n := t.nodes[threadTS]
	if n == nil {
		return nil
	}
	path, wanted := t.routeTo(n), t.wanted(live, asked)
	oldest := int32(0) // the depth of the first checkpoint that counts
	if n.whole != nil {
		oldest = n.whole.depth
	}
	var state []Channel
	groupSuffices := true
	for _, name := range wanted {
		blobs := t.sinceSnapshot(name, path, max(oldest, n.groupDepth))
		state = append(state, Channel{name, blobs})
		if len(blobs) == 0 || blobs[0].Action != Snapshot {
			// Without channel_keys, a channel that the chain never wrote is not live.
			groupSuffices = groupSuffices && live == nil && len(t.sinceSnapshot(name, path, oldest)) == 0
		}
	}
	if !groupSuffices {
		for i, name := range wanted {
			state[i].Blobs = t.sinceSnapshot(name, path, oldest)
		}
	}
	return slices.DeleteFunc(state, func(c Channel) bool { return len(c.Blobs) == 0 })
}

// StateIsIncomplete reports whether a checkpoint's state needs an ancestor that has not arrived.
func (t *Tree) StateIsIncomplete(threadTS string, live []string) bool {
	t.refresh()
	n := t.nodes[threadTS]
	if n == nil || n.root.ParentTS == "" || n.whole != nil {
		return false
	}
	path := t.routeTo(n)
	return live == nil || slices.ContainsFunc(live, func(name string) bool {
		blobs := t.sinceSnapshot(name, path, 0)
		return len(blobs) == 0 || blobs[0].Action != Snapshot
	})
}

// Trace returns every blob on the latest chain, for the channels that are asked for; nil means all.
func (t *Tree) Trace(asked []string) []Channel {
	t.refresh()
	var trace []Channel
	for _, name := range t.wanted(nil, asked) {
		var blobs []*Blob
		for _, s := range t.slotsOf(name) {
			if t.latest.has(s.node) {
				blobs = append(blobs, s.forTrace())
			}
		}
		if blobs != nil {
			trace = append(trace, Channel{name, blobs})
		}
	}
	return trace
}

// wanted returns the names that are both live and asked for, sorted.
func (t *Tree) wanted(live, asked []string) []string {
	names := slices.Clone(live)
	switch {
	case live == nil && asked == nil:
		names = slices.DeleteFunc(slices.Collect(maps.Keys(t.channels)), func(name string) bool { return name == AttachmentChannel })
	case live == nil:
		names = slices.Clone(asked)
	case asked != nil:
		names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(asked, name) })
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (t *Tree) slotsOf(channel string) []*slot {
	if c := t.channels[channel]; c != nil {
		return c.slots
	}
	return nil
}

// sinceSnapshot returns a channel's blobs on a path from a depth on, starting at the last snapshot.
func (t *Tree) sinceSnapshot(channel string, path route, depth int32) []*Blob {
	var blobs []*Blob
	for _, s := range slices.Backward(t.slotsOf(channel)) {
		if s.node.depth >= depth && path.has(s.node) {
			blobs = append(blobs, s.forState())
			if s.snapshot != nil {
				break
			}
		}
	}
	slices.Reverse(blobs)
	return blobs
}

// Span is all the blobs of a channel with ids from First to Last.
type Span struct {
	Channel     string
	First, Last int64
}

// Spans describes a set of this tree's blobs in as few spans as hold no other blob, by channel and id.
// A store can then read a chain without a list of it.
func (t *Tree) Spans(blobs []*Blob) []Span {
	blobs = slices.Clone(blobs)
	slices.SortFunc(blobs, func(a, b *Blob) int { return cmp.Or(cmp.Compare(a.Channel, b.Channel), cmp.Compare(a.ID, b.ID)) })
	var spans []Span
	var following []int64 // the ids in the open span's channel that come after it
	for _, blob := range slices.CompactFunc(blobs, func(a, b *Blob) bool { return a.ID == b.ID }) {
		if len(following) > 0 && following[0] == blob.ID {
			spans[len(spans)-1].Last, following = blob.ID, following[1:]
			continue
		}
		var ids []int64
		if c := t.channels[blob.Channel]; c != nil {
			ids = c.ids
		}
		at, _ := slices.BinarySearch(ids, blob.ID+1)
		spans, following = append(spans, Span{blob.Channel, blob.ID, blob.ID}), ids[at:]
	}
	return spans
}
