package chats

import (
	"context"
	"sync"
)

// semaphore admits as many as its capacity. With a capacity of one it is a lock that a caller can give up on.
type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s semaphore) release() { <-s }

// workLock is for work that its holder does on behalf of all who wait for the lock.
type workLock struct {
	lock semaphore

	mutex      sync.Mutex
	interested int                // the holder and the waiters, less those whose contexts have ended
	cancel     context.CancelFunc // of the holder's work
}

// do runs work under the lock. The context of that work outlives the caller's, until the last caller's has ended.
func (l *workLock) do(ctx context.Context, work func(context.Context) error) error {
	l.change(func() { l.interested++ })
	leave := sync.OnceFunc(func() { l.change(func() { l.interested-- }) })
	defer leave()
	defer context.AfterFunc(ctx, leave)()
	if err := l.lock.acquire(ctx); err != nil {
		return err
	}
	defer l.lock.release()
	shared, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	l.change(func() { l.cancel = cancel })
	return work(shared)
}

func (l *workLock) change(change func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	change()
	if l.interested == 0 && l.cancel != nil {
		l.cancel()
		l.cancel = nil
	}
}
