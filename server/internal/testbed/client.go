package testbed

import (
	"fmt"
	"io"
	"iter"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// Client calls a server with one token. Except for Try, its methods stop the test when a call fails.
type Client struct {
	T          testing.TB
	URL, Token string
}

// Reply is a whole response.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Get reads a gjson path of the body.
func (r Reply) Get(path string) gjson.Result { return gjson.Get(r.Body, path) }

var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 128}, Timeout: 5 * time.Minute}

// With returns the client with another token.
func (c *Client) With(token string) *Client { return &Client{T: c.T, URL: c.URL, Token: token} }

// Try calls a path under the API's base. Headers come as names and values in turn.
func (c *Client) Try(method, path, body string, headers ...string) (Reply, error) {
	return c.fetch(method, api.Base+path, body, headers...)
}

func (c *Client) fetch(method, path, body string, headers ...string) (Reply, error) {
	request, err := http.NewRequest(method, c.URL+path, strings.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return Reply{response.StatusCode, response.Header, string(text)}, err
}

// Page reads a path outside the API's base.
func (c *Client) Page(path string, headers ...string) Reply {
	c.T.Helper()
	reply, err := c.fetch(http.MethodGet, path, "", headers...)
	Must(c.T, err)
	return reply
}

// GraphQL posts a query, with variables as JSON, and returns the reply whatever its status.
func (c *Client) GraphQL(query, variables string) Reply {
	c.T.Helper()
	reply, err := c.fetch(http.MethodPost, api.GraphQLPath, GraphQLBody(query, variables))
	Must(c.T, err)
	return reply
}

// Expect is Try for a call that must get this status.
func (c *Client) Expect(status int, method, path, body string, headers ...string) Reply {
	c.T.Helper()
	reply, err := c.Try(method, path, body, headers...)
	Must(c.T, err)
	if reply.Status != status {
		c.T.Fatalf("%s %.200s: status %d, want %d: %.300s", method, path, reply.Status, status, reply.Body)
	}
	return reply
}

// Workflow is one workflow as a client sees it.
type Workflow struct {
	*Client
	ID int64
}

// Create makes a workflow.
func (c *Client) Create() Workflow {
	c.T.Helper()
	return Workflow{c, c.Expect(http.StatusCreated, http.MethodPost, "", "{}").Get("id").Int()}
}

// Via returns the workflow as another client sees it.
func (w Workflow) Via(c *Client) Workflow { return Workflow{c, w.ID} }

// Path returns a route of the workflow, such as "/messages".
func (w Workflow) Path(route string) string { return fmt.Sprintf("/%d%s", w.ID, route) }

// Get reads a route that must answer 200.
func (w Workflow) Get(route string) Reply {
	w.T.Helper()
	return w.Expect(http.StatusOK, http.MethodGet, w.Path(route), "")
}

// Messages returns the array of messages as the server wrote it.
func (w Workflow) Messages() string {
	w.T.Helper()
	return w.Get("/messages").Get("messages").Raw
}

// Post sends a checkpoint's body, which must get this status.
func (w Workflow) Post(status int, body string) Reply {
	w.T.Helper()
	return w.Expect(status, http.MethodPost, w.Path("/checkpoints"), body)
}

// Write stores a checkpoint.
func (w Workflow) Write(threadTS, parentTS string, blobs ...workload.Blob) {
	w.T.Helper()
	w.Post(http.StatusCreated, workload.NewWrite(threadTS, parentTS, blobs...).String())
}

// WriteAll stores a workload.
func (w Workflow) WriteAll(writes iter.Seq[workload.Write]) Workflow {
	w.T.Helper()
	for write := range writes {
		w.Post(http.StatusCreated, write.String())
	}
	return w
}

// Reader returns the workflow as the holder of a new reader token sees it.
func (w Workflow) Reader() Workflow {
	w.T.Helper()
	return w.Via(w.With(w.Expect(http.StatusCreated, http.MethodPost, w.Path("/tokens"), "").Get("token").Str))
}

// Metric reads one series, named as /metrics prints it. It is 0 if there is none.
func (c *Client) Metric(series string) float64 {
	c.T.Helper()
	_, rest, _ := strings.Cut(c.Page("/metrics").Body, "\n"+series+" ")
	line, _, _ := strings.Cut(rest, "\n")
	value, _ := strconv.ParseFloat(line, 64)
	return value
}

// Cost is what the server asked of its database.
type Cost struct{ Queries, Blobs, BlobBytes int }

// Cost counts what happens during an action. Sockets' polling and background work count too.
func (c *Client) Cost(action func()) Cost {
	c.T.Helper()
	read := func() Cost {
		return Cost{
			int(c.Metric("chatfold_queries_total")), int(c.Metric("chatfold_blobs_loaded_total")),
			int(c.Metric("chatfold_blob_bytes_loaded_total")),
		}
	}
	before := read()
	action()
	after := read()
	return Cost{after.Queries - before.Queries, after.Blobs - before.Blobs, after.BlobBytes - before.BlobBytes}
}

// patience is how long a test waits for what must happen. It bounds a failure, and measures nothing.
const patience = time.Minute

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}
