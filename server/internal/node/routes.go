package node

import (
	"io"
	"net/http"

	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/assets"
)

func (n *Node) routes(config Config, origins origins, routes *api.API) http.Handler {
	workflows := http.NewServeMux()
	routes.Register(workflows)
	handler := origins.cors().Handler(compressReads(withJSONErrors(workflows), n.hub.Memory))

	mux := http.NewServeMux()
	mux.Handle(api.Base, handler)
	mux.Handle(api.Base+"/", handler)
	mux.Handle(api.GraphQLPath, handler)
	if !config.NoMetrics {
		mux.Handle("GET /metrics", n.Metrics.Handler())
	}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", n.ready)
	assets.Register(mux, config.Page)
	return withJSONErrors(mux)
}

func (n *Node) ready(w http.ResponseWriter, r *http.Request) {
	switch {
	case n.draining.Load():
		api.Refuse(w, http.StatusServiceUnavailable, "the server is shutting down")
	case n.store.Ping(r.Context()) != nil:
		api.Refuse(w, http.StatusServiceUnavailable, "the database is unavailable")
	default:
		_, _ = io.WriteString(w, "ok\n")
	}
}

// withJSONErrors answers in the API's form where a mux has no route.
func withJSONErrors(mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := mux.Handler(r); pattern == "" {
			w = unrouted{w}
		}
		mux.ServeHTTP(w, r)
	})
}

type unrouted struct{ http.ResponseWriter }

func (u unrouted) WriteHeader(status int) {
	api.Refuse(u.ResponseWriter, status, "no route has this method and path; /openapi.yaml lists them")
}

func (u unrouted) Write(text []byte) (int, error) { return len(text), nil }
