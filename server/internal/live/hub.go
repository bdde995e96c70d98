// Package live serves the websocket. A subscriber is a cursor and a "changed" flag, not a queue: when
// its socket can take more, it gets whatever lies past its cursor.
package live

import (
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/lists"
	"github.com/chatfold/chatfold/server/internal/metrics"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/runs"
	"github.com/chatfold/chatfold/server/internal/store"
)

// Options are a Hub's parts.
type Options struct {
	Chats            *chats.Service
	Runs             *runs.Watcher
	Lists            *lists.Watcher
	Store            *store.Store
	Feed             *feed.Feed
	Memory           Memory
	View             *fold.View
	Metrics          *metrics.Metrics
	Log              *slog.Logger
	Authority        *auth.Authority
	ReaderChannels   []string // what a reader token may ask for, unless a saver wrote the workflow
	AllowsOrigin     func(*http.Request) bool
	MaxSockets       int
	SubscribeTimeout time.Duration
}

// Hub holds a node's sockets. Goroutines may share it.
type Hub struct {
	Options
	upgrader  websocket.Upgrader
	slots     slots
	sentBytes prometheus.Counter
	pollNow   chan struct{}
	open      sync.WaitGroup // connections, and upgrades under way

	mutex       sync.Mutex
	topics      map[int64]*topic
	connections map[*connection]struct{}
	draining    bool
}

// NewHub returns a hub. Call Run for it to find the writes whose hints were lost.
func NewHub(options Options) *Hub {
	h := &Hub{
		Options: options, slots: slots{limit: options.MaxSockets, byGroup: map[quotaGroup]int{}},
		sentBytes: options.Metrics.SentBytes.WithLabelValues("socket"), pollNow: make(chan struct{}, 1),
		topics: map[int64]*topic{}, connections: map[*connection]struct{}{},
	}
	h.upgrader = websocket.Upgrader{
		HandshakeTimeout: options.SubscribeTimeout, EnableCompression: true,
		ReadBufferSize: 512, WriteBufferSize: 16 << 10, WriteBufferPool: new(sync.Pool),
		CheckOrigin: func(*http.Request) bool { return true }, // serve has checked it
		Error:       func(http.ResponseWriter, *http.Request, int, error) {},
	}
	options.Feed.Watch(h.noteChange)
	options.Feed.OnGap(func() { signal(h.pollNow) })
	return h
}

// Serve turns a request into a socket for a workflow, and returns at once. If it returns an error, it
// has written nothing.
func (h *Hub) Serve(w http.ResponseWriter, r *http.Request, workflow int64) error {
	return h.serve(w, r, func(c *connection) subscriber { return &socket{connection: c, workflow: workflow} })
}

func (h *Hub) serve(w http.ResponseWriter, r *http.Request, newSubscriber func(*connection) subscriber) error {
	if !h.AllowsOrigin(r) {
		return refusal.New(http.StatusForbidden, "Origin is not among the allowed origins (--allow-origin)")
	}
	c, err := h.admit()
	if err != nil {
		return err
	}
	c.conn, err = h.upgrader.Upgrade(w, r, nil)
	if err != nil {
		h.forget(c)
		return refusal.Invalid("this route is a websocket, and the handshake failed: %v", err)
	}
	_ = c.conn.SetCompressionLevel(6)
	c.subscriber = newSubscriber(c)
	h.slots.open(c.slot, c.cut)
	h.mutex.Lock()
	h.connections[c] = struct{}{}
	draining := h.draining
	h.mutex.Unlock()
	if draining {
		c.close(errRestarting)
	}
	// A goroutine of its own lets go of the request's buffers and its grown stack.
	go c.read()
	return nil
}

var errRestarting = closeWith(websocket.CloseServiceRestart, "the server is restarting")

func (h *Hub) admit() (*connection, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.draining {
		return nil, refusal.New(http.StatusServiceUnavailable, "%v", errRestarting)
	}
	slot, err := h.slots.take()
	if err != nil {
		return nil, err
	}
	h.open.Add(1)
	h.Metrics.Sockets.Inc()
	return &connection{hub: h, slot: slot}, nil
}

// forget undoes admit.
func (h *Hub) forget(c *connection) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	delete(h.connections, c)
	h.slots.leave(c.slot)
	h.Metrics.Sockets.Dec()
	h.open.Done()
}

// Drain closes every socket with 1012, refuses new ones, and waits until all are gone.
func (h *Hub) Drain() {
	h.mutex.Lock()
	h.draining = true
	for c := range h.connections {
		go c.close(errRestarting)
	}
	h.mutex.Unlock()
	h.open.Wait()
}
