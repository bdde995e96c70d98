// Package runs is the present of a workflow: the run that holds it, and that run's drafts. A Service
// takes them from writers, and a Watcher follows them for subscribers. Both go through the database
// alone, so any node can do either for any run.
package runs

import (
	"context"
	"log/slog"
	"strconv"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/metrics"
	"github.com/chatfold/chatfold/server/internal/store"
)

// Options are a Service's parts.
type Options struct {
	Store   *store.Store
	Metrics *metrics.Metrics
	Log     *slog.Logger
	Lease   time.Duration // how long a writer may be silent before its run is lost
	// LostError gives the error of a workflow's run that is about to be lost, as JSON.
	LostError func(ctx context.Context, workflow int64) string
}

// Service takes runs and drafts from their writers. Goroutines may share it.
type Service struct {
	Options
	requests   chan *request
	committing chan struct{} // full while a request commits, which guards lastCommit
	lastCommit time.Time
}

// NewService returns a service. Leases expire only while Run runs.
func NewService(options Options) *Service {
	return &Service{Options: options, requests: make(chan *request), committing: make(chan struct{}, 1)}
}

// Start is store.StartRun with the service's lease.
func (s *Service) Start(ctx context.Context, workflow int64, wanted store.NewRun) (run store.Run, held bool, err error) {
	wanted.Lease = s.Lease
	return s.Store.StartRun(ctx, workflow, wanted)
}

// Run marks runs as lost until ctx ends. No writer could renew its lease while the database, or every node,
// was away, so after such a time they first get a few rounds to do so.
func (s *Service) Run(ctx context.Context) {
	const roundsOfGrace = 2
	ticker := time.NewTicker(min(2*time.Second, s.Lease/4))
	defer ticker.Stop()
	for answered := 0; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		workflows, err := s.Store.Unleased(ctx)
		if err != nil {
			answered = 0
			continue
		}
		answered++
		if answered > roundsOfGrace {
			s.expire(ctx, workflows)
		}
	}
}

func (s *Service) expire(ctx context.Context, workflows []int64) {
	for _, workflow := range workflows {
		if ctx.Err() != nil {
			return
		}
		// After a failure, the next round finds the run again.
		if lost, _ := s.Store.ExpireRun(ctx, workflow, s.Lease, s.LostError(ctx, workflow)); lost {
			s.Metrics.RunsLost.Inc()
			s.Log.Info("a run's lease ran out", "workflow", workflow)
		}
	}
}

// JSON writes a run as writers and readers see it, and the zero run as null.
func JSON(run store.Run) string {
	if run.ID == "" {
		return rawjson.Null
	} else if run.State.Open() {
		run.Interrupts = "[]" // those that it has, it answers
	}
	return rawjson.Object{}.With("id", rawjson.Quote(run.ID)).With("state", rawjson.Quote(string(run.State))).
		With("stopping", strconv.FormatBool(run.Stopping)).With("error", run.Error).With("interrupts", run.Interrupts).
		With("thread_ts", rawjson.QuoteOrNull(run.ThreadTS)).String()
}
