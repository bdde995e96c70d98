// Package chats reads workflows: their trees, histories and states, and all that the server remembers
// of them.
//
// What a read holds draws on the budget: on a share of its own while it loads and folds, and on the share
// of its context for as long as its result may be used. Bytes are charged where they are loaded: metadata in
// readChanges, rows in Load, and their texts in Texts or scan. Those who keep something of that say how much.
//
// Each thing that is remembered for a read was switched off in a build of its own, and pays. These are ms of CPU
// time on SQLite, with the clients' where they share the process. long-chat is the input of docs/performance.md.
//
//	                             with  without  measured on
//	a workflow's tree             1.8      5.0  reading long-chat again
//	its latest history            2.3       23  reading it after one more delta
//	folding ahead                 6.4       43  its first read on the node that wrote it
//	the texts that a fold saw     5.2      9.7  reading it after one more snapshot
//	a filter of a history's keys  1.8      3.5  a snapshot of one message among 100,000, and a read
//	only keys of older entries    0.7  refused  the newest message of 97 MB, with --max-memory=512MiB
//	one chat past the cache       0.1      136  the newest of 4,000 messages, with --cache-size=1MiB
//	that a chat is too large      4.4    1,566  refusing it again
//	the latest channel values     2.1      2.8  a write and its push, to a channel of 500 deltas: 2 blobs, not 545
//	blobs shared by subscribers   4.7      7.3  a write and its push to 50
//	frames shared by them         4.3      5.8  the same
//	a page's chats read together   39      118  100 short chats with messages, on PostgreSQL with --cache=off
//	summaries that follow writes  2.4      223  their list after a write to each, likewise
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
