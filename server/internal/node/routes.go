package node

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gorilla/websocket"
	"github.com/klauspost/compress/gzhttp"
	"github.com/rs/cors"

	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/assets"
)

func (n *Node) routes(page string, origins origins, routes *api.API) http.Handler {
	workflows := http.NewServeMux()
	routes.Register(workflows)
	handler := origins.cors().Handler(compressForBrowsers(withJSONErrors(workflows)))

	mux := http.NewServeMux()
	mux.Handle(api.Base, handler)
	mux.Handle(api.Base+"/", handler)
	mux.Handle("GET /metrics", n.Metrics.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", n.ready)
	assets.Register(mux, page)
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

// compressForBrowsers leaves other callers' replies alone. HTTP libraries ask for gzip unbidden, and
// next to the server, compressing a history takes several times longer than sending it.
func compressForBrowsers(next http.Handler) http.Handler {
	compressing := gzhttp.GzipHandler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.UserAgent(), "Mozilla/") && r.Method == http.MethodGet && !websocket.IsWebSocketUpgrade(r) {
			compressing.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// origins are the browser origins that may use the API, besides the server's own.
type origins []string

func newOrigins(given []string) (allowed origins, err error) {
	for _, origin := range given {
		origin = strings.ToLower(strings.TrimSuffix(origin, "/"))
		if parsed, err := url.Parse(origin); origin != "*" && (err != nil || parsed.Host == "" || origin != parsed.Scheme+"://"+parsed.Host) {
			return nil, fmt.Errorf("--allow-origin %q is not an origin such as https://app.example.com, or *", origin)
		}
		allowed = append(allowed, origin)
	}
	return allowed, nil
}

func (o origins) allow(origin string) bool {
	return slices.Contains(o, "*") || slices.Contains(o, strings.ToLower(origin))
}

func (o origins) allowSocket(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	_, host, _ := strings.Cut(origin, "://")
	return origin == "" || strings.EqualFold(host, r.Host) || o.allow(origin)
}

func (o origins) cors() *cors.Cors {
	return cors.New(cors.Options{
		AllowOriginFunc: o.allow,
		AllowedMethods:  []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete},
		AllowedHeaders:  []string{"Authorization", "Content-Type", "If-None-Match"},
		ExposedHeaders: []string{
			"ETag", "Retry-After", "Link", "X-Page", "X-Per-Page", "X-Next-Page", "X-Prev-Page", "X-Total", "X-Total-Pages", "X-Next-Cursor",
		},
		MaxAge: 7200,
	})
}
