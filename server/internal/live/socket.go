package live

import (
	"errors"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/store"
)

const (
	subscribeTimeout = 10 * time.Second
	maxMessageSize   = 64 << 10
	worthCompressing = 1 << 10
	pingInterval     = 25 * time.Second
	writeTimeout     = time.Minute // for one part of an update
	closeTimeout     = 2 * time.Second
)

// socket is one subscriber. One goroutine reads for its whole life. Another writes, and exists only
// while there is something to write, so that an idle socket costs little.
type socket struct {
	hub      *Hub
	conn     *websocket.Conn
	workflow int64
	head     atomic.Pointer[store.Head] // the last that was delivered

	// Set before the first wake.
	topic    *topic
	channels []string
	has      delivered

	mutex         sync.Mutex
	needs         int64 // the tick that the next round must follow; 0 if nothing changed
	pingDue       bool
	writing       bool
	closed        bool
	clientFolds   bool
	otherVersion  bool        // the last fold_version that the client named is not the server's
	pings, expiry *time.Timer // until the client subscribes, expiry is its time to do so
}

func newSocket(hub *Hub, conn *websocket.Conn, workflow int64) *socket {
	s := &socket{hub: hub, conn: conn, workflow: workflow}
	_ = conn.SetCompressionLevel(6)
	s.closeAfter(subscribeTimeout, closeWith(closeBadMessage, "no subscribe message within the limit of %v", subscribeTimeout))
	return s
}

// read handles the client's messages, and ends the socket's life.
func (s *socket) read() {
	for {
		kind, reader, err := s.conn.NextReader()
		if err != nil {
			break
		}
		// On a stack of its own, since parsing would grow the one that lives as long as the socket.
		done := make(chan error)
		go func() { done <- s.receive(kind, reader) }()
		if err := <-done; err != nil {
			s.close(err)
		}
	}
	s.markClosed()
	_ = s.conn.Close()
	s.hub.leave(s)
}

func (s *socket) receive(kind int, reader io.Reader) error {
	if s.isClosed() {
		return nil
	}
	// The connection's own read limit would count bytes before they are inflated.
	text, err := io.ReadAll(io.LimitReader(reader, maxMessageSize+1))
	if len(text) > maxMessageSize {
		return closeWith(closeBadMessage, "a message is larger than the limit of %d bytes", maxMessageSize)
	} else if err != nil || kind != websocket.TextMessage {
		return closeWith(closeBadMessage, "a message must be whole JSON text")
	}
	m, err := parseMessage(text)
	switch subscribed := s.topic != nil; {
	case err != nil:
		return err
	case !subscribed && m.Type == "subscribe":
		return s.subscribe(m)
	case !subscribed:
		return closeWith(closeBadMessage, `the first message must be of type "subscribe"`)
	case m.Type == "token":
		return s.renew(m.Token)
	case m.Type == "fold":
		s.locked(func() { s.chooseFold(m) })
		return nil
	default:
		return closeWith(closeBadMessage, `type must be "fold" or "token" once subscribed`)
	}
}

func (s *socket) subscribe(m message) error {
	s.channels, s.has.cursor = m.Channels, m.cursor()
	s.has.steps = s.has.cursor.BlobCount
	if err := s.renew(m.Token); err != nil {
		return err
	}
	s.locked(func() {
		s.chooseFold(m)
		s.pings = time.AfterFunc(pingInterval, func() {
			s.schedule(func() { s.pingDue = true; s.pings.Reset(pingInterval) })
		})
	})
	// Watching first and reading second leaves no gap for a write to fall into.
	s.wake(s.hub.join(s).clock.Add(1))
	return nil
}

func (s *socket) renew(token string) error {
	grant, err := s.hub.authorize(token, s.workflow, s.channels)
	if err != nil {
		return err
	}
	if s.locked(func() { s.expiry.Stop() }); !grant.Service {
		s.closeAfter(time.Until(grant.Expires), errExpired)
	}
	return nil
}

var errExpired = closeWith(closeBadToken, "%v", auth.ErrExpired)

func (s *socket) closeAfter(wait time.Duration, reason error) {
	s.locked(func() { s.expiry = time.AfterFunc(wait, func() { s.close(reason) }) })
}

// locked makes a change, unless the socket is closed.
func (s *socket) locked(change func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.closed {
		change()
	}
}

func (s *socket) isClosed() bool {
	closed := true
	s.locked(func() { closed = false })
	return closed
}

func (s *socket) isAt(head store.Head) bool {
	delivered := s.head.Load()
	return delivered != nil && *delivered == head
}

func (s *socket) wake(tick int64) { s.schedule(func() { s.needs = max(s.needs, tick) }) }

// schedule notes work, and starts the writer unless it runs.
func (s *socket) schedule(note func()) {
	s.locked(func() {
		if note(); !s.writing {
			s.writing = true
			go s.write()
		}
	})
}

func (s *socket) write() {
	for {
		var tick int64
		var ping, clientFolds bool
		s.locked(func() {
			tick, ping, clientFolds = s.needs, s.pingDue, s.clientFolds
			s.needs, s.pingDue, s.writing = 0, false, tick > 0 || ping
		})
		if tick == 0 && !ping {
			return
		}
		if ping {
			_ = s.send([]byte(`{"type":"ping"}`), nil)
		}
		if tick > 0 {
			s.handleFailure(s.catchUp(tick, clientFolds))
		}
	}
}

func (s *socket) handleFailure(err error) {
	switch {
	case err == nil || s.isClosed():
	case errors.Is(err, store.ErrNotFound):
		s.close(errNotFound)
	case errors.Is(err, store.ErrUnavailable) && s.has.anything:
		// The next poll that gets through finds the subscriber behind.
	default:
		s.hub.Log.Error("could not update a subscriber", "workflow", s.workflow, "error", err)
		s.close(closeWith(websocket.CloseTryAgainLater, "the chat cannot be read now; try again"))
	}
}

// send writes a message, by its prepared frame unless that is nil.
func (s *socket) send(text []byte, frame *websocket.PreparedMessage) (err error) {
	if s.isClosed() {
		return net.ErrClosed
	}
	s.conn.EnableWriteCompression(len(text) >= worthCompressing)
	_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	if frame != nil {
		err = s.conn.WritePreparedMessage(frame)
	} else {
		err = s.conn.WriteMessage(websocket.TextMessage, text)
	}
	if err != nil {
		if s.markClosed() {
			_ = s.conn.Close()
		}
		return err
	}
	s.hub.Metrics.SentBytes.WithLabelValues("socket").Add(float64(len(text)))
	return nil
}

// close tells the client why. The reader goes on until the client answers, because closing a connection
// with unread bytes resets it, and the reason might be lost.
func (s *socket) close(reason error) {
	var why *closure
	if !errors.As(reason, &why) || !s.markClosed() {
		return
	}
	const maxReasonSize = 123 // what a close frame holds; reasons are ASCII
	s.hub.Metrics.Refusals.WithLabelValues(strconv.Itoa(why.code)).Inc()
	frame := websocket.FormatCloseMessage(why.code, why.reason[:min(len(why.reason), maxReasonSize)])
	_ = s.conn.WriteControl(websocket.CloseMessage, frame, time.Now().Add(closeTimeout))
	_ = s.conn.NetConn().SetReadDeadline(time.Now().Add(closeTimeout))
}

// markClosed stops all further work, and reports whether this call did.
func (s *socket) markClosed() (did bool) {
	s.locked(func() {
		s.closed, did = true, true
		if s.expiry.Stop(); s.pings != nil {
			s.pings.Stop()
		}
	})
	return did
}
