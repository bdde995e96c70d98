// Package server is chatfold as an http.Handler to mount, and as a command.
package server

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/chatfold/chatfold/server/internal/cli"
	"github.com/chatfold/chatfold/server/internal/node"
)

// Config is what a mounted server can be told. Everything else is as the command's flags default.
type Config struct {
	// Database is the path of a SQLite file, or a postgres:// URL. It is "chatfold.db" if empty.
	Database string
	// Token is the service token, which may do everything. It is required.
	Token string
	// ReaderKey signs reader tokens. It is the service token if empty.
	ReaderKey string
	// AllowOrigins are the browser origins that may use the API and sockets, besides the server's own.
	AllowOrigins []string
	// Log is slog's default logger if nil.
	Log *slog.Logger
}

// Server serves the API, the websocket, the module and the panel's scripts, at the paths that the
// command does. Middleware around it must pass on http.Hijacker. Goroutines may share it.
type Server struct{ node *node.Node }

// New opens and migrates the database, and compiles the module.
func New(ctx context.Context, config Config) (*Server, error) {
	full := node.Defaults()
	if config.Database != "" {
		full.Database = config.Database
	}
	full.Token, full.ReaderKey, full.AllowOrigin, full.Log = config.Token, config.ReaderKey, config.AllowOrigins, config.Log
	started, err := node.Start(ctx, full)
	if err != nil {
		return nil, err
	}
	return &Server{node: started}, nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.node.ServeHTTP(w, r) }

// Close closes every socket with 1012, and then the database. Let requests finish first.
func (s *Server) Close() error { return s.node.Close() }

// Main runs the chatfold command with the process's arguments, serving this HTML page at /, and
// returns its exit code.
func Main(page string) int { return cli.Main(page) }
