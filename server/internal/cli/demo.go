package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/chatfold/chatfold/server/internal/demo"
	"github.com/chatfold/chatfold/server/internal/node"
)

type demoCommand struct {
	Listen string `default:"127.0.0.1:0" help:"The address to listen on. Port 0 is any free one."`
}

func (c *demoCommand) Run(p *process) error {
	scratch, err := os.MkdirTemp("", "chatfold-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	config := node.Defaults()
	config.Database, config.Token, config.Log = filepath.Join(scratch, "demo.db"), rand.Text(), quietLog(p)
	config.Page = strings.Replace(p.page, `name="chatfold-demo" content="off"`, `name="chatfold-demo" content="on"`, 1)
	config.Scratch = true
	server, err := node.Start(p, config)
	if err != nil {
		return err
	}
	defer server.Close()

	// The agent seeds its chats through the API, so the server must answer before the agent exists.
	var agent atomic.Pointer[demo.Agent]
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if started := agent.Load(); started != nil && strings.HasPrefix(r.URL.Path, "/demo/") {
			started.ServeHTTP(w, r)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	link := newSignInLink(config.Token)
	ctx, stop := context.WithCancel(p)
	defer stop()
	served := make(chan error, 1)
	go func() { served <- serve(ctx, listener, link.before(handler), config.Log, server.Drain) }()
	address := "http://" + listener.Addr().String()
	started, err := demo.Start(ctx, address, config.Token)
	if err != nil {
		stop()
		return errors.Join(err, <-served)
	}
	agent.Store(started)
	_, _ = fmt.Fprintf(p.stdout, "Open %s/?workflow=%d#token=%s\nThat link works once. In another browser, sign in with the token %s\n"+
		"The agent is scripted, and the database is deleted on Ctrl+C.\n",
		address, started.Workflow(), link.code, config.Token)
	return <-served
}

func quietLog(p *process) *slog.Logger {
	return slog.New(slog.NewTextHandler(p.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
}
