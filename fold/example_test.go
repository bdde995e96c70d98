package fold_test

import (
	"fmt"
	"slices"

	"github.com/chatfold/chatfold/fold"
)

func ExampleDerive() {
	var state fold.State
	var trace fold.Trace
	for _, value := range []string{`[1]`, `[1,2]`, `[2]`} {
		action, blob := fold.Derive("plan", state.String(), value)
		state.Fold(action, fold.NewValue(blob))
		trace.Fold(action, blob)
		fmt.Println(action, blob, slices.Collect(state.Pieces()))
	}
	fmt.Println(trace.Changes())
	// Output:
	// compaction [1] [[ 1 ]]
	// conversation [2] [[ 1 , 2 ]]
	// compaction [2] [[ 2 ]]
	// [1 2]
}

func ExampleTree_Branches() {
	tree := line("t1", "t2", "t3").write("t4", "t1", fold.Delta).tree()
	branches, err := tree.Branches("t4", fold.TopLevel)
	branch := branches[0]
	fmt.Println(len(branches), err, branch.ForkThreadTS(nil), len(branch.Statuses()), branch.Keep+len(branch.Blobs))
	fmt.Println(branch.Has("t1"), branch.Has("t2"))
	fmt.Println(tree.Chain("t4") == tree.Latest(), tree.Wrote("t4", fold.ChatChannel), len(tree.Trace(nil)[0].Blobs))
	// Output:
	// 1 <nil> t3 0 3
	// false true
	// true true 2
}
