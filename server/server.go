// Package server is chatfold as an http.Handler to mount, and as a command.
package server

import (
	"context"
	"net/http"

	"github.com/chatfold/chatfold/server/internal/cli"
	"github.com/chatfold/chatfold/server/internal/node"
)

// Server serves the API, the websocket, the module and the panel's scripts, at the paths that the
// command does. Middleware around it must pass on http.Hijacker. Goroutines may share it.
type Server struct{ node *node.Node }

// New opens and migrates the database, and compiles the module.
func New(ctx context.Context, config Config) (*Server, error) {
	started, err := node.Start(ctx, config.forNode())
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
