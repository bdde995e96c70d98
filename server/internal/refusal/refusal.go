// Package refusal is the error that a caller gets to read.
package refusal

import (
	"fmt"
	"net/http"
)

// Error names a field or a limit and the cause. It never quotes chat content.
type Error struct {
	Status  int // an HTTP status, or a websocket close code
	Message string
}

func (e *Error) Error() string { return e.Message }

// New formats a refusal.
func New(status int, format string, args ...any) error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// Invalid is a refusal with status 400.
func Invalid(format string, args ...any) error { return New(http.StatusBadRequest, format, args...) }

// TooLarge is a refusal with status 413.
func TooLarge(format string, args ...any) error {
	return New(http.StatusRequestEntityTooLarge, format, args...)
}
