package fold_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/fold"
)

// workflow writes to a tree, and keeps the rows so that another can be built from them.
type workflow struct {
	*fold.Tree
	checkpoints []fold.Checkpoint
	blobs       []fold.Blob
}

func newWorkflow() *workflow { return &workflow{Tree: fold.NewTree(nil, 0)} }

// write adds a checkpoint, which is nested if its name ends in "n". A blob is "channel", "channel!" for a
// snapshot, or "channel!version".
func (w *workflow) write(threadTS, parentTS string, blobs ...string) *workflow {
	checkpoint, before := fold.Checkpoint{ThreadTS: threadTS, ParentTS: parentTS, Nested: strings.HasSuffix(threadTS, "n")}, len(w.blobs)
	for _, name := range blobs {
		blob := fold.Blob{ID: int64(len(w.blobs) + 1), ThreadTS: threadTS, Channel: name, Action: fold.Delta, Version: fmt.Sprint(len(w.blobs))}
		if channel, version, whole := strings.Cut(name, "!"); whole {
			blob.Channel, blob.Version, blob.Action = channel, version, fold.Snapshot
		}
		w.blobs = append(w.blobs, blob)
	}
	w.checkpoints = append(w.checkpoints, checkpoint)
	w.Add([]fold.Checkpoint{checkpoint}, slices.Clone(w.blobs[before:]))
	w.Latest()
	return w
}

const log = fold.ChatChannel

func TestAnAttemptLeadsToItsNewestLeafAndKeepsItsNumber(t *testing.T) {
	w := newWorkflow().write("1", "").write("2", "1", log).write("3", "2", log) // ONE and TWO
	w.write("4", "2", log)                                                      // TWO again
	w.write("5", "3", log)                                                      // THREE, after the first TWO
	w.write("6", "1", log)                                                      // ONE again
	w.write("7n", "3", log).write("8n", "2", log)
	for leaf, want := range map[string]string{
		"6": "[{6 [5 6] 1}]",
		"5": "[{2 [5 6] 0} {3 [5 4] 0}]",
		"4": "[{2 [5 6] 0} {4 [5 4] 1}]",
		"1": "[]",
	} {
		if got := fmt.Sprint(w.Forks(leaf)); got != want {
			t.Errorf("forks of %s = %s, want %s", leaf, got, want)
		}
	}
}

func TestFirstMessagesUnderDifferentRootsAreAttempts(t *testing.T) {
	w := newWorkflow().write("1", "", log).write("2", "1", log).write("3", "").write("4", "3", log).write("0", "lost", log)
	if got, want := fmt.Sprint(w.Forks("4")), "[{4 [2 4] 1}]"; got != want {
		t.Errorf("forks = %s, want %s", got, want)
	}
}

func TestATreeThatGrewAnswersAsANewOneDoes(t *testing.T) {
	for seed := range uint64(200) {
		random, w := rand.New(rand.NewPCG(seed, 0)), newWorkflow()
		names, parents := []string{""}, map[string]string{}
		for i := range 16 {
			name := fmt.Sprintf("%02d%s", i, []string{"", "", "", "", "n"}[random.IntN(5)])
			names, parents[name] = append(names, name), names[max(0, len(names)-1-random.IntN(4))]
		}
		for i := range 24 { // mostly in order; some early, some late, and some again
			name := names[1+min(15, max(0, i*2/3+random.IntN(3)-1))]
			w.write(name, parents[name], []string{log, log, "status"}[:random.IntN(3)]...)
			fresh := fold.NewTree(nil, 0)
			fresh.Add(w.checkpoints, slices.Clone(w.blobs))
			for _, at := range w.checkpoints {
				if got, want := answers(w.Tree, at.ThreadTS), answers(fresh, at.ThreadTS); got != want {
					t.Fatalf("seed %d, write %d, at %s:\n got %s\nwant %s", seed, i, at.ThreadTS, got, want)
				}
			}
		}
	}
}

