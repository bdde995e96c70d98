package live

import "fmt"

// Close codes of our own. A client that gets one does not come back as it is.
const (
	closeBadMessage = 4400
	closeBadToken   = 4401
	closeNotFound   = 4404
)

// closeError is why the server closes a socket. Its reason is ASCII, and never quotes chat content.
type closeError struct {
	code   int
	reason string
}

func (c *closeError) Error() string { return c.reason }

func closeWith(code int, format string, args ...any) error {
	return &closeError{code: code, reason: fmt.Sprintf(format, args...)}
}
