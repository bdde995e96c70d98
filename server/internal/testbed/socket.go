package testbed

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gorilla/websocket"
	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/abi"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/api"
)

// Copy is what a browser keeps of a chat between sockets. It folds with the module's own code.
type Copy struct {
	Cursor, Alternatives, Values string // JSON text; empty before the first update
	guest                        abi.Guest
}

// Apply takes the parts of one update.
func (c *Copy) Apply(parts Update) error {
	if _, err := c.guest.Cut(parts.Keep()); err != nil {
		return err
	}
	for _, part := range parts {
		if _, err := c.guest.Restore(part); err != nil {
			return err
		}
	}
	c.Cursor = parts.Get("cursor").Raw
	c.Alternatives, c.Values = cmp.Or(parts.Get("alternatives").Raw, c.Alternatives), cmp.Or(parts.Get("channel_values").Raw, c.Values)
	return nil
}

// Messages returns what the copy shows, to compare with Workflow.Messages.
func (c *Copy) Messages() string {
	text, _ := c.guest.Messages(c.Alternatives)
	return string(text)
}

// Update is the parts of one update, as text.
type Update []string

// Keep reads the first part's keep.
func (u Update) Keep() int { return int(gjson.Get(u[0], "keep").Int()) }

// Get reads a gjson path of the last part.
func (u Update) Get(path string) gjson.Result { return gjson.Get(u[len(u)-1], path) }

// Items returns the items of all parts.
func (u Update) Items() (items []gjson.Result) {
	for _, part := range u {
		items = append(items, gjson.Get(part, "items").Array()...)
	}
	return items
}

// Socket is an open websocket of a workflow.
type Socket struct {
	*websocket.Conn
	Copy     *Copy
	workflow Workflow
}

// SocketURL is where the workflow's websocket is.
func (w Workflow) SocketURL() string {
	return "ws" + strings.TrimPrefix(w.URL, "http") + api.Base + w.Path("/subscribe")
}

// TryDial opens a socket that offers compression, and sends nothing. The caller closes it.
func (w Workflow) TryDial() (*Socket, error) {
	return w.DialWith(&websocket.Dialer{EnableCompression: true, HandshakeTimeout: patience})
}

// DialWith is TryDial with another dialer.
func (w Workflow) DialWith(dialer *websocket.Dialer) (*Socket, error) {
	conn, response, err := dialer.Dial(w.SocketURL(), nil)
	if response != nil {
		_ = response.Body.Close()
	}
	return &Socket{Conn: conn, Copy: new(Copy), workflow: w}, err
}

// Dial is TryDial for a socket that must open, and that closes with the test.
func (w Workflow) Dial() *Socket {
	w.T.Helper()
	s, err := w.TryDial()
	Must(w.T, err)
	w.T.Cleanup(func() { _ = s.Close() })
	return s
}

// Subscription is the first message of a client that holds a copy.
func (w Workflow) Subscription(held *Copy, fold string, channels ...string) []byte {
	quoted := make([]string, len(channels))
	for i, channel := range channels {
		quoted[i] = rawjson.Quote(channel)
	}
	return fmt.Appendf(nil, `{"type":"subscribe","token":%q,"cursor":%s,"fold":%q,"channels":%s}`,
		w.Token, cmp.Or(held.Cursor, "null"), fold, rawjson.List(quoted))
}

// Subscribe opens a socket that goes on from a copy.
func (w Workflow) Subscribe(held *Copy, fold string, channels ...string) *Socket {
	w.T.Helper()
	s := w.Dial()
	s.Copy = held
	s.Send(string(w.Subscription(held, fold, channels...)))
	return s
}

// Send writes one text message.
func (s *Socket) Send(text string) {
	s.workflow.T.Helper()
	Must(s.workflow.T, s.WriteMessage(websocket.TextMessage, []byte(text)))
}

// TryNext reads one whole update and applies it to the copy. It sets no deadline.
func (s *Socket) TryNext() (update Update, err error) {
	for more := true; more; {
		_, text, err := s.ReadMessage()
		if err != nil {
			return nil, err
		}
		if part := string(text); gjson.Get(part, "type").Str == "update" {
			update, more = append(update, part), gjson.Get(part, "more").Bool()
		}
	}
	return update, s.Copy.Apply(update)
}

// Next is TryNext for an update that must come.
func (s *Socket) Next() Update {
	s.workflow.T.Helper()
	_ = s.SetReadDeadline(time.Now().Add(patience))
	update, err := s.TryNext()
	Must(s.workflow.T, err)
	return update
}

// Closed reads until the server closes the socket with this code, and returns its reason.
func (s *Socket) Closed(code int) string {
	s.workflow.T.Helper()
	_ = s.SetReadDeadline(time.Now().Add(patience))
	var err error
	for err == nil {
		_, err = s.TryNext()
	}
	var closed *websocket.CloseError
	if !errors.As(err, &closed) || closed.Code != code {
		s.workflow.T.Fatalf("socket ended with %v, want close code %d", err, code)
	}
	return closed.Text
}
