package remote

import (
	"context"
	"net"
	"net/http"
	"sync"
)

// Local returns a client that reaches a handler through pipes, with no port that others could reach,
// and the function that ends it.
func Local(handler http.Handler, token string) (*Client, func()) {
	pipes := &pipeListener{accepted: make(chan net.Conn), closed: make(chan struct{})}
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(pipes) }()
	client := &http.Client{Transport: &http.Transport{DialContext: pipes.dial}}
	return &Client{HTTP: client, URL: "http://chatfold.invalid", Token: token}, func() {
		client.CloseIdleConnections()
		_ = server.Shutdown(context.Background())
	}
}

type pipeListener struct {
	accepted chan net.Conn
	closed   chan struct{}
	once     sync.Once
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.accepted <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }
