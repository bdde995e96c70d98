package upkeep

import (
	"context"
	"log/slog"
	"time"

	"github.com/chatfold/chatfold/server/internal/metrics"
	"github.com/chatfold/chatfold/server/internal/store"
)

// Retention deletes the workflows that nothing has written to for a while.
type Retention struct {
	Store   *store.Store
	Metrics *metrics.Metrics
	Log     *slog.Logger
	Age     time.Duration // 0 keeps all
}

// Run first removes what is left of workflows whose deletion an earlier process did not live to finish. It then
// deletes until ctx ends. Small batches keep each transaction short, and nodes skip each other's rows.
func (r Retention) Run(ctx context.Context) {
	if err := r.Store.FinishDeletes(ctx); err != nil && ctx.Err() == nil {
		r.Log.Warn("could not remove the rows of deleted workflows", "error", err)
	}
	const batchSize, betweenBatches = 10, 20 * time.Millisecond
	for r.Age > 0 {
		deleted, err := r.Store.DeleteIdle(ctx, time.Now().Add(-r.Age), batchSize)
		if err != nil && ctx.Err() == nil {
			r.Log.Warn("could not delete expired workflows", "error", err)
		}
		for _, id := range deleted {
			r.Metrics.Expired.Inc()
			r.Log.Info("deleted an expired workflow", "workflow", id)
		}
		pause := min(max(r.Age/10, betweenBatches), time.Minute)
		if len(deleted) == batchSize {
			pause = betweenBatches
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}
