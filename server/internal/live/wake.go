package live

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/chatfold/chatfold/server/internal/feed"
)

const pollInterval = 2 * time.Second

// byWrite is the cause of a wakeup that this node's own change brings.
const byWrite = "write"

func (h *Hub) join(s *socket) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	t := h.topics[s.workflow]
	if t == nil {
		t = &topic{hub: h, workflow: s.workflow, sockets: map[*socket]struct{}{}}
		h.topics[s.workflow] = t
	}
	t.sockets[s] = struct{}{}
	s.topic = t
}

// part undoes join.
func (h *Hub) part(s *socket) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	delete(s.topic.sockets, s)
	if len(s.topic.sockets) == 0 {
		delete(h.topics, s.workflow)
	}
}

func (h *Hub) noteChange(change feed.Change) {
	switch change.Kind {
	case feed.Created, feed.PendingWrites, feed.Run, feed.Drafts:
		return // no history changed
	}
	by := byWrite
	if change.Remote {
		by = "hint"
	}
	h.wake(change.Workflow, by, func(*socket) bool { return true })
}

func (h *Hub) wake(workflow int64, by string, behind func(*socket) bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	t := h.topics[workflow]
	if t == nil {
		return
	}
	if by == byWrite {
		t.written.Store(true)
	}
	now, wakeups := t.clock.Add(1), h.Metrics.Wakeups.WithLabelValues(by)
	for s := range t.sockets {
		if behind(s) {
			wakeups.Inc()
			s.wake(now)
		}
	}
}

// Run polls until ctx ends.
func (h *Hub) Run(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-h.pollNow:
		case <-ctx.Done():
			return
		}
		h.poll(ctx)
	}
}

// poll wakes the subscribers that are not at the database's head: a hint was lost, or a load failed.
func (h *Hub) poll(ctx context.Context) {
	h.mutex.Lock()
	workflows := slices.Collect(maps.Keys(h.topics))
	h.mutex.Unlock()
	for batch := range slices.Chunk(workflows, 1000) {
		heads, err := h.Store.Heads(ctx, batch)
		if err != nil {
			return
		}
		for _, workflow := range batch {
			head, exists := heads[workflow]
			h.wake(workflow, "poll", func(s *socket) bool { return !exists || !s.isAt(head) })
		}
	}
}

func signal(flag chan struct{}) {
	select {
	case flag <- struct{}{}:
	default:
	}
}
