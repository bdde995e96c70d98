package api

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"
	"unsafe"

	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/refusal"
)

// minBodyRate is how many bytes buy a body one more second.
const minBodyRate = 32 << 10

func (a *API) fields(c *call) (ingest.Fields, error) {
	body, err := a.readBody(c)
	if err != nil {
		return ingest.Fields{}, err
	}
	// Nothing writes to the bytes again, and a copy would double what a write costs.
	return a.Limits.Parse("body", unsafe.String(unsafe.SliceData(body), len(body)))
}

func (a *API) readBody(c *call) ([]byte, error) {
	return a.readUpTo(c, a.Limits.Body, "--max-body")
}

func (a *API) readUpTo(c *call, limit int, limitName string) ([]byte, error) {
	tooLarge := func() error {
		return refusal.TooLarge("body is larger than the limit of %d bytes (%s)", limit, limitName)
	}
	if c.ContentLength > int64(limit) {
		return nil, tooLarge()
	}
	control := http.NewResponseController(c.response)
	started := time.Now()
	var body []byte
	for {
		if len(body) == cap(body) {
			more := int(c.ContentLength) + 1 // one more, to see the end without growing
			if c.ContentLength < 0 {
				more = min(max(len(body), 4<<10), limit+1-len(body))
			}
			if err := c.share.Take(more); err != nil {
				return nil, err
			}
			body = append(make([]byte, 0, len(body)+more), body...)
		}
		earned := time.Duration(len(body)) * time.Second / minBodyRate
		_ = control.SetReadDeadline(started.Add(a.BodyTimeout + min(earned, time.Since(started))))
		n, err := c.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case len(body) > limit:
			return nil, tooLarge()
		case errors.Is(err, io.EOF):
			c.bodyRead = true
			_ = control.SetReadDeadline(time.Time{}) // or it would cancel the request while it is stored
			return body, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, refusal.New(http.StatusRequestTimeout,
				"body is too slow: it may pause, or lag behind %d bytes a second, up to the limit of %v (--body-timeout)",
				minBodyRate, a.BodyTimeout)
		case err != nil:
			return nil, refusal.Invalid("body was cut off")
		}
	}
}

// refuseUnread answers at once, and then takes what is left of the body for a while. Many clients read
// nothing until they have sent it all, and closing on them would show a broken pipe instead of the cause.
func (c *call) refuseUnread(refused *refusal.Error) {
	const linger = 5 * time.Second
	c.share.Release()
	control := http.NewResponseController(c.response)
	_ = control.EnableFullDuplex()
	_ = control.SetReadDeadline(time.Now().Add(linger))
	c.response.Header().Set("Connection", "close")
	writeRefusal(c.response, refused)
	if control.Flush() == nil {
		_, _ = io.Copy(io.Discard, c.Body)
	}
}
