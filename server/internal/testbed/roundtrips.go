package testbed

import (
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
)

// RoundTrips is a proxy before PostgreSQL that counts how often a client sends after it has heard back.
type RoundTrips struct {
	URL   string
	count atomic.Int64
}

// CountRoundTrips starts such a proxy.
func CountRoundTrips(t testing.TB, database string) *RoundTrips {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	address, err := url.Parse(database)
	Must(t, err)
	target := address.Host
	address.Host = listener.Addr().String()
	r := &RoundTrips{URL: address.String()}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go r.carry(near, target)
		}
	}()
	return r
}

// During returns the round trips that began while some work ran.
func (r *RoundTrips) During(work func()) int {
	before := r.count.Load()
	work()
	return int(r.count.Load() - before)
}

func (r *RoundTrips) carry(near net.Conn, target string) {
	defer near.Close()
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var waits atomic.Bool
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, io.TeeReader(near, onWrite(func() {
			if !waits.Swap(true) {
				r.count.Add(1)
			}
		})))
	}()
	_, _ = io.Copy(near, io.TeeReader(far, onWrite(func() { waits.Store(false) })))
}

type onWrite func()

func (note onWrite) Write(data []byte) (int, error) {
	note()
	return len(data), nil
}
