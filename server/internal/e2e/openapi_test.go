package e2e

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

func servedDescription(t *testing.T, server *testbed.Server) (description *openapi3.T, routes []string) {
	description, err := openapi3.NewLoader().LoadFromData([]byte(server.Page("/openapi.yaml").Body))
	testbed.Must(t, err)
	testbed.Must(t, description.Validate(t.Context()))
	for path, item := range description.Paths.Map() {
		for method := range item.Operations() {
			routes = append(routes, method+" "+path)
		}
	}
	return description, slices.Sorted(slices.Values(routes))
}

func TestOpenAPIListsEveryRoute(t *testing.T) {
	t.Parallel()
	served := api.Patterns()
	// A mux does not tell its routes, so those outside the base are read from where they are written.
	for _, file := range []string{"../node/routes.go", "../assets/assets.go"} {
		source, err := os.ReadFile(file)
		testbed.Must(t, err)
		for _, found := range regexp.MustCompile(`(?m)(?:\(|^\s*|served\[)"([A-Z]+ )?(/[^" ]*)"[,:+]`).FindAllStringSubmatch(string(source), -1) {
			path := strings.NewReplacer("{$}", "", "/assets/", "/assets/{name}").Replace(found[2])
			served = append(served, cmp.Or(found[1], "GET ")+path)
		}
	}
	slices.Sort(served)
	if _, described := servedDescription(t, testbed.Start(t, testbed.SQLite(t))); !slices.Equal(served, described) {
		t.Errorf("served:\n%s\ndescribed:\n%s", strings.Join(served, "\n"), strings.Join(described, "\n"))
	}
}

func TestRealRequestsAndRepliesMatchOpenAPI(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, withAgent(t, answering), func(config *node.Config) { config.Page = "<!doctype html>" })
	description, routes := servedDescription(t, server)
	router, err := legacy.NewRouter(description)
	testbed.Must(t, err)
	openapi3filter.RegisterBodyDecoder("application/jsonl", openapi3filter.PlainBodyDecoder)
	options := &openapi3filter.Options{IncludeResponseStatus: true, SkipSettingDefaults: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}

	var mutex sync.Mutex
	succeeded := map[string]bool{}
	checking := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route, parameters, err := router.FindRoute(r)
		if err != nil {
			t.Errorf("%s %s: %v", r.Method, r.URL, err)
			return
		}
		request := &openapi3filter.RequestValidationInput{Request: r, PathParams: parameters, Route: route, Options: options}
		r.Header.Set("Content-Type", "application/json")
		r.Header.Del("Accept-Encoding")
		invalid := openapi3filter.ValidateRequest(r.Context(), request)
		reply := httptest.NewRecorder()
		server.Node.ServeHTTP(reply, r)
		body := reply.Body.String()
		if reply.Code < http.StatusBadRequest {
			mutex.Lock()
			succeeded[r.Method+" "+route.Path] = true
			mutex.Unlock()
			// The description has one spelling of channels.
			if invalid != nil && !strings.Contains(r.URL.RawQuery, "channels") {
				t.Errorf("%s %s was accepted: %v", r.Method, r.URL, invalid)
			}
			if response := route.Operation.Responses.Status(reply.Code); response == nil {
				t.Errorf("%s %s: status %d is not described", r.Method, r.URL, reply.Code)
			} else if content := response.Value.Content.Get("application/json"); content != nil {
				wantDescribedKeys(t, r.URL.Path, gjson.Parse(body), content.Schema.Value)
			}
		}
		if err := openapi3filter.ValidateResponse(r.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: request, Status: reply.Code, Header: reply.Header(), Body: io.NopCloser(strings.NewReader(body)), Options: options,
		}); err != nil {
			t.Errorf("%s %s: %.1000v", r.Method, r.URL, err)
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = io.WriteString(w, body)
	}))
	defer checking.Close()
	client := &testbed.Client{T: t, URL: checking.URL, Token: server.Token}

	for _, c := range recordedCases(t) {
		w := client.Create()
		for _, step := range c.Steps {
			step.send(w)
		}
	}
	for _, status := range []int{http.StatusCreated, http.StatusOK} {
		client.Expect(status, http.MethodPost, "", `{"key":"k","goal":"g"}`)
	}
	client.Expect(http.StatusOK, http.MethodGet, "?include=messages&per_page=100", "")
	client.Expect(http.StatusCreated, http.MethodPost, "", `{"owner":"ann","title":"t","metadata":{"a":1}}`)
	client.With(client.OwnerToken("ann")).Expect(http.StatusOK, http.MethodGet, "?search=t", "")
	client.With(client.OwnerToken("ann")).Expect(http.StatusOK, http.MethodGet, "?q=t", "")
	client.Expect(http.StatusNoContent, http.MethodDelete, "?owner=ann", "")
	client.Expect(http.StatusOK, http.MethodPost, "/actions", sending(client.Create(), "1"))
	w := client.Create()
	w.Write("t1", "", testbed.Delta(testbed.Entries("u1")), attachment(attachmentID, "text/plain", "notes"))
	w.Expect(http.StatusNotModified, http.MethodGet, w.Path("/messages?last=1"), "", "If-None-Match", "*")
	w.Expect(http.StatusBadRequest, http.MethodGet, w.Path("/subscribe"), "")
	for _, call := range slices.Concat(baseCalls, routeCalls) {
		call.send(w.Via(w.With("wrong")), http.StatusUnauthorized)
		call.send(w, call.status)
	}
	client.Expect(http.StatusOK, http.MethodPost, "/turns/import", `{"format":"ai-sdk","key":"s","messages":[{"id":"u","role":"user","parts":[]}]}`)
	begun := client.Expect(http.StatusOK, http.MethodPost, "/turns", `{"format":"ai-sdk","key":"s","holder":"h","action":{"type":"send","id":"r","text":"Hi"}}`)
	client.Expect(http.StatusOK, http.MethodPost, "/"+begun.Get("workflow").Raw+"/turns/events", `{"format":"ai-sdk","run":"r","events":[{"type":"finish"}],"end":"closed"}`)
	client.GraphQL(`{duoWorkflowWorkflows {nodes {id}}}`, "null")
	client.GraphQL(`{unknown}`, "null")
	for _, path := range []string{"/", "/assets/panel.js", "/assets/page.css", "/assets/none", "/fold.wasm", "/openapi.yaml", "/healthz", "/readyz", "/metrics"} {
		client.Page(path)
	}
	server.Node.Drain()
	client.Page("/readyz")

	mutex.Lock()
	defer mutex.Unlock()
	for _, route := range routes {
		if !succeeded[route] && !strings.HasSuffix(route, "/subscribe") {
			t.Errorf("no reply of %s was checked", route)
		}
	}
}

// wantDescribedKeys is stricter than the description, which leaves room for fields to come.
func wantDescribedKeys(t *testing.T, path string, value gjson.Result, schema *openapi3.Schema) {
	properties := openapi3.Schemas{}
	maps.Copy(properties, schema.Properties)
	for _, part := range schema.AllOf {
		maps.Copy(properties, part.Value.Properties)
	}
	if value.Type != gjson.JSON || len(properties) == 0 && schema.Items == nil {
		return
	}
	value.ForEach(func(key, item gjson.Result) bool {
		if inner := cmp.Or(schema.Items, properties[key.Str]); inner != nil {
			wantDescribedKeys(t, path+"."+key.String(), item, inner.Value)
		} else if schema.AdditionalProperties.Has == nil {
			t.Errorf("%s has the undescribed key %q", path, key.Str)
		}
		return true
	})
}
