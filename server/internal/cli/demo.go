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
	"time"

	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/demo"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/remote"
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
	agentListener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	agent := demo.NewAgent()
	agentServer := &http.Server{Handler: agent, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = agentServer.Serve(agentListener) }() // until it is closed
	defer agentServer.Close()

	config := node.Defaults()
	config.Database, config.Token, config.Log = filepath.Join(scratch, "demo.db"), rand.Text(), quietLog(p)
	config.Page = strings.Replace(p.page, `name="chatfold-agent" content="off"`, `name="chatfold-agent" content="demo"`, 1)
	config.Scratch, config.Agent.AgentDrain = true, 0
	config.Agent.Agent, config.Agent.AgentFormat, config.Agent.AgentToken = "http://"+agentListener.Addr().String(), "ag-ui", agent.Token
	server, err := node.Start(p, config)
	if err != nil {
		return err
	}
	defer server.Close()

	visitorToken, err := auth.New([]string{config.Token}, []string{config.Token}).Actor(demo.Owner, time.Now().AddDate(1, 0, 0))
	if err != nil {
		return err
	}
	link := newSignInLink(visitorToken)
	ctx, stop := context.WithCancel(p)
	defer stop()
	served := make(chan error, 1)
	go func() { served <- serve(ctx, listener, link.before(server), config.Log, server.Drain) }()
	address := "http://" + listener.Addr().String()
	long, err := demo.Start(ctx, &remote.Client{HTTP: http.DefaultClient, URL: address, Token: config.Token}, agent)
	if err != nil {
		stop()
		return errors.Join(err, <-served)
	}
	_, _ = fmt.Fprintf(p.stdout, "Open %s/?workflow=%d#token=%s\nThat link works once. In another browser, sign in with %s\nCall the API with the token %s\n"+
		"The agent is scripted, and the database is deleted on Ctrl+C.\n",
		address, long, link.code, visitorToken, config.Token)
	return <-served
}

func quietLog(p *process) *slog.Logger {
	return slog.New(slog.NewTextHandler(p.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
}
