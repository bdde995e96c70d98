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
	grant    auth.Grant
	share    *ingest.Share
	bodyRead bool
}

type route struct {
	method, path string
	who          access
	handle       func(*API, *call) error
}

func (r route) pattern() string { return r.method + " " + Base + r.path }

var routes = []route{
	{"POST", "", serviceOnly, (*API).createWorkflow},
	{"GET", "", serviceOnly, (*API).listWorkflows},
	{"GET", "/{id}", readersToo, (*API).getWorkflow},
	{"DELETE", "/{id}", serviceOnly, (*API).deleteWorkflow},
	{"POST", "/{id}/checkpoints", serviceOnly, (*API).writeCheckpoint},
	{"GET", "/{id}/checkpoints", serviceOnly, (*API).listCheckpoints},
	{"GET", "/{id}/checkpoints/by_thread_ts", serviceOnly, (*API).getCheckpoint},
	{"POST", "/{id}/checkpoint_writes_batch", serviceOnly, (*API).addPendingWrites},
	{"GET", "/{id}/messages", readersToo, (*API).getMessages},
	{"GET", "/{id}/branches", readersToo, (*API).getBranches},
	{"GET", "/{id}/trace", serviceOnly, (*API).getTrace},
	{"GET", "/{id}/export", serviceOnly, (*API).export},
	{"POST", "/{id}/tokens", serviceOnly, (*API).createToken},
	{"GET", "/{id}/subscribe", checkedLater, (*API).subscribe},
}

// Patterns lists the routes as a mux names them.
func Patterns() (patterns []string) {
	for _, route := range routes {
		patterns = append(patterns, route.pattern())
	}
	return patterns
}

// Register adds the routes to a mux.
func (a *API) Register(mux *http.ServeMux) {
	for _, route := range routes {
		mux.HandleFunc(route.pattern(), func(w http.ResponseWriter, r *http.Request) { a.serve(w, r, route) })
	}
}

func (a *API) subscribe(c *call) error { return a.Hub.Serve(c.response, c.Request, c.workflow) }

func (a *API) serve(w http.ResponseWriter, r *http.Request, route route) {
	started := time.Now()
	c := &call{Request: r, reply: newReply(w), share: a.Budget.Share()}
	defer func() {
		c.share.Release()
		a.Chats.Metrics.SentBytes.WithLabelValues("http").Add(float64(c.sent))
		a.Chats.Metrics.RequestSeconds.WithLabelValues(r.Pattern).Observe(time.Since(started).Seconds())
	}()
	err := a.authorize(c, route.who)
	if err == nil {
		if err = route.handle(a, c); errors.Is(err, chats.ErrMissingBlob) && r.Method != http.MethodPost && !c.begun() {
			err = route.handle(a, c)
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
	scheme, token, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return refusal.New(http.StatusUnauthorized, `Authorization must be "Bearer TOKEN"`)
	}
	grant, err := a.Authority.Check(strings.TrimSpace(token))
	switch c.grant = grant; {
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
	if c.ContentLength != 0 && !c.bodyRead {
		c.refuseUnread(refused)
	} else {
		Refuse(c.response, refused.Status, refused.Message)
	}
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
	body := `{"message":` + rawjson.Quote(message) + "}"
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write([]byte(body))
}
