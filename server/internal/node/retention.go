package node

import (
	"context"
	"time"

	"github.com/chatfold/chatfold/server/internal/chats"
)

// expire deletes workflows that nothing has written to for a while, until ctx ends. Small batches keep
// each transaction short, and nodes skip each other's rows.
func (n *Node) expire(ctx context.Context, service *chats.Service, retention time.Duration) {
	const batchSize, betweenBatches = 10, 20 * time.Millisecond
	for {
		deleted, err := n.store.DeleteIdle(ctx, time.Now().Add(-retention), batchSize)
		if err != nil && ctx.Err() == nil {
			service.Log.Warn("could not delete expired workflows", "error", err)
		}
		for _, id := range deleted {
			service.Forget(id)
			n.hub.Changed(id)
			n.Metrics.Expired.Inc()
			service.Log.Info("deleted an expired workflow", "workflow", id)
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
