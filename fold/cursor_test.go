package fold_test

import (
	"testing"

	"github.com/chatfold/chatfold/fold"
)

func TestKeep(t *testing.T) {
	abc := func() *chat { return line("a", "b", "c") }
	snapshotInB := func() *chat { return line("a").write("b", "a", fold.Snapshot).write("c", "b", fold.Delta) }
	for name, test := range map[string]struct {
		before, after *chat
		want          int
	}{
		"nothing new keeps all":                       {abc(), abc(), 3},
		"an append keeps all":                         {abc(), line("a", "b", "c", "d"), 3},
		"a fork keeps the shared steps":               {abc(), abc().write("d", "b", fold.Delta), 2},
		"a new root keeps nothing":                    {abc(), abc().write("d", "", fold.Delta), 0},
		"a retry into an old checkpoint keeps all":    {abc(), abc().blob(90, "a", "2", fold.Delta), 3},
		"a late snapshot under a delta keeps all":     {abc(), abc().blob(90, "b", "1", fold.Snapshot), 3},
		"a late delta rewinds to the snapshot":        {snapshotInB(), snapshotInB().blob(90, "b", "1", fold.Delta), 1},
		"an id that commits late keeps nothing":       {abc(), abc().blob(15, "a", "2", fold.Delta), 0},
		"a dropped snapshot that commits late counts": {abc(), abc().blob(15, "b", "1", fold.Snapshot), 0},
		"a late commit elsewhere keeps all":           {abc(), abc().write("aa", "a").blob(15, "aa", "1", fold.Delta), 3},
		"a hole that heals keeps nothing": {
			line("a").write("c", "b", fold.Delta), line("a").write("c", "b", fold.Delta).write("b", "a", fold.Delta), 0,
		},
		"a restored database keeps nothing": {abc(), line("a", "b"), 0},
	} {
		if got := test.after.keep(test.before.cursor()); got != test.want {
			t.Errorf("%s: keep = %d, want %d", name, got, test.want)
		}
	}
}

func TestACursorOfOtherBlobsKeepsNothing(t *testing.T) {
	for name, change := range map[string]func(*chat){
		"id": func(c *chat) { c.blobs[1].ID++ },
		"checkpoint": func(c *chat) {
			c.checkpoints[1].ThreadTS, c.blobs[1].ThreadTS, c.checkpoints[2].ParentTS = "B", "B", "B"
		},
		"parent":      func(c *chat) { c.checkpoints[0].ParentTS = "missing" },
		"version":     func(c *chat) { c.blobs[1].Version = "2" },
		"step_action": func(c *chat) { c.blobs[1].Action = fold.Snapshot },
		"data":        func(c *chat) { c.blobs[1].SHA256[0]++ },
	} {
		// No blob names b as its parent, so that each change touches one part of the digest.
		build := func() *chat { return line("a", "b").write("c", "b").write("d", "c", fold.Delta) }
		other := build()
		change(other)
		if got := build().keep(other.cursor()); got != 0 {
			t.Errorf("another %s: keep = %d, want 0", name, got)
		}
	}
}

func TestAnAlteredCursorKeepsNothing(t *testing.T) {
	for name, change := range map[string]func(*fold.Cursor){
		"blob_count":  func(c *fold.Cursor) { c.BlobCount++ },
		"digest":      func(c *fold.Cursor) { c.Digest = "0" + c.Digest },
		"max_blob_id": func(c *fold.Cursor) { c.MaxBlobID-- },
		"thread_ts":   func(c *fold.Cursor) { c.ThreadTS = "unknown" },
	} {
		cursor := line("a", "b").cursor()
		change(&cursor)
		if got := line("a", "b").keep(cursor); got != 0 {
			t.Errorf("another %s: keep = %d, want 0", name, got)
		}
	}
}

func TestACursorFromAnotherViewKeepsNothing(t *testing.T) {
	c := line("a", "b")
	for _, other := range []*fold.View{fold.NewView([]string{"x"}, nil), fold.NewView(nil, []string{"x"})} {
		tree := fold.NewTree(other, 0)
		tree.Add(c.checkpoints, c.blobs)
		if got := tree.Keep(c.cursor(), tree.Latest()); got != 0 {
			t.Errorf("keep = %d, want 0", got)
		}
	}
}

// A digest that changes makes every browser fetch every chat again. It must when Version does.
func TestTheDigestIsPinnedToTheFoldVersion(t *testing.T) {
	want := map[int]string{1: "d5f7a39a7717f0065fcffe1d53e96e12"}[fold.Version]
	if got := line("a", "b").cursor().Digest; got != want {
		t.Errorf("digest = %s, want %s", got, want)
	}
}
