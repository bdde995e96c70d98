package fold_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/chatfold/chatfold/fold"
)

// The functions below say the rules as plainly as they can, to hold the tree against.

func (c *chat) find(threadTS string) *fold.Checkpoint {
	if i := slices.IndexFunc(c.checkpoints, func(k fold.Checkpoint) bool { return k.ThreadTS == threadTS }); i >= 0 {
		return &c.checkpoints[i]
	}
	return nil
}

func (c *chat) plainChain(threadTS string) (chain []string) {
	for at := c.find(threadTS); at != nil; at = c.find(at.ParentTS) {
		chain = append(chain, at.ThreadTS)
	}
	return chain
}

func (c *chat) plainOrder(threadTS string) (ids []int64) {
	chain := c.plainChain(threadTS)
	for _, blob := range c.blobs {
		dropped := blob.Action == fold.Snapshot && slices.ContainsFunc(c.blobs, func(twin fold.Blob) bool {
			return twin.Action == fold.Delta && twin.ThreadTS == blob.ThreadTS && twin.Version == blob.Version
		})
		if slices.Contains(chain, blob.ThreadTS) && !dropped {
			ids = append(ids, blob.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func (c *chat) wrote(threadTS string) bool {
	return slices.ContainsFunc(c.blobs, func(blob fold.Blob) bool { return blob.ThreadTS == threadTS })
}

func (c *chat) plainChatParent(threadTS string) (parent string) {
	for at := c.find(threadTS); at != nil && at.ParentTS != ""; at = c.find(parent) {
		parent = at.ParentTS
		if c.wrote(parent) {
			break
		}
	}
	return parent
}

func (c *chat) plainAlternatives(threadTS string) map[string]int {
	counts := map[string]int{}
	for _, name := range c.plainChain(threadTS) {
		for _, other := range c.checkpoints {
			if parent := c.plainChatParent(name); other.ThreadTS != name && c.wrote(name) && c.wrote(other.ThreadTS) &&
				parent != "" && c.plainChatParent(other.ThreadTS) == parent {
				counts[name]++
			}
		}
	}
	return counts
}

func idsOf(blobs []*fold.Blob) (ids []int64) {
	for _, blob := range blobs {
		ids = append(ids, blob.ID)
	}
	return ids
}

// grow makes one random write, and returns the latest thread_ts.
func (c *chat) grow(random *rand.Rand, step int, latest string) string {
	name, parent := fmt.Sprintf("t%03d", step), latest
	earlier := fmt.Sprintf("t%03d", random.IntN(step+1))
	switch random.IntN(10) {
	case 0:
		parent = earlier // a fork, or a hole
	case 1, 2:
		name, parent = earlier, fmt.Sprintf("t%03d", random.IntN(step+1)) // a retry, or a hole that heals
	}
	if c.find(name) == nil {
		if parent >= name {
			parent = ""
		}
		c.checkpoints = append(c.checkpoints, fold.Checkpoint{ThreadTS: name, ParentTS: parent, Nested: random.IntN(15) == 0})
	}
	for i := range random.IntN(3) {
		id, version := int64(100*step+10+i), fmt.Sprint(random.IntN(2))
		action := []fold.Action{fold.Delta, fold.Snapshot}[random.IntN(2)]
		if random.IntN(12) == 0 {
			id = int64(100*random.IntN(step+1) + 20 + random.IntN(80)) // commits late
		}
		if !slices.ContainsFunc(c.blobs, func(b fold.Blob) bool {
			return b.ID == id || b.ThreadTS == name && b.Version == version && b.Action == action
		}) {
			c.blob(id, name, version, action)
		}
	}
	if c.find(name).Nested {
		return latest
	}
	return max(latest, name)
}

func TestAGrowingTreeFollowsTheRulesAndNeverKeepsAWrongStep(t *testing.T) {
	kept := 0
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		c, tree, latest := new(chat), fold.NewTree(view, 0), ""
		var earlier []*fold.Chain
		var orders [][]int64
		var checkpoints, blobs int // how many the tree has been given
		for step := range 40 {
			latest = c.grow(random, step, latest)
			if random.IntN(3) == 0 {
				continue // several writes at once
			}
			tree.Add(c.checkpoints[checkpoints:], slices.Clone(c.blobs[blobs:]))
			checkpoints, blobs = len(c.checkpoints), len(c.blobs)
			chain, order := tree.Latest(), c.plainOrder(latest)
			if !slices.Equal(idsOf(chain.Blobs), order) || !maps.Equal(chain.Alternatives, c.plainAlternatives(latest)) ||
				chain.Cursor != c.cursor() || chain.Incomplete != c.tree().Latest().Incomplete {
				t.Fatalf("seed %d, step %d: chain %+v, want order %v and alternatives %v", seed, step, chain, order, c.plainAlternatives(latest))
			}
			for i, old := range earlier {
				keep := tree.Keep(old.Cursor, chain)
				if !slices.Equal(idsOf(old.Blobs), orders[i]) || !slices.Equal(orders[i][:keep], order[:keep]) || keep != c.keep(old.Cursor) {
					t.Fatalf("seed %d, step %d: keeps %d of %v for %v; a new tree keeps %d", seed, step, keep, orders[i], order, c.keep(old.Cursor))
				}
				kept += keep
			}
			earlier, orders = append(earlier, chain), append(orders, order)
		}
	}
	if kept == 0 {
		t.Error("no cursor ever kept a step")
	}
}

func TestSpansHoldTheAskedBlobsAndNoOthers(t *testing.T) {
	tree := line("a", "b", "c").write("d", "b", fold.Delta).write("e", "d", fold.Delta).tree()
	want := []fold.Span{{Channel: fold.ChatChannel, First: 10, Last: 20}, {Channel: fold.ChatChannel, First: 40, Last: 50}}
	if got := tree.Spans(tree.Latest().Blobs); !reflect.DeepEqual(got, want) {
		t.Errorf("spans = %v, want %v", got, want)
	}
}

func TestACycleEndsTheWalk(t *testing.T) {
	chain := new(chat).write("a", "b", fold.Delta).write("b", "a", fold.Delta).tree().Latest()
	if !chain.Incomplete || len(chain.Blobs) != 1 {
		t.Errorf("chain = %+v, want the latest checkpoint alone, and incomplete", chain)
	}
}

func TestStateIgnoresALateBlobOutsideItsGroupUnlessAChannelLacksASnapshot(t *testing.T) {
	c := line("a").write("b", "a", fold.Snapshot).blob(90, "a", "2", fold.Delta)
	c.checkpoints[1].Group = 1
	for _, test := range []struct {
		live []string
		want []int64
	}{{[]string{fold.ChatChannel}, []int64{20}}, {[]string{fold.ChatChannel, "plan"}, []int64{20, 90}}} {
		state := c.tree().State("b", test.live, nil)
		if got := idsOf(state[0].Blobs); cmp.Or(len(state)-1, slices.Compare(got, test.want)) != 0 {
			t.Errorf("with %v live, state = %v, want blobs %v", test.live, state, test.want)
		}
	}
}

func TestATreeRecoversOnceACycleIsBroken(t *testing.T) {
	tree := fold.NewTree(nil, 0)
	tree.Add([]fold.Checkpoint{{ThreadTS: "a", ParentTS: "b"}, {ThreadTS: "b", ParentTS: "a"}}, nil)
	tree.Latest()
	tree.Add([]fold.Checkpoint{{ThreadTS: "a"}}, nil)
	if chain := tree.Latest(); chain.Cursor.ThreadTS != "b" || chain.Incomplete {
		t.Errorf("latest = %+v, want the whole chain of b", chain)
	}
}
