// Package api is the HTTP routes under the workflows base.
package api

import (
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/agent"
	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/lists"
	"github.com/chatfold/chatfold/server/internal/live"
	"github.com/chatfold/chatfold/server/internal/metrics"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/runs"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/turn"
	"github.com/chatfold/chatfold/server/internal/upkeep"
)

// Base is the path that every route starts with.
const Base = "/api/v4/ai/duo_workflows/workflows"

// API is the routes' parts.
type API struct {
	Store      *store.Store
	Texts      *text.Service
	Redactions *upkeep.Redactions
	Chats      *chats.Service
	Lists      *lists.Service
	Writer     *ingest.Writer
	Hub        *live.Hub
	Runs       *runs.Service
	Turns      *turn.Service
	Agent      *agent.Adapter // nil unless the server has an agent
	Authority  *auth.Authority
	Metrics    *metrics.Metrics
	Log        *slog.Logger
	// A request with a body draws on WriteBudget, which is a part of Budget.
	Budget, WriteBudget *budget.Budget
	Limits              ingest.Limits
	BodyTimeout         time.Duration
	View                *fold.View
	ReaderChannels      []string // the channels that a reader token gets, unless a saver wrote the workflow
}

// access is who may call a route.
type access int

const (
	serviceOnly access = iota
	readersToo
	sharesToo    // readers and shares: the route must keep to the call's chatShare
	checkedLater // a browser cannot give a websocket a header, so its token comes in the first message
)

// call is one request that has passed authorization.
type call struct {
	*http.Request
	*reply
	workflow int64
	grant    auth.Grant
	share    *budget.Share // also in the request's context
	bodyRead bool
	// chatShare is set for a share's token, whose grant opens nothing.
	chatShare *store.Share
}

type route struct {
	method, path string
	who          access
	handle       func(*API, *call) error
}

func (r route) pattern() string {
	if r.path == GraphQLPath {
		return r.method + " " + r.path
	}
	return r.method + " " + Base + r.path
}

var routes = []route{
	{"POST", "", serviceOnly, (*API).createWorkflow},
	{"GET", "", readersToo, (*API).listWorkflows},
	{"DELETE", "", serviceOnly, (*API).eraseOwner},
	{"POST", "/tokens", serviceOnly, (*API).createOwnerToken},
	{"GET", "/feedback", serviceOnly, (*API).listFeedback},
	{"GET", "/usage", serviceOnly, (*API).getUsage},
	{"GET", "/titles", readersToo, (*API).getTitles},
	{"GET", "/subscribe", checkedLater, (*API).subscribeToList},
	{"GET", "/{id}", sharesToo, (*API).getWorkflow},
	{"PATCH", "/{id}", serviceOnly, (*API).describeWorkflow},
	{"DELETE", "/{id}", serviceOnly, (*API).deleteWorkflow},
	{"POST", "/{id}/checkpoints", serviceOnly, (*API).writeCheckpoint},
	{"GET", "/{id}/checkpoints", serviceOnly, (*API).listCheckpoints},
	{"GET", "/{id}/checkpoints/by_thread_ts", serviceOnly, (*API).getCheckpoint},
	{"POST", "/{id}/checkpoint_writes_batch", serviceOnly, (*API).addPendingWrites},
	{"POST", "/{id}/writes", serviceOnly, (*API).writeAll},
	{"GET", "/{id}/messages", sharesToo, (*API).getMessages},
	{"GET", "/{id}/branches", readersToo, (*API).getBranches},
	{"GET", "/{id}/attempts", readersToo, (*API).getAttempts},
	{"GET", "/{id}/attachments/{attachment}", sharesToo, (*API).getAttachment},
	{"GET", "/{id}/trace", serviceOnly, (*API).getTrace},
	{"GET", "/{id}/export", serviceOnly, (*API).export},
	{"POST", "/{id}/records", serviceOnly, (*API).addRecords},
	{"POST", "/{id}/redactions", serviceOnly, (*API).redact},
	{"POST", "/{id}/tokens", serviceOnly, (*API).createToken},
	{"POST", "/{id}/shares", serviceOnly, (*API).createShare},
	{"DELETE", "/{id}/shares", serviceOnly, (*API).revokeShares},
	{"DELETE", "/{id}/shares/{share}", serviceOnly, (*API).revokeShares},
	{"GET", "/{id}/run", readersToo, (*API).getRun},
	{"POST", "/{id}/runs", serviceOnly, (*API).startRun},
	{"POST", "/{id}/runs/stop", serviceOnly, (*API).stopRun},
	{"POST", "/{id}/runs/end", serviceOnly, (*API).endRun},
	{"POST", "/actions", readersToo, (*API).act},
	{"POST", "/turns", serviceOnly, (*API).beginTurn},
	{"POST", "/turns/import", serviceOnly, (*API).importMessages},
	{"POST", "/{id}/turns/events", serviceOnly, (*API).saveEvents},
	{"POST", "/{id}/turns/close", serviceOnly, (*API).closeTurn},
	{"POST", "/{id}/turns/end", serviceOnly, (*API).endTurn},
	{"POST", "/drafts", serviceOnly, (*API).appendDrafts},
	{"GET", "/{id}/subscribe", checkedLater, (*API).subscribe},
	{"GET", "/{id}/events", serviceOnly, (*API).listEvents},
	{"POST", "/{id}/audit_events", serviceOnly, (*API).dropAuditEvents},
	{"POST", GraphQLPath, readersToo, (*API).graphQL},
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
		a.Metrics.RequestSeconds.WithLabelValues(route.pattern()) // so that its series is there from the start
		mux.HandleFunc(route.pattern(), func(w http.ResponseWriter, r *http.Request) { a.serve(w, r, route) })
	}
}

