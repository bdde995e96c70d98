package store

import (
	"context"
	"time"
)

// rateLimit lets long transactions take a third of the time at most, one after another. SQLite has one writer,
// and a stream of them would otherwise make every short write wait for one.
type rateLimit chan struct{}

func newRateLimit() rateLimit { return make(rateLimit, 1) }

// wait returns once a long transaction may begin. Call done at its end.
func (l rateLimit) wait(ctx context.Context) (done func(), err error) {
	select {
	case l <- struct{}{}:
	case <-time.After(WriteTimeout):
		return nil, ErrTimeout
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	began := time.Now()
	return func() {
		const longestRest = time.Second // after one that hung
		time.AfterFunc(min(2*time.Since(began), longestRest), func() { <-l })
	}, nil
}
