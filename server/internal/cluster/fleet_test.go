//go:build linux

package cluster

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"
)

// fleet is the nodes on one database, as a load balancer knows them.
type fleet struct {
	t        testing.TB
	database string
	flags    []string
	slots    []atomic.Pointer[node] // nil while a node is being replaced
}

func startFleet(t testing.TB, size int, database string, flags ...string) *fleet {
	t.Helper()
	f := &fleet{t: t, database: database, flags: flags, slots: make([]atomic.Pointer[node], size)}
	for i := range f.slots {
		f.slots[i].Store(start(t, database, flags...))
	}
	return f
}

func (f *fleet) get(slot int) *node { return f.slots[slot].Load() }

// pick returns a node that was up a moment ago, or nil.
func (f *fleet) pick(random *rand.Rand) *node {
	n := f.get(random.IntN(len(f.slots)))
	if n == nil {
		time.Sleep(10 * time.Millisecond)
	}
	return n
}

// replace ends a node while it still gets traffic, and starts another.
func (f *fleet) replace(slot int, end func(*node)) {
	f.t.Helper()
	end(f.get(slot))
	f.slots[slot].Store(nil)
	f.slots[slot].Store(start(f.t, f.database, f.flags...))
}
