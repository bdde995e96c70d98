// Package node puts a server together from its parts.
package node

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/chatfold/chatfold/host"
	"github.com/chatfold/chatfold/internal/engine"
	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/lists"
	"github.com/chatfold/chatfold/server/internal/live"
	"github.com/chatfold/chatfold/server/internal/metrics"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/runs"
	"github.com/chatfold/chatfold/server/internal/store"
)

// Node is one chatfold server, as a handler.
type Node struct {
	http.Handler
	Metrics *metrics.Metrics

	store    *store.Store
	hub      *live.Hub
	memory   *budget.Budget
	log      *slog.Logger
	draining atomic.Bool
	stop     context.CancelFunc
	tasks    sync.WaitGroup
}

// runtime is compiled once and lives as long as the process, however many nodes it has.
var runtime = sync.OnceValues(func() (*engine.Runtime, error) {
	options := engine.Options{LargestCall: 512 << 10}
	if dir, err := os.UserCacheDir(); err == nil {
		withCache := options
		withCache.CacheDir = filepath.Join(dir, "chatfold")
		if cached, err := engine.New(context.Background(), host.Module(), withCache); err == nil {
			return cached, nil
		}
	}
	// A container often has no home that it may write to.
	return engine.New(context.Background(), host.Module(), options)
})

// errNoRoom is for the parts of the budget whose users do without when they are refused.
var errNoRoom = errors.New("no room in the budget")

// Start opens and migrates the database, compiles the module, and starts the background work.
func Start(ctx context.Context, config Config) (*Node, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	authority, err := auth.New([]string{config.Token, config.PreviousToken}, config.readerKeys())
	if err != nil {
		return nil, err
	}
	origins, err := newOrigins(config.AllowOrigin)
	if err != nil {
		return nil, err
	}
	n := &Node{Metrics: metrics.New(), log: config.Log}
	changes := feed.New()
	view, limits := fold.NewView(config.ShowField, config.HideCategory), config.Ingest()
	n.store, err = store.Open(ctx, store.Options{
		Database: config.Database, ListenURL: config.DatabaseListen, Connections: config.DatabaseConnections,
		Scratch: config.Scratch, Metrics: n.Metrics, Feed: changes, View: view, KeepsPacks: config.Cache != "off",
	})
	if err != nil {
		return nil, err
	}
	module, err := runtime()
	if err != nil {
		return nil, errors.Join(err, n.store.Close())
	}
	memory := budget.New(config.workingMemory())
	n.memory = memory
	writes := memory.Part(int(config.MaxInflight), refusal.New(http.StatusServiceUnavailable,
		"writes in flight are at the limit of %d bytes (--max-inflight)", config.MaxInflight))
	service := chats.New(chats.Options{
		Store: n.store, Feed: changes, Budget: memory, Runtime: module, View: view, Metrics: n.Metrics, Log: n.log,
		CacheOff: config.Cache == "off", CacheBytes: config.cacheMemory(),
	})
	writers := runs.NewService(runs.Options{Store: n.store, Metrics: n.Metrics, Log: n.log, Lease: config.RunLease})
	watcher := runs.NewWatcher(n.store, changes, memory.Part(memory.Limit()/4, errNoRoom))
	compressors := memory.Part(memory.Limit()/8, errNoRoom)
	rows := lists.New(lists.Options{Store: n.store, Chats: service, Budget: memory, View: view, Log: n.log})
	windows := lists.NewWatcher(rows, changes)
	n.hub = live.NewHub(live.Options{
		Chats: service, Store: n.store, Feed: changes, Budget: memory, View: view, Metrics: n.Metrics, Log: n.log,
		Authority: authority, ReaderChannels: config.ReaderChannel, AllowsOrigin: origins.allowSocket, MaxSockets: config.MaxSockets,
		Runs: watcher, Lists: windows, Compressors: compressors, SubscribeTimeout: config.SubscribeTimeout,
	})
	n.Handler = n.routes(config, origins, &api.API{
		Store: n.store, Chats: service, Lists: rows, Writer: ingest.NewWriter(ingest.NewValidator(limits), n.store, service), Hub: n.hub,
		Authority: authority, ReaderChannels: config.ReaderChannel, Metrics: n.Metrics, Log: n.log,
		Budget: memory, WriteBudget: writes, Limits: limits, BodyTimeout: config.BodyTimeout, Runs: writers,
	})

	ctx, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	n.tasks.Go(func() { changes.Run(ctx, n.wire(config)) })
	n.tasks.Go(func() { service.Run(ctx) })
	n.tasks.Go(func() { n.hub.Run(ctx) })
	n.tasks.Go(func() { writers.Run(ctx) })
	n.tasks.Go(func() { watcher.Run(ctx) })
	n.tasks.Go(func() { windows.Run(ctx) })
	if !config.ListSweepOff {
		n.tasks.Go(func() { windows.Sweep(ctx) })
	}
	if !config.SummarizeOnDemand && config.Cache != "off" {
		n.tasks.Go(func() { rows.Run(ctx, changes) })
	}
	n.tasks.Go(func() { n.finishDeletes(ctx) })
	if config.Retention > 0 {
		n.tasks.Go(func() { n.expire(ctx, config.Retention) })
	}
	return n, nil
}

// wire carries hints through the database.
func (n *Node) wire(config Config) feed.Wire {
	wire := feed.Wire{Listen: func(ctx context.Context, receive func(string), missed func()) {
		n.store.Listen(ctx, n.log, receive, missed)
	}}
	if config.Notify != "off" {
		wire.Send = n.store.Notify
	}
	return wire
}

// IsBusy reports whether large requests are under way.
func (n *Node) IsBusy() bool {
	const large = 64 << 20
	return n.memory.Used() >= large
}

// Drain makes /readyz fail and closes every socket with 1012. Requests are still served.
func (n *Node) Drain() {
	n.draining.Store(true)
	n.hub.Drain()
}

// Close drains, ends the background work and closes the database. Let requests finish first.
func (n *Node) Close() error {
	n.Drain()
	n.stop()
	n.tasks.Wait()
	return n.store.Close()
}
