// Package node puts a server together from its parts.
package node

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/host"
	"github.com/chatfold/chatfold/server/internal/agent"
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
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/turn"
	"github.com/chatfold/chatfold/server/internal/turn/agui"
	"github.com/chatfold/chatfold/server/internal/turn/aisdk"
	"github.com/chatfold/chatfold/server/internal/turn/format"
	"github.com/chatfold/chatfold/server/internal/turn/langchain"
	"github.com/chatfold/chatfold/server/internal/upkeep"
)

// Node is one chatfold server, as a handler.
type Node struct {
	http.Handler
	Metrics *metrics.Metrics

	store    *store.Store
	feed     *feed.Feed
	view     *fold.View
	hub      *live.Hub
	agent    *agent.Adapter // nil without one
	memory   *budget.Budget
	log      *slog.Logger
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

// errNoMemory is for the parts of the budget whose users do without when they are refused.
var errNoMemory = errors.New("the budget is used up")

// Start opens and migrates the database, compiles the module, and starts the background work.
func Start(ctx context.Context, config Config) (*Node, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	authority := auth.New([]string{config.Token, config.PreviousToken}, config.readerKeys())
	origins, err := newOrigins(config.AllowOrigin)
	if err != nil {
		return nil, err
	}
	n := &Node{
		Metrics: metrics.New(), log: config.Log, memory: budget.New(config.workingMemory()),
		feed: feed.New(), view: fold.NewView(config.ShowField, config.HideCategory),
	}
	n.store, err = store.Open(ctx, store.Options{
		Database: config.Database, ListenURL: config.DatabaseListen, Connections: config.DatabaseConnections, Scratch: config.Scratch,
		Metrics: n.Metrics, Feed: n.feed, View: n.view, CacheBytes: config.recentMemory(),
	})
	if err != nil {
		return nil, err
	}
	module, err := runtime()
	if err != nil {
		return nil, errors.Join(err, n.store.Close())
	}
	if config.Notify != "off" && store.IsPostgres(config.Database) {
		// Deployments in several schemas of one database hear each other, and number their workflows alike.
		n.feed.CarryDeltas(config.Token + "\x00" + n.store.Schema())
	}
	routes := n.newAPI(config, module, authority)
	n.hub = n.newHub(config, routes, origins)
	routes.Hub = n.hub
	if config.Agent.Agent != "" {
		memory := n.memory.Part(n.memory.Limit()/2, errNoMemory)
		n.agent = agent.New(agent.Options{Config: config.Agent, Turns: routes.Turns, Budget: memory, MaxDepth: config.MaxDepth, Log: n.log})
		routes.Agent, config.Page = n.agent, strings.Replace(config.Page, `name="chatfold-agent" content="off"`, `name="chatfold-agent" content="on"`, 1)
		if config.Agent.AgentNoSharing {
			config.Page = strings.Replace(config.Page, `name="chatfold-agent"`, `name="chatfold-agent" data-sharing="false"`, 1)
		}
	}
	n.Handler = n.routes(config, origins, routes)
	n.startTasks(context.WithoutCancel(ctx), config, routes)
	return n, nil
}

// newAPI makes all that the routes use, but for the hub.
func (n *Node) newAPI(config Config, module *host.Runtime, authority *auth.Authority) *api.API {
	texts := text.NewService(n.store, config.sideCacheMemory())
	if config.Cache != "off" {
		texts.KeepPacks(n.feed, config.sideCacheMemory())
	}
	service := chats.New(chats.Options{
		Store: n.store, Texts: texts, Feed: n.feed, Budget: n.memory, Runtime: module, View: n.view, Metrics: n.Metrics, Log: n.log,
		CacheOff: config.Cache == "off", CacheBytes: config.cacheMemory(),
	})
	turns := &turn.Service{
		Store: n.store, Texts: texts, Chats: service, Writer: ingest.NewWriter(config.Ingest(), config.sideCacheMemory(), n.store, texts, service),
		Formats:   map[string]format.Format{"langchain.js": langchain.JavaScript, "langchain.py": langchain.Python},
		Stateless: map[string]format.Stateless{"ai-sdk": aisdk.Format{}, "ag-ui": agui.Format{}},
	}
	turns.Runs = runs.NewService(runs.Options{Store: n.store, Metrics: n.Metrics, Log: n.log, Lease: config.RunLease, LostError: turns.LostError})
	return &api.API{
		Store: n.store, Texts: texts, Redactions: upkeep.NewRedactions(n.store, texts),
		Chats: service, Authority: authority, View: n.view, Metrics: n.Metrics, Log: n.log, Budget: n.memory,
		Limits: config.Ingest(), BodyTimeout: config.BodyTimeout, ReaderChannels: config.ReaderChannel,
		Lists: lists.New(lists.Options{Store: n.store, Chats: service, Budget: n.memory, View: n.view, Log: n.log}),
		Turns: turns, Runs: turns.Runs, Writer: turns.Writer,
		WriteBudget: n.memory.Part(int(config.MaxInflight), refusal.New(http.StatusServiceUnavailable,
			"writes in flight are at the limit of %d bytes (--max-inflight)", config.MaxInflight)),
	}
}

func (n *Node) newHub(config Config, routes *api.API, origins origins) *live.Hub {
	return live.NewHub(live.Options{
		Chats: routes.Chats, Authority: routes.Authority, Store: n.store, Feed: n.feed, Memory: live.NewMemory(n.memory), View: n.view,
		Metrics: n.Metrics, Log: n.log, ReaderChannels: config.ReaderChannel, AllowsOrigin: origins.allowSocket,
		MaxSockets: config.MaxSockets, SubscribeTimeout: config.SubscribeTimeout,
		Runs:  runs.NewWatcher(n.store, n.feed, n.memory.Part(n.memory.Limit()/4, errNoMemory)),
		Lists: lists.NewWatcher(routes.Lists, n.feed),
	})
}

// startTasks starts the background work, which lasts until Close.
func (n *Node) startTasks(ctx context.Context, config Config, routes *api.API) {
	tasks := []func(context.Context){
		func(ctx context.Context) { n.feed.Run(ctx, n.wire(config)) },
		routes.Chats.Run, routes.Runs.Run, n.hub.Run, n.hub.Runs.Run, n.hub.Lists.Run,
		upkeep.Retention{Store: n.store, Metrics: n.Metrics, Log: n.log, Age: config.Retention}.Run,
	}
	if !config.ListSweepOff {
		tasks = append(tasks, n.hub.Lists.Sweep)
	}
	if !config.SummarizeOnDemand && config.Cache != "off" {
		tasks = append(tasks, func(ctx context.Context) { routes.Lists.Run(ctx, n.feed) })
	}
	ctx, n.stop = context.WithCancel(ctx)
	for _, task := range tasks {
		n.tasks.Go(func() { task(ctx) })
	}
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

// Drain makes /readyz fail, closes every socket with 1012, and begins no more runs. Requests are still served.
func (n *Node) Drain() {
	n.draining.Store(true)
	n.hub.Drain()
	if n.agent != nil {
		n.agent.Drain()
	}
}

// Close drains, ends the background work and closes the database. Let requests finish first.
func (n *Node) Close() error {
	n.Drain()
	if n.agent != nil {
		n.agent.Close()
	}
	n.stop()
	n.tasks.Wait()
	return n.store.Close()
}
