package store

import (
	"context"
	"sync"
	"time"
)

// workflowLocks is a lock for each workflow, which exists while someone wants it.
type workflowLocks struct {
	mutex sync.Mutex
	locks map[int64]*workflowLock
}

type workflowLock struct {
	held   chan struct{}
	wanted int
}

func (w *workflowLocks) lock(ctx context.Context, workflow int64) (unlock func(), err error) {
	w.mutex.Lock()
	l := w.locks[workflow]
	if l == nil {
		l = &workflowLock{held: make(chan struct{}, 1)}
		w.locks[workflow] = l
	}
	l.wanted++
	w.mutex.Unlock()
	leave := func() {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		if l.wanted--; l.wanted == 0 {
			delete(w.locks, workflow)
		}
	}
	select {
	case l.held <- struct{}{}:
		return func() { <-l.held; leave() }, nil
	case <-time.After(WriteTimeout):
		err = ErrTimeout
	case <-ctx.Done():
		err = ctx.Err()
	}
	leave()
	return nil, err
}
