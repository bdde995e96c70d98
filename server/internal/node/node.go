// Package node puts a server together from its parts.
package node

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/host"
	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/live"
	"github.com/chatfold/chatfold/server/internal/metrics"
	"github.com/chatfold/chatfold/server/internal/store"
)

// Node is one chatfold server, as a handler.
type Node struct {
	http.Handler
	Metrics *metrics.Metrics

	store    *store.Store
	hub      *live.Hub
	draining atomic.Bool
	stop     context.CancelFunc
	tasks    sync.WaitGroup
}

// runtime is compiled once and lives as long as the process, however many nodes it has.
var runtime = sync.OnceValues(func() (*host.Runtime, error) {
	if dir, err := os.UserCacheDir(); err == nil {
		if cached, err := host.New(context.Background(), host.Options{CacheDir: filepath.Join(dir, "chatfold")}); err == nil {
			return cached, nil
		}
	}
	// A container often has no home that it may write to.
	return host.New(context.Background(), host.Options{})
})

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
	n := &Node{Metrics: metrics.New()}
	n.store, err = store.Open(ctx, store.Options{
		Database: config.Database, ListenURL: config.DatabaseListen, Connections: config.DatabaseConnections,
		Scratch: config.Scratch, Metrics: n.Metrics,
	})
	if err != nil {
		return nil, err
	}
	module, err := runtime()
	if err != nil {
		return nil, errors.Join(err, n.store.Close())
	}
	service := chats.New(chats.Options{
		Store: n.store, Runtime: module, View: fold.NewView(config.ShowField, config.HideCategory), Metrics: n.Metrics,
		Log: config.Log, CacheOff: config.Cache == "off", CacheBytes: int(config.CacheSize),
		Folds: config.DatabaseConnections / 2, // the other half stays free for cached reads and writes
	})
	n.hub = live.NewHub(live.Options{
		Chats: service, Authority: authority, ReaderChannels: config.ReaderChannel, AllowsOrigin: origins.allowSocket,
		MaxSockets: config.MaxSockets, HintsOff: config.Notify == "off",
	})
	limits := config.Ingest()
	n.Handler = n.routes(config.Page, origins, &api.API{
		Chats: service, Hub: n.hub, Authority: authority, Limits: limits, BodyTimeout: config.BodyTimeout,
		Writer: ingest.NewWriter(ingest.NewValidator(limits), service), Budget: ingest.NewBudget(int(config.MaxInflight)),
	})

	ctx, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	n.tasks.Go(func() { service.Run(ctx) })
	n.tasks.Go(func() { n.hub.Run(ctx) })
	if config.Retention > 0 {
		n.tasks.Go(func() { n.expire(ctx, service, config.Retention) })
	}
	return n, nil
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
