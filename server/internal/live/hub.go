// Package live serves the websocket. A subscriber is a cursor and a "changed" flag, not a queue: when
// its socket can take more, it gets whatever lies past its cursor.
package live

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/metrics"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
)

const pollInterval = 2 * time.Second

// Options are a Hub's parts.
type Options struct {
	Chats          *chats.Service
	Store          *store.Store
	Feed           *feed.Feed
	Budget         *budget.Budget
	View           *fold.View
	Metrics        *metrics.Metrics
	Log            *slog.Logger
	Authority      *auth.Authority
	ReaderChannels []string // what a reader token may ask for
	AllowsOrigin   func(*http.Request) bool
	MaxSockets     int
}

// Hub holds a node's sockets. Goroutines may share it.
type Hub struct {
	Options
	upgrader websocket.Upgrader
	pollNow  chan struct{}
	open     sync.WaitGroup

	mutex    sync.Mutex
	topics   map[int64]*topic
	sockets  map[*socket]struct{}
	admitted int // sockets, and upgrades under way
	draining bool
}

// NewHub returns a hub. Call Run for it to find the writes whose hints were lost.
func NewHub(options Options) *Hub {
	h := &Hub{
		Options: options, pollNow: make(chan struct{}, 1),
		topics: map[int64]*topic{}, sockets: map[*socket]struct{}{},
	}
	h.upgrader = websocket.Upgrader{
		HandshakeTimeout: subscribeTimeout, EnableCompression: true,
		ReadBufferSize: 512, WriteBufferSize: 32 << 10, WriteBufferPool: new(sync.Pool),
		CheckOrigin: func(*http.Request) bool { return true }, // Serve has checked it
		Error:       func(http.ResponseWriter, *http.Request, int, error) {},
	}
	options.Feed.Watch(h.noteChange)
	options.Feed.OnGap(func() { signal(h.pollNow) })
	return h
}

// Serve turns a request into a socket for a workflow, and returns at once. If it returns an error, it
// has written nothing.
func (h *Hub) Serve(w http.ResponseWriter, r *http.Request, workflow int64) error {
	if !h.AllowsOrigin(r) {
		return refusal.New(http.StatusForbidden, "Origin is not among the allowed origins (--allow-origin)")
	}
	if err := h.admit(); err != nil {
		return err
	}
	conn, err := h.upgrader.Upgrade(w, r, nil)
	if err != nil {
		h.leave(nil)
		return refusal.Invalid("this route is a websocket, and the handshake failed: %v", err)
	}
	s := newSocket(h, conn, workflow)
	h.mutex.Lock()
	h.sockets[s] = struct{}{}
	draining := h.draining
	h.mutex.Unlock()
	if draining {
		s.close(errRestarting)
	}
	// A goroutine of its own lets go of the request's buffers and its grown stack.
	go s.read()
	return nil
}

var errRestarting = closeWith(websocket.CloseServiceRestart, "the server is restarting")

func (h *Hub) admit() error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.draining {
		return refusal.New(http.StatusServiceUnavailable, "%v", errRestarting)
	} else if h.admitted >= h.MaxSockets {
		return refusal.New(http.StatusServiceUnavailable, "open sockets are at the limit of %d (--max-sockets)", h.MaxSockets)
	}
	h.admitted++
	h.open.Add(1)
	h.Metrics.Sockets.Inc()
	return nil
}

func (h *Hub) join(s *socket) *topic {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	t := h.topics[s.workflow]
	if t == nil {
		t = &topic{workflow: s.workflow, sockets: map[*socket]struct{}{}}
		h.topics[s.workflow] = t
	}
	t.sockets[s] = struct{}{}
	s.topic = t
	return t
}

// leave undoes admit and join. The socket is nil if the upgrade failed.
func (h *Hub) leave(s *socket) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if s != nil && s.topic != nil {
		if delete(s.topic.sockets, s); len(s.topic.sockets) == 0 {
			delete(h.topics, s.workflow)
		}
	}
	delete(h.sockets, s)
	h.admitted--
	h.open.Done()
	h.Metrics.Sockets.Dec()
}

func (h *Hub) noteChange(change feed.Change) {
	switch {
	case change.Kind == feed.Created || change.Kind == feed.PendingWrites:
	case change.Remote:
		h.wake(change.Workflow, "hint", everyone)
	default:
		h.wake(change.Workflow, "write", everyone)
	}
}

func everyone(*socket) bool { return true }

func (h *Hub) wake(workflow int64, by string, behind func(*socket) bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if t := h.topics[workflow]; t != nil {
		now, wakeups := t.clock.Add(1), h.Metrics.Wakeups.WithLabelValues(by)
		for s := range t.sockets {
			if behind(s) {
				wakeups.Inc()
				s.wake(now)
			}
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
	for _, t := range h.topics {
		t.round.Store(nil) // it would keep a history in memory that the cache has let go
	}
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

// Drain closes every socket with 1012, refuses new ones, and waits until all are gone.
func (h *Hub) Drain() {
	h.mutex.Lock()
	h.draining = true
	for s := range h.sockets {
		go s.close(errRestarting)
	}
	h.mutex.Unlock()
	h.open.Wait()
}

func signal(flag chan struct{}) {
	select {
	case flag <- struct{}{}:
	default:
	}
}
