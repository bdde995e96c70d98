package live

import (
	"bytes"
	"errors"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/server/internal/auth"
)

const (
	usualMessageSize = 4 << 10 // a larger one from a client draws on the budget
	maxMessageSize   = 64 << 10
	worthCompressing = 1 << 10
	pingInterval     = 25 * time.Second
	writeTimeout     = time.Minute // for one message, or one buffer of a message that streams
	closeTimeout     = 2 * time.Second
)

// subscriber is what a connection is for. An error from one of its methods closes the connection, and
// must come from closeWith.
type subscriber interface {
	// subscribe takes the first message. It must call the connection's accept.
	subscribe(m message) error
	// receive takes each later message of a known type.
	receive(m message) error
	// deliver sends whatever the client lacks. It runs after schedule, and never twice at once.
	deliver()
	// leave runs last of the reader's calls, also if the client never subscribed.
	leave()
}

// connection is one websocket, whatever it carries. One goroutine reads for its whole life. Another
// writes, and exists only while there is something to write, so that an idle socket costs little.
type connection struct {
	hub        *Hub
	conn       *websocket.Conn
	slot       *slot
	subscriber subscriber
	subscribed bool // the reader's alone

	mutex         sync.Mutex
	due, pingDue  bool
	writing       bool
	closed        bool
	pings, expiry *time.Timer // until the client subscribes, expiry is its time to do so
}

// read handles the client's messages, and ends the connection's life.
func (c *connection) read() {
	// A page may only have stalled, so it gets a code on which clients come back.
	c.closeAfter(c.hub.SubscribeTimeout,
		closeWith(websocket.CloseTryAgainLater, "no subscribe message within the limit of %v", c.hub.SubscribeTimeout))
	for {
		kind, reader, err := c.conn.NextReader()
		if err != nil {
			break
		}
		// On a stack of its own, since parsing would grow the one that lives as long as the socket.
		done := make(chan error)
		go func() { done <- c.receive(kind, reader) }()
		if err := <-done; err != nil {
			c.close(err)
		}
	}
	c.cut()
	c.subscriber.leave()
	c.hub.forget(c)
}

func (c *connection) receive(kind int, reader io.Reader) error {
	if c.isClosed() {
		return nil
	}
	text, err := io.ReadAll(io.LimitReader(reader, usualMessageSize))
	if len(text) == usualMessageSize {
		release, refused := c.hub.Memory.holdLargeMessage()
		if refused != nil {
			return refused
		}
		defer release()
		// The connection's own read limit would count bytes before they are inflated.
		text, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(text), reader), maxMessageSize+1))
	}
	if len(text) > maxMessageSize {
		return closeWith(closeBadMessage, "a message is larger than the limit of %d bytes", maxMessageSize)
	} else if err != nil || kind != websocket.TextMessage {
		return closeWith(closeBadMessage, "a message must be whole JSON text")
	}
	m, err := parseMessage(text)
	switch {
	case err != nil || !m.isKnown():
		return err // a newer client may say things that this server has no use for
	case m.Type == "subscribe" && c.subscribed:
		return closeWith(closeBadMessage, `type may not be "subscribe" once subscribed`)
	case m.Type == "subscribe":
		c.subscribed = true
		return c.subscriber.subscribe(m)
	case !c.subscribed:
		return closeWith(closeBadMessage, `the first message must be of type "subscribe"`)
	default:
		return c.subscriber.receive(m)
	}
}

// accept keeps the connection open for as long as a token is good. It is called for the first token and
// for each that replaces it. Workflow is the one that the socket follows, or 0.
func (c *connection) accept(token string, grant auth.Grant, workflow int64) error {
	if err := c.hub.slots.claim(c.slot, token, grant, workflow); err != nil {
		return err
	}
	c.locked(func() {
		c.expiry.Stop()
		if c.pings == nil {
			c.pings = time.AfterFunc(pingInterval, c.schedulePing)
		}
	})
	if !grant.Expires.IsZero() {
		c.closeAfter(time.Until(grant.Expires), errExpired)
	}
	return nil
}

var errExpired = closeWith(closeBadToken, "%v", auth.ErrExpired)

func (c *connection) closeAfter(wait time.Duration, reason error) {
	c.locked(func() { c.expiry = time.AfterFunc(wait, func() { c.close(reason) }) })
}

// locked makes a change, unless the connection is closed.
func (c *connection) locked(change func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.closed {
		change()
	}
}

func (c *connection) isClosed() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.closed
}

// schedule has deliver called soon. It never waits.
func (c *connection) schedule() {
	c.locked(func() {
		c.due = true
		c.startWriter()
	})
}

func (c *connection) schedulePing() {
	c.locked(func() {
		c.pingDue = true
		c.pings.Reset(pingInterval)
		c.startWriter()
	})
}

// startWriter needs the mutex.
func (c *connection) startWriter() {
	if !c.writing {
		c.writing = true
		go c.write()
	}
}

func (c *connection) write() {
	for {
		var due, ping bool
		c.locked(func() {
			due, ping = c.due, c.pingDue
			c.due, c.pingDue, c.writing = false, false, due || ping
		})
		if !due && !ping {
			return
		}
		if ping {
			_ = c.send([]byte(`{"type":"ping"}`), nil)
		}
		if due {
			c.subscriber.deliver()
		}
	}
}

// send writes a message, by its prepared frame unless that is nil. Only deliver may call it.
func (c *connection) send(text []byte, frame *websocket.PreparedMessage) (err error) {
	if c.isClosed() {
		return net.ErrClosed
	}
	compress := frame != nil
	if frame == nil && len(text) >= worthCompressing {
		var release func()
		release, compress = c.hub.Memory.HoldCompressor()
		defer release()
	}
	c.conn.EnableWriteCompression(compress)
	_ = c.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	if frame != nil {
		err = c.conn.WritePreparedMessage(frame)
	} else {
		err = c.conn.WriteMessage(websocket.TextMessage, text)
	}
	return c.wrote(len(text), err)
}

// wrote counts the bytes of a write, or ends a connection that a failed write has ruined.
func (c *connection) wrote(size int, err error) error {
	if err == nil {
		c.hub.sentBytes.Add(float64(size))
	} else if !c.isClosed() { // else the reader is waiting for the answer to a close frame
		c.cut()
	}
	return err
}

// close tells the client why. The reader goes on until the client answers, because closing a connection
// with unread bytes resets it, and the reason might be lost.
func (c *connection) close(reason error) {
	var why *closeError
	if !errors.As(reason, &why) || !c.markClosed() {
		return
	}
	const maxReasonSize = 123 // what a close frame holds; reasons are ASCII
	c.hub.Metrics.Refusals.WithLabelValues(strconv.Itoa(why.code)).Inc()
	frame := websocket.FormatCloseMessage(why.code, why.reason[:min(len(why.reason), maxReasonSize)])
	_ = c.conn.WriteControl(websocket.CloseMessage, frame, time.Now().Add(closeTimeout))
	_ = c.conn.NetConn().SetReadDeadline(time.Now().Add(closeTimeout))
	c.hub.slots.offer(c.slot)
}

// cut ends the connection without a word.
func (c *connection) cut() {
	c.markClosed()
	_ = c.conn.Close()
}

// markClosed stops all further work, and reports whether this call did.
func (c *connection) markClosed() (did bool) {
	c.locked(func() {
		c.closed, did = true, true
		for _, timer := range []*time.Timer{c.expiry, c.pings} {
			if timer != nil {
				timer.Stop()
			}
		}
	})
	return did
}
