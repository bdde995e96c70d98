// Package chats reads workflows: their metadata, histories and states, and all that the server
// remembers of them.
package chats

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/chatfold/chatfold/internal/engine"
	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/lru"
	"github.com/chatfold/chatfold/server/internal/metrics"
	"github.com/chatfold/chatfold/server/internal/store"
)

// Options are a Service's parts.
type Options struct {
	Store      *store.Store
	Feed       *feed.Feed
	Budget     *budget.Budget
	Runtime    *engine.Runtime
	View       *fold.View
	Metrics    *metrics.Metrics
	Log        *slog.Logger
	CacheOff   bool // remember nothing, and fold from nothing on every read
	CacheBytes int
	Folds      int // at once; each holds a database connection for as long as it runs
}

// Service opens chats. It knows nothing of tokens: authorize first. Goroutines may share it.
type Service struct {
	options  Options
	memories *lru.Cache[int64, *memory]
	opened   atomic.Int64
	chores   chores
	folding  chan struct{}
}

// New returns a service. Call Run for its background work.
func New(options Options) *Service {
	s := &Service{
		options: options, memories: lru.New[int64, *memory](options.CacheBytes),
		chores: newChores(), folding: make(chan struct{}, max(options.Folds, 1)),
	}
	options.Feed.Watch(s.noteChange)
	return s
}

// memory is what the server remembers of one workflow. None of it is believed without a check against
// the database: the index by its head, and the history by its cursor.
type memory struct {
	id int64
	// Whoever holds a turn does the work that those waiting would have done too. Turns of several
	// workflows are taken by rising id.
	syncing, folding turn

	mutex    sync.Mutex
	index    *index
	history  *History
	values   *values
	unfolded int // cost of the chat blobs that this node wrote since the last fold
}

// index is a workflow's metadata.
type index struct {
	mutex     sync.Mutex
	tree      *fold.Tree
	head      store.Head
	lastWrite store.LastWrite
	weight    int

	// The last answer of the cursor rule. A cached history whose chain only gained checkpoints without
	// chat blobs asks the same on every read.
	asked keepQuestion
	keep  int
}

type keepQuestion struct {
	cursor fold.Cursor
	chain  *fold.Chain
	head   store.Head
}

type turn chan struct{}

// takeTurns waits for one turn of each memory, and returns the function that gives them back.
func takeTurns(ctx context.Context, memories []*memory, which func(*memory) turn) (func(), error) {
	memories = slices.SortedFunc(slices.Values(memories), func(a, b *memory) int { return int(a.id - b.id) })
	taken := 0
	release := func() {
		for _, m := range memories[:taken] {
			<-which(m)
		}
	}
	for _, m := range memories {
		select {
		case which(m) <- struct{}{}:
			taken++
		case <-ctx.Done():
			release()
			return nil, ctx.Err()
		}
	}
	return release, nil
}

const emptyMemoryWeight = 1 << 10

func (s *Service) memoryOf(id int64) *memory {
	create := func() (*memory, int) {
		return &memory{id: id, syncing: make(turn, 1), folding: make(turn, 1)}, emptyMemoryWeight
	}
	if s.options.CacheOff {
		m, _ := create()
		return m
	}
	return s.memories.Get(id, create)
}

// update changes a memory, and makes room for it.
func (s *Service) update(m *memory, change func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	change()
	weight := emptyMemoryWeight + m.history.weight() + m.values.weight()
	if m.index != nil {
		weight += m.index.weight
	}
	s.memories.Weigh(m.id, m, weight)
	s.options.Metrics.CacheBytes.Set(float64(s.memories.Weight()))
}

// held returns what a memory holds now.
func (m *memory) held() (*index, *History, *values) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.index, m.history, m.values
}

func (s *Service) noteChange(change feed.Change) {
	if change.Kind == feed.Deleted {
		s.memories.Remove(change.Workflow)
	}
	for _, size := range change.ChatBlobSizes {
		s.wrote(change.Workflow, size)
	}
}
