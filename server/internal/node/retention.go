package node

import (
	"context"
	"time"
)

// expire deletes workflows that nothing has written to for a while, until ctx ends. Small batches keep
// each transaction short, and nodes skip each other's rows.
func (n *Node) expire(ctx context.Context, retention time.Duration) {
	const batchSize, betweenBatches = 10, 20 * time.Millisecond
	for {
		deleted, err := n.store.DeleteIdle(ctx, time.Now().Add(-retention), batchSize)
		if err != nil && ctx.Err() == nil {
			n.log.Warn("could not delete expired workflows", "error", err)
		}
		for _, id := range deleted {
			n.Metrics.Expired.Inc()
			n.log.Info("deleted an expired workflow", "workflow", id)
		}
		pause := min(max(retention/10, betweenBatches), time.Minute)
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

// finishDeletes removes what is left of workflows whose deletion an earlier process did not live to finish.
func (n *Node) finishDeletes(ctx context.Context) {
	if err := n.store.FinishDeletes(ctx); err != nil && ctx.Err() == nil {
		n.log.Warn("could not remove the rows of deleted workflows", "error", err)
	}
}
