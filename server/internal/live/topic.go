package live

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chatfold/chatfold/server/internal/chats"
)

// topic is the subscribers of one workflow, who share each load.
//
// Its clock ticks whenever someone needs a new look, and a round serves all who needed one before it began.
// A round lasts while a socket uses it, and the latest a moment longer, for those that were woken with it.
type topic struct {
	hub      *Hub
	workflow int64
	sockets  map[*socket]struct{} // under the hub's mutex
	clock    atomic.Int64
	written  atomic.Bool // this node has written to the workflow since the last round began
	opening  sync.Mutex  // held while the database is asked

	mutex  sync.Mutex
	latest *round // nil once it has expired
	expiry *time.Timer
}

const roundLinger = 250 * time.Millisecond

// roundAfter returns a round that began no earlier than a tick. Pass it to finish.
func (t *topic) roundAfter(tick int64) *round {
	t.opening.Lock()
	defer t.opening.Unlock()
	if r := t.useLatest(tick); r != nil {
		return r
	}
	began := t.clock.Load()
	// No one socket's end may cancel a load that others share. The store bounds its time.
	ctx, release := t.hub.Memory.all.Begin(context.Background())
	ctx, chat, err := t.open(ctx)

	t.mutex.Lock()
	defer t.mutex.Unlock()
	old := t.latest
	if err == nil && old != nil && old.err == nil && old.chat.Workflow == chat.Workflow {
		release() // nothing has changed, so what the old round has loaded still holds
	} else {
		t.latest = newRound(ctx, release, chat, err)
		if old != nil && old.users == 0 {
			old.release()
		}
	}
	t.latest.began = began
	t.latest.users++
	return t.latest
}

// open returns the context for the round's loads. What this node has just written, they need not read back.
func (t *topic) open(ctx context.Context) (_ context.Context, chat *chats.Chat, err error) {
	if t.written.Swap(false) {
		if ctx, err = t.hub.Store.Reading(ctx, t.workflow); err != nil {
			return ctx, nil, err
		}
	}
	chat, err = t.hub.Chats.Open(ctx, t.workflow)
	return ctx, chat, err
}

func (t *topic) useLatest(tick int64) *round {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.latest == nil || t.latest.began < tick {
		return nil
	}
	t.latest.users++
	return t.latest
}

func (t *topic) finish(r *round) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	r.users--
	switch {
	case r.users > 0:
	case r != t.latest:
		r.release()
	case t.expiry == nil:
		t.expiry = time.AfterFunc(roundLinger, t.expire)
	default:
		t.expiry.Reset(roundLinger)
	}
}

// invalidate keeps a round that is in use from serving again, because the database no longer matches it.
func (t *topic) invalidate(r *round) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.latest == r {
		t.latest = nil
	}
}

func (t *topic) expire() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.latest != nil && t.latest.users == 0 {
		t.latest.release()
		t.latest = nil
	}
}
