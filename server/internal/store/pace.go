package store

import (
	"context"
	"time"
)

// pace lets long transactions take a third of the time at most, one after another. SQLite has one writer,
// and a stream of them would otherwise make every short write wait for one.
type pace chan struct{}

func newPace() pace { return make(pace, 1) }

// wait returns once a long transaction may begin. Call done at its end.
func (p pace) wait(ctx context.Context) (done func(), err error) {
	select {
	case p <- struct{}{}:
	case <-time.After(2 * quickTimeout):
		return nil, unavailable(context.DeadlineExceeded)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	began := time.Now()
	return func() {
		const longestRest = time.Second // after one that hung
		time.AfterFunc(min(2*time.Since(began), longestRest), func() { <-p })
	}, nil
}
