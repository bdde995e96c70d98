// Package refusal is the error that an HTTP caller gets to read.
package refusal

import (
	"errors"
	"fmt"
	"net/http"
)

// Error names a field or a limit and the cause. It never quotes chat content.
type Error struct {
	Status  int
	Message string
	// Code is for the refusals that a program acts on. It also tells them from a proxy's answers.
	Code string
}

func (e *Error) Error() string { return e.Message }

// Code returns that of the refusal in an error's chain, or the empty text.
func Code(err error) string {
	refused := new(Error)
	errors.As(err, &refused)
	return refused.Code
}

// New formats a refusal with an HTTP status.
func New(status int, format string, args ...any) error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// Invalid is a refusal with status 400.
func Invalid(format string, args ...any) error { return New(http.StatusBadRequest, format, args...) }

// TooLarge is a refusal with status 413.
func TooLarge(format string, args ...any) error {
	return New(http.StatusRequestEntityTooLarge, format, args...)
}

// NotFound is a refusal with status 404.
func NotFound(code, message string) error {
	return &Error{Status: http.StatusNotFound, Code: code, Message: message}
}

// Conflict is a refusal with status 409.
func Conflict(code, message string) error {
	return &Error{Status: http.StatusConflict, Code: code, Message: message}
}