func answers(tree *fold.Tree, threadTS string) string {
	chain := tree.Chain(threadTS)
	branches, err := tree.Branches(threadTS, fold.NestedToo)
	text := fmt.Sprint(chain.Cursor, idsOf(chain.Blobs), chain.Alternatives, chain.Incomplete, tree.Forks(threadTS), err)
	for _, branch := range branches {
		steps := idsOf(slices.Concat(branch.Beside.Blobs[:branch.Keep], branch.Blobs))
		if !slices.Equal(steps, idsOf(tree.Chain(branch.Leaf).Blobs)) {
			panic(fmt.Sprintf("the branch to %s has the steps %v", branch.Leaf, steps))
		}
		text += fmt.Sprint(branch.Leaf, branch.Alternatives)
	}
	return text
}

func TestAStateIsIncompleteOnlyIfItNeedsTheMissingParent(t *testing.T) {
	w := newWorkflow().write("2", "1", "a!", "b").write("3", "2", "b!"+fold.WholeVersion).write("4", "3", "b")
	for _, test := range []struct {
		at   string
		live []string
		want bool
	}{
		{"2", []string{"a"}, false}, {"2", []string{}, false}, {"2", []string{"a", "b"}, true}, {"2", []string{"c"}, true}, {"2", nil, true},
		{"3", nil, false}, {"4", []string{"b", "c"}, false},
	} {
		if got := w.StateIsIncomplete(test.at, test.live); got != test.want {
			t.Errorf("%s with %v live: incomplete = %t", test.at, test.live, got)
		}
	}
	if !w.Lacks("1") || w.write("1", "", "a", "b").Lacks("1") || w.StateIsIncomplete("2", nil) {
		t.Error("the parent must be missed until it arrives, and no longer")
	}
	if state := w.State("4", nil, nil); len(state) != 1 || !reflect.DeepEqual(idsOf(state[0].Blobs), []int64{3, 4}) {
		t.Errorf("after a whole state, the state is %v", state)
	}
}

func TestAttachmentsAreNoPartOfAStateOrATrace(t *testing.T) {
	w := newWorkflow().write("1", "", fold.AttachmentChannel+"!f1", "a").write("2n", "1", fold.AttachmentChannel+"!f2")
	if len(w.State("1", nil, nil)) != 1 || len(w.Trace(nil)) != 1 || w.Attachment("f1") == nil || w.Attachment("f2") != nil {
		t.Errorf("state %v, trace %v", w.State("1", nil, nil), w.Trace(nil))
	}
}

func TestACheckpointWithManyBlobsPairsEachDeltaWithItsSnapshot(t *testing.T) {
	tree := fold.NewTree(nil, 0)
	const versions = 50
	for i, action := range []fold.Action{fold.Snapshot, fold.Delta, fold.Delta} {
		var blobs []fold.Blob
		for version := range versions {
			blobs = append(blobs, fold.Blob{ID: int64(100*i + version + 1), ThreadTS: "a", Channel: log, Version: fmt.Sprint(version), Action: action})
		}
		tree.Add([]fold.Checkpoint{{ThreadTS: "a"}}, blobs)
	}
	if chain := tree.Latest(); len(chain.Blobs) != versions || chain.Blobs[0].ID != 101 || chain.Cursor.BlobCount != 2*versions {
		t.Errorf("steps %v, cursor %+v", idsOf(chain.Blobs), chain.Cursor)
	}
}

func TestACursorOfAnotherEpochKeepsNothing(t *testing.T) {
	w, redacted := newWorkflow().write("1", "", log), fold.NewTree(nil, 1)
	redacted.Add(w.checkpoints, w.blobs)
	if keep := redacted.Keep(w.Latest().Cursor, redacted.Latest()); keep != 0 {
		t.Errorf("keep = %d", keep)
	}
}
