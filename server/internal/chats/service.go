// Package chats reads workflows: their trees, histories and states, and all that the server remembers
// of them.
//
// What a read holds draws on the budget: on a share of its own while it loads and folds, and on the share
// of its context for as long as its result may be used. Bytes are charged where they are loaded: metadata in
// readChanges, rows in Load, and their texts in Texts or scan. Those who keep something of that say how much.
package chats

import (
	"log/slog"
	"runtime"
	"sync/atomic"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/host"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/metrics"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
)

// Options are a Service's parts.
type Options struct {
	Store      *store.Store
	Texts      *text.Service
	Feed       *feed.Feed
	Budget     *budget.Budget
	Runtime    *host.Runtime
	View       *fold.View
	Metrics    *metrics.Metrics
	Log        *slog.Logger
	CacheOff   bool // remember nothing, and fold from nothing on every read
	CacheBytes int
}

// Service opens chats. It knows nothing of tokens: authorize first. Goroutines may share it.
type Service struct {
	options     Options
	cache       *cache
	opened      atomic.Int64
	toFoldAhead chan int64 // workflows
	// longFolds admits half as many as the runtime has instances, so that a short fold always finds one.
	longFolds semaphore
}

// New returns a service. Call Run for its background work.
func New(options Options) *Service {
	s := &Service{
		options: options, cache: newCache(options), toFoldAhead: make(chan int64, 4096), longFolds: make(semaphore, runtime.GOMAXPROCS(0)),
	}
	options.Feed.Watch(s.noteChange)
	return s
}

func (s *Service) noteChange(change feed.Change) {
	if change.Kind == feed.Deleted || change.Kind == feed.Redacted {
		s.cache.remove(change.Workflow)
	}
	for _, size := range change.ChatBlobSizes {
		s.noteChatBlob(change.Workflow, size)
	}
}
