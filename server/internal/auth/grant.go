package auth

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"
)

// Workflow is what decides whether a token opens a workflow. Its id alone does not: a database that is
// restored, or made anew, gives the same ids out again.
type Workflow struct {
	ID     int64
	Owner  string
	MadeAt int64 // in microseconds since 1970; 0 if an earlier version made it
}

// Grant is what a token allows.
type Grant struct {
	Service bool      // everything
	Expires time.Time // zero for the service token and a share's
	Owner   string    // whose workflows it lists and reads; empty for nobody's
	Acts    bool      // it may post actions on that owner's

	workflows []json.Number
	madeAt    *int64    // of the one workflow that a server signed it for
	issued    time.Time // counts where madeAt is nil
}

// issueSlack is how long after a token's iat a workflow may seem to have been made. The claim is cut to
// whole seconds, and the clock of an application that signs may lag a little.
const issueSlack = 1100 * time.Millisecond

// Owns reports whether the grant is that of a workflow's owner.
func (g Grant) Owns(owner string) bool { return g.Owner != "" && g.Owner == owner }

// MayOpen reports whether it is worth reading a workflow's row to ask Opens.
func (g Grant) MayOpen(id int64) bool { return g.Service || g.Owner != "" || g.names(id) }

// Opens reports whether the grant reaches a workflow.
func (g Grant) Opens(w Workflow) bool {
	switch {
	case g.Service || g.Owns(w.Owner):
		return true
	case !g.names(w.ID):
		return false
	case g.madeAt != nil:
		return *g.madeAt == w.MadeAt
	default:
		return w.MadeAt < g.issued.Add(issueSlack).UnixMicro()
	}
}

// Named returns the ids that the token names. It may not open them all.
func (g Grant) Named() (ids []int64) {
	for _, number := range g.workflows {
		if id, err := number.Int64(); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

func (g Grant) names(id int64) bool {
	return slices.Contains(g.workflows, json.Number(strconv.FormatInt(id, 10)))
}
