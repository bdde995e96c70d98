package chats

import (
	"context"
	"testing"
	"testing/synctest"
)

func TestSharedWorkEndsWhenItsLastCallerHasLeft(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		lock := workLock{lock: make(semaphore, 1)}
		var work context.Context
		var leave []context.CancelFunc
		for range 2 {
			ctx, cancel := context.WithCancel(t.Context())
			leave = append(leave, cancel)
			go func() {
				_ = lock.do(ctx, func(shared context.Context) error {
					work = shared
					<-shared.Done()
					return nil
				})
			}()
			synctest.Wait()
		}
		for i, wantEnded := range []bool{false, true} {
			leave[i]()
			synctest.Wait()
			if ended := work.Err() != nil; ended != wantEnded {
				t.Errorf("with %d of 2 callers gone, ended = %t", i+1, ended)
			}
		}
	})
}
