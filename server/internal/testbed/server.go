package testbed

import (
	"flag"
	"log/slog"
	"net/http/httptest"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/store"
)

// Token is the service token of every test server.
const Token = "the-service-token-for-tests"

// Server is a node in the test's own process, on a loopback port.
type Server struct {
	*Client
	Node *node.Node
	Stop func() // may be called early, to start another on the same database
}

// Start starts a server with the flags' defaults, changed by the options.
func Start(t testing.TB, database string, options ...func(*node.Config)) *Server {
	t.Helper()
	config := node.Defaults()
	config.Database, config.Token = database, Token
	config.Log = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	config.SummarizeOnDemand = true // background work would upset the tests that count queries and blobs
	for _, option := range options {
		option(&config)
	}
	if _, isTest := t.(*testing.T); isTest && config.Scratch && store.IsPostgres(database) {
		config.Database += "&synchronous_commit=off"
	}
	started, err := node.Start(t.Context(), config)
	Must(t, err)
	listener := httptest.NewServer(started)
	s := &Server{Client: &Client{T: t, URL: listener.URL, Token: config.Token}, Node: started}
	s.Stop = sync.OnceFunc(func() {
		listener.Close()
		if err := started.Close(); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(s.Stop)
	return s
}

// CacheOff is an option.
func CacheOff(config *node.Config) { config.Cache = "off" }

// Scratch is an option for tests of many writes: SQLite does not wait for the disk, and outside benchmarks nor does PostgreSQL.
func Scratch(config *node.Config) { config.Scratch = true }

// RunSideBySide runs a package's tests with more of the parallel ones at once than a small machine has cores,
// since they spend much of their time waiting for a disk or a poll. The flag -parallel still overrides it.
func RunSideBySide(m *testing.M) {
	_ = flag.Set("test.parallel", strconv.Itoa(max(6, runtime.GOMAXPROCS(0)))) // the testing package defines it
	m.Run()
}
