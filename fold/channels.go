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
	path := t.pathOf(threadTS)
	if path == nil {
		return nil
	}
	wanted := t.wanted(live, asked)
	var state []Channel
	anchored := true
	for _, name := range wanted {
		blobs := t.sinceSnapshot(name, path, path[len(path)-1].groupDepth)
		state = append(state, Channel{name, blobs})
		if len(blobs) == 0 || blobs[0].Action != Snapshot {
			// Without channel_keys, a channel that the chain never wrote is not live.
			anchored = anchored && live == nil && len(t.sinceSnapshot(name, path, 0)) == 0
		}
	}
	if !anchored {
		for i, name := range wanted {
			state[i].Blobs = t.sinceSnapshot(name, path, 0)
		}
	}
	return slices.DeleteFunc(state, func(c Channel) bool { return len(c.Blobs) == 0 })
}

// Trace returns every blob on the latest chain, for the channels that are asked for; nil means all.
func (t *Tree) Trace(asked []string) []Channel {
	t.refresh()
	var trace []Channel
	for _, name := range t.wanted(nil, asked) {
		var blobs []*Blob
		for _, s := range t.channels[name] {
			if s.node.isOn(t.path) {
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
		names = slices.Collect(maps.Keys(t.channels))
	case live == nil:
		names = slices.Clone(asked)
	case asked != nil:
		names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(asked, name) })
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// sinceSnapshot returns a channel's blobs on a path from a depth on, starting at the last snapshot.
func (t *Tree) sinceSnapshot(channel string, path []*node, depth int) []*Blob {
	var blobs []*Blob
	for _, s := range slices.Backward(t.channels[channel]) {
		if s.node.depth >= depth && s.node.isOn(path) {
			if blobs = append(blobs, s.forState()); s.snapshot != nil {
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
	for _, blob := range slices.Compact(blobs) {
		if len(following) > 0 && following[0] == blob.ID {
			spans[len(spans)-1].Last, following = blob.ID, following[1:]
			continue
		}
		ids := t.ids[blob.Channel]
		at, _ := slices.BinarySearch(ids, blob.ID+1)
		spans, following = append(spans, Span{blob.Channel, blob.ID, blob.ID}), ids[at:]
	}
	return spans
}
