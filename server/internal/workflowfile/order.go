package workflowfile

import (
	"cmp"
	"slices"
)

// sendingOrder puts each whole state after its parent, since the server derives its blobs from the
// parent's. Writes that bring their own blobs keep their order, which decides how those fold.
func sendingOrder(requests []request) []request {
	if !slices.ContainsFunc(requests, func(r request) bool { return r.rowID == 0 }) {
		// A list of checkpoints has the newest first, and its ids tell the order of writing.
		slices.SortStableFunc(requests, func(a, b request) int { return cmp.Compare(a.rowID, b.rowID) })
	}
	unsent := map[string]bool{}
	for _, r := range requests {
		if r.route == checkpointRoute {
			unsent[r.threadTS] = true
		}
	}
	ordered := make([]request, 0, len(requests))
	waiting := map[string][]request{} // by parent
	for _, r := range requests {
		if r.wholeState && unsent[r.parentTS] {
			waiting[r.parentTS] = append(waiting[r.parentTS], r)
			continue
		}
		ordered = append(ordered, r)
		for i := len(ordered) - 1; i < len(ordered); i++ {
			if sent := ordered[i]; sent.route == checkpointRoute {
				ordered = append(ordered, waiting[sent.threadTS]...)
				delete(waiting, sent.threadTS)
				delete(unsent, sent.threadTS)
			}
		}
	}
	for _, r := range requests { // what still waits is on a cycle, which the server will name
		if r.wholeState && unsent[r.parentTS] {
			ordered = append(ordered, r)
		}
	}
	return ordered
}
