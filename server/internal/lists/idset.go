package lists

import (
	"maps"
	"slices"
	"sync"
)

// idSet holds the workflows that some goroutine has yet to look at. Adding never waits, and a workflow that changes
// often is in it once.
type idSet struct {
	// Filled gets a value after each Add, unless it holds one.
	Filled chan struct{}

	mutex sync.Mutex
	ids   map[int64]struct{}
}

// newIDSet returns an empty set.
func newIDSet() *idSet { return &idSet{Filled: make(chan struct{}, 1), ids: map[int64]struct{}{}} }

// Add adds a workflow.
func (s *idSet) Add(id int64) {
	s.mutex.Lock()
	s.ids[id] = struct{}{}
	s.mutex.Unlock()
	select {
	case s.Filled <- struct{}{}:
	default:
	}
}

// Take empties the set, and returns what it held.
func (s *idSet) Take() []int64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	ids := slices.Sorted(maps.Keys(s.ids))
	clear(s.ids)
	return ids
}