func (a *API) subscribe(c *call) error { return a.Hub.Serve(c.response, c.Request, c.workflow) }

func (a *API) serve(w http.ResponseWriter, r *http.Request, route route) {
	started := time.Now()
	share := a.Budget.Share()
	if r.ContentLength != 0 {
		share = a.WriteBudget.Share()
	}
	c := &call{Request: r.WithContext(budget.With(r.Context(), share)), reply: newReply(w), share: share}
	defer func() {
		c.share.Release()
		share.Release() // the context's, which a route may have set aside
		a.Metrics.SentBytes.WithLabelValues("http").Add(float64(c.sent))
		a.Metrics.RequestSeconds.WithLabelValues(r.Pattern).Observe(time.Since(started).Seconds())
	}()
	err := a.authorize(c, route.who)
	if err == nil {
		err = route.handle(a, c)
		if errors.Is(err, chats.ErrMissingBlob) && r.Method != http.MethodPost && c.retract() {
			err = route.handle(a, c)
		}
	}
	if err != nil {
		a.fail(c, err)
	}
	c.finish()
	a.Log.LogAttrs(r.Context(), slog.LevelDebug, "request", slog.String("route", r.Pattern),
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
	if share, isShare := auth.ParseShare(strings.TrimSpace(token)); isShare {
		return a.authorizeShare(c, who, share)
	}
	grant, err := a.Authority.Check(strings.TrimSpace(token))
	if err != nil {
		return refusal.New(http.StatusUnauthorized, "%v", err)
	}
	c.grant = grant
	if grant.Service {
		return nil
	}
	if id != "" {
		if err := a.checkReader(c); err != nil {
			return err
		}
	}
	if who == serviceOnly {
		return refusal.New(http.StatusForbidden, "this route needs the service token")
	}
	return nil
}

// checkReader lets nobody tell a workflow that their token does not open from one that does not exist.
func (a *API) checkReader(c *call) error {
	if !c.grant.MayOpen(c.workflow) {
		return store.ErrNotFound
	}
	w, err := a.Store.Workflow(c.Context(), c.workflow)
	if err == nil && !c.grant.Opens(auth.Workflow{ID: w.ID, Owner: w.Owner, MadeAt: w.MadeAt}) {
		return store.ErrNotFound
	}
	return err
}
