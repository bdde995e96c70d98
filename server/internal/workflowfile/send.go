package workflowfile

import (
	"fmt"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/ingest"
)

// maxListSize keeps a list of writes under the megabyte that proxies take by default.
const maxListSize = 900_000

var kindsOfWrites = map[string]string{checkpointRoute: ingest.WriteCheckpoint, pendingRoute: ingest.WritePending}

// Sender takes a workflow's requests.
type Sender struct {
	// Post sends a body to a route under the workflow.
	Post func(route, body string) error
	// PostList sends a list of writes, and returns how many were done. The others then go to Post, which finds out why.
	PostList func(body string) int
	// Sent is told of the bytes that have been stored.
	Sent func(bytes int)
}

// Send sends the requests in order, and small writes many at a time. An error names the line.
func (w *Workflow) Send(to Sender) error {
	for rest := w.requests; len(rest) > 0; {
		some := rest[:max(1, listLength(rest))]
		bodies, items := make([]string, len(some)), make([]string, len(some))
		for i, r := range some {
			body := make([]byte, r.size)
			if _, err := w.file.bodies.ReadAt(body, r.offset); err != nil {
				return fmt.Errorf("line %d: %w", r.line, err)
			}
			bodies[i] = string(body)
		}
		done := 0
		if len(some) > 1 {
			for i, r := range some {
				items[i] = rawjson.Object{}.With(kindsOfWrites[r.route], bodies[i]).String()
			}
			done = to.PostList(`{"writes":` + rawjson.List(items) + "}")
		}
		for i, r := range some {
			if i >= done {
				if err := to.Post(r.route, bodies[i]); err != nil {
					return fmt.Errorf("line %d: %w", r.line, err)
				}
			}
			to.Sent(len(bodies[i]))
		}
		rest = rest[len(some):]
	}
	return nil
}

// listLength counts the first requests that fit into one list.
func listLength(requests []request) int {
	size := int64(0)
	for i, r := range requests {
		if size += r.size; i == ingest.MaxWrites || size > maxListSize || kindsOfWrites[r.route] == "" {
			return i
		}
	}
	return len(requests)
}
