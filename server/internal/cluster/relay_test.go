//go:build linux

package cluster

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

// relay is the network between a node and PostgreSQL.
type relay struct {
	url     string
	flowing sync.RWMutex // locked while bytes are held back
	target  atomic.Pointer[string]
	isCut   atomic.Bool
	open    sync.Map // of net.Conn
}

func startRelay(t testing.TB, database string) *relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Must(t, err)
	r := &relay{url: at(t, database, listener.Addr().String())}
	r.leadTo(parseURL(t, database).Host)
	t.Cleanup(func() {
		_ = listener.Close()
		r.cut()
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go r.carry(near, *r.target.Load())
		}
	}()
	return r
}

func (r *relay) carry(near net.Conn, target string) {
	defer near.Close()
	r.open.Store(near, nil)
	defer r.open.Delete(near)
	if r.isCut.Load() {
		return
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(gated{far, &r.flowing}, near)
		_ = far.Close()
	}()
	_, _ = io.Copy(gated{near, &r.flowing}, far)
}

// leadTo sends new connections to another host, as a changed DNS record does.
func (r *relay) leadTo(host string) { r.target.Store(&host) }

// cut closes every connection, and new ones until mend.
func (r *relay) cut() {
	r.isCut.Store(true)
	for conn := range r.open.Range {
		_ = conn.(net.Conn).Close()
	}
}

func (r *relay) mend() { r.isCut.Store(false) }

// freeze keeps connections open, and passes nothing on until the returned function is called.
func (r *relay) freeze() (thaw func()) {
	r.flowing.Lock()
	return sync.OnceFunc(r.flowing.Unlock)
}

type gated struct {
	to   io.Writer
	gate *sync.RWMutex
}

func (g gated) Write(data []byte) (int, error) {
	g.gate.RLock()
	defer g.gate.RUnlock()
	return g.to.Write(data)
}
