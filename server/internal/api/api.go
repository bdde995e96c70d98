// Package api is the HTTP routes under the workflows base.
package api

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/live"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
)

// Base is the path that every route starts with.
const Base = "/api/v4/ai/duo_workflows/workflows"

// API is the routes' parts.
type API struct {
	Chats       *chats.Service
	Writer      *ingest.Writer
	Hub         *live.Hub
	Authority   *auth.Authority
	Budget      *ingest.Budget
	Limits      ingest.Limits
	BodyTimeout time.Duration
}

// access is who may call a route.
type access int

const (
	serviceOnly access = iota
	readersToo
	checkedLater // a browser cannot give a websocket a header, so its token comes in the first message
)

// call is one request that has passed authorization.
type call struct {
	*http.Request
	*reply
	workflow int64
	share    *ingest.Share
}

// Register adds the routes to a mux.
func (a *API) Register(mux *http.ServeMux) {
	route := func(method, path string, who access, handle func(*call) error) {
		mux.HandleFunc(method+" "+Base+path, func(w http.ResponseWriter, r *http.Request) { a.serve(w, r, who, handle) })
	}
	route("POST", "", serviceOnly, a.createWorkflow)
	route("GET", "", serviceOnly, a.listWorkflows)
	route("GET", "/{id}", readersToo, a.getWorkflow)
	route("DELETE", "/{id}", serviceOnly, a.deleteWorkflow)
	route("POST", "/{id}/checkpoints", serviceOnly, a.writeCheckpoint)
	route("GET", "/{id}/checkpoints", serviceOnly, a.listCheckpoints)
	route("GET", "/{id}/checkpoints/by_thread_ts", serviceOnly, a.getCheckpoint)
	route("POST", "/{id}/checkpoint_writes_batch", serviceOnly, a.addPendingWrites)
	route("GET", "/{id}/messages", readersToo, a.getMessages)
	route("GET", "/{id}/branches", readersToo, a.getBranches)
	route("GET", "/{id}/trace", serviceOnly, a.getTrace)
	route("GET", "/{id}/export", serviceOnly, a.export)
	route("POST", "/{id}/tokens", serviceOnly, a.createToken)
	route("GET", "/{id}/subscribe", checkedLater, func(c *call) error { return a.Hub.Serve(c.response, c.Request, c.workflow) })
}

func (a *API) serve(w http.ResponseWriter, r *http.Request, who access, handle func(*call) error) {
	started := time.Now()
	c := &call{Request: r, reply: newReply(w), share: a.Budget.Share()}
	defer func() {
		c.share.Release()
		a.Chats.Metrics.SentBytes.WithLabelValues("http").Add(float64(c.sent))
		a.Chats.Metrics.RequestSeconds.WithLabelValues(r.Pattern).Observe(time.Since(started).Seconds())
	}()
	err := a.authorize(c, who)
	if err == nil {
		if err = handle(c); errors.Is(err, chats.ErrMissingBlob) && r.Method != http.MethodPost && !c.begun() {
			err = handle(c)
		}
	}
	if err != nil {
		a.fail(c, err)
	}
	c.finish()
	a.Chats.Log.LogAttrs(r.Context(), slog.LevelDebug, "request", slog.String("route", r.Pattern),
		slog.Int64("workflow", c.workflow), slog.Int("status", c.status), slog.Duration("took", time.Since(started)))
}

func (a *API) authorize(c *call, who access) error {
	// An id that is not a number names no workflow, as 0 does not.
	id := c.PathValue("id")
	if number, err := strconv.ParseInt(id, 10, 64); err == nil {
		c.workflow = number
	}
	if who == checkedLater {
		return nil
	}
	scheme, token, _ := strings.Cut(c.Request.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return refusal.New(http.StatusUnauthorized, `Authorization must be "Bearer TOKEN"`)
	}
	grant, err := a.Authority.Check(strings.TrimSpace(token))
	switch {
	case err != nil:
		return refusal.New(http.StatusUnauthorized, "%v", err)
	case id != "" && !grant.Opens(c.workflow):
		return store.ErrNotFound
	case who == serviceOnly && !grant.Service:
		return refusal.New(http.StatusForbidden, "this route needs the service token")
	}
	return nil
}

func (a *API) fail(c *call, err error) {
	refused := &refusal.Error{Status: http.StatusServiceUnavailable}
	switch {
	case errors.As(err, &refused):
	case errors.Is(err, store.ErrNotFound):
		refused.Status, refused.Message = http.StatusNotFound, store.ErrNotFound.Error()
	case errors.Is(err, context.Canceled) || c.failed:
		refused.Message = "the request was cancelled"
	default:
		a.Chats.Log.Error("request failed", "route", c.Pattern, "workflow", c.workflow, "error", err)
		if errors.Is(err, store.ErrUnavailable) {
			refused.Message = "the database is unavailable or cannot take the write; the server's log has the cause"
		} else if errors.Is(err, chats.ErrMissingBlob) {
			refused.Message = "the database returned fewer blobs than it lists"
		} else {
			refused.Status, refused.Message = http.StatusInternalServerError, "stored data could not be folded; the server's log has the cause"
		}
	}
	if c.begun() {
		panic(http.ErrAbortHandler) // cutting the connection keeps half a reply from passing for a whole one
	}
	a.Chats.Metrics.Refusals.WithLabelValues(strconv.Itoa(refused.Status)).Inc()
	c.status = refused.Status
	if c.ContentLength != 0 {
		// Or net/http would wait, without a deadline, for the rest of a body that may never come.
		_ = http.NewResponseController(c.response).SetReadDeadline(time.Now().Add(time.Second))
	}
	Refuse(c.response, refused.Status, refused.Message)
}

// Refuse writes an error reply.
func Refuse(w http.ResponseWriter, status int, message string) {
	setReplyHeaders(w.Header())
	switch status {
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.WriteHeader(status)
	_, _ = w.Write([]byte(`{"message":` + rawjson.Quote(message) + "}"))
}
