package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/chatfold/chatfold/server/internal/node"
)

type serveCommand struct {
	Listen     string        `default:"127.0.0.1:8080" help:"The address to listen on."`
	TLSCert    string        `name:"tls-cert" placeholder:"FILE" and:"tls" help:"Serve HTTPS with this PEM certificate chain."`
	TLSKey     string        `name:"tls-key" placeholder:"FILE" and:"tls" help:"The certificate's PEM key."`
	DrainDelay time.Duration `default:"0s" help:"After SIGTERM, how long to go on serving while /readyz fails."`
	LogLevel   slog.Level    `default:"info" help:"debug (which logs every request), info, warn or error."`
	TokenFile  tokenFile     `group:"Access" placeholder:"FILE" help:"${tokenFileHelp}"`
	node.Config
}

func (c *serveCommand) Run(p *process) error {
	c.Page, c.Log = p.page, slog.New(slog.NewJSONHandler(p.stderr, &slog.HandlerOptions{Level: c.LogLevel}))
	listener, address, err := c.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	greeting := "chatfold is listening on " + address + "\n"
	var link *signInLink
	if c.Token == "" {
		path := c.TokenFile.path(c.Database)
		if c.Token, err = readOrMakeToken(path); err != nil {
			return err
		}
		link = newSignInLink(c.Token)
		greeting += fmt.Sprintf("Open %s/#token=%s\nThat link works once, within %.0f minutes. The service token is kept in %s\n",
			asLocal.Replace(address), link.code, signInLinkLife.Minutes(), path)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(c.HeapLimit())
	}
	// Go collects whenever the heap has doubled, so a fresh one would do so several times during its first read.
	// These pages are never touched, and take no memory.
	heapFloor := make([]byte, min(32<<20, c.MaxMemory/64))
	defer runtime.KeepAlive(heapFloor)
	server, err := node.Start(p, c.Config)
	if err != nil {
		return err
	}
	_, _ = fmt.Fprint(p.stdout, greeting)
	if os.Getenv("GOMAXPROCS") == "" {
		go keepSpareThreads(p, server.IsBusy)
	}
	c.Log.Info("serving", "address", address)
	var handler http.Handler = server
	if link != nil {
		handler = link.before(server)
	}
	err = serve(p, listener, handler, c.Log, func() {
		c.Log.Info("draining")
		delay := time.After(c.DrainDelay)
		server.Drain()
		<-delay
	})
	return errors.Join(err, server.Close())
}

// asLocal turns the address of all interfaces, as in a container, into one that a browser opens.
var asLocal = strings.NewReplacer("//[::]:", "//127.0.0.1:", "//0.0.0.0:", "//127.0.0.1:")

// listen also returns the URL to reach the listener at.
func (c *serveCommand) listen() (net.Listener, string, error) {
	var secure *tls.Config
	if c.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return nil, "", fmt.Errorf("read --tls-cert and --tls-key: %w", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	listener, err := net.Listen("tcp", c.Listen)
	switch {
	case err != nil:
		return nil, "", fmt.Errorf("%w; choose another address with --listen", err)
	case secure != nil:
		return tls.NewListener(listener, secure), "https://" + listener.Addr().String(), nil
	default:
		return listener, "http://" + listener.Addr().String(), nil
	}
}

// serve answers requests until ctx ends. It then calls drain, and lets the requests under way finish.
func serve(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger, drain func()) error {
	const shutdownTimeout = 25 * time.Second
	server := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		// For routes that take no body. Those that do move the deadline as it arrives.
		ReadTimeout: 10 * time.Second,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		return errors.Join(fmt.Errorf("requests were still running after %v", shutdownTimeout), server.Close())
	}
	return nil
}
