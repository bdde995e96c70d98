package api

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
)

// fail answers with what the caller may know of an error.
func (a *API) fail(c *call, err error) {
	refused := &refusal.Error{Status: http.StatusServiceUnavailable}
	switch {
	case errors.As(err, &refused):
	case errors.Is(err, store.ErrNotFound) || a.wasDeletedUnder(c, err):
		refused.Status, refused.Code, refused.Message = http.StatusNotFound, "workflow_not_found", store.ErrNotFound.Error()
	case errors.Is(err, context.Canceled) || c.failed:
		refused.Message = "the request was cancelled"
	default:
		a.Log.Error("request failed", "route", c.Pattern, "workflow", c.workflow, "error", err)
		if errors.Is(err, store.ErrUnavailable) {
			refused.Message = "the database is unavailable or cannot take the write; the server's log has the cause"
		} else if errors.Is(err, chats.ErrMissingBlob) {
			refused.Message = "the database returned fewer blobs than it lists"
		} else {
			refused.Status, refused.Message = http.StatusInternalServerError, "stored data could not be folded; the server's log has the cause"
		}
	}
	if !c.retract() {
		panic(http.ErrAbortHandler) // cutting the connection keeps half a reply from passing for a whole one
	}
	a.Metrics.Refusals.WithLabelValues(strconv.Itoa(refused.Status)).Inc()
	c.status = refused.Status
	if c.ContentLength != 0 && !c.bodyRead {
		c.refuseUnread(refused)
	} else {
		writeRefusal(c.response, refused)
	}
}

// wasDeletedUnder reports whether a request found rows missing because a delete took them while it read.
func (a *API) wasDeletedUnder(c *call, err error) bool {
	if !errors.Is(err, text.ErrDamaged) && !errors.Is(err, chats.ErrMissingBlob) || c.workflow == 0 {
		return false
	}
	_, err = a.Store.Workflow(c.Context(), c.workflow)
	return errors.Is(err, store.ErrNotFound)
}

// Refuse writes an error reply.
func Refuse(w http.ResponseWriter, status int, message string) {
	writeRefusal(w, &refusal.Error{Status: status, Message: message})
}

func writeRefusal(w http.ResponseWriter, refused *refusal.Error) {
	setReplyHeaders(w.Header())
	switch refused.Status {
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	fields := rawjson.Object{}.With("message", rawjson.Quote(refused.Message))
	if refused.Code != "" {
		fields = fields.With("code", rawjson.Quote(refused.Code))
	}
	body := fields.String()
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(refused.Status)
	_, _ = w.Write([]byte(body))
}
