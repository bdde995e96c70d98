package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/refusal"
)

// headerTimeout is less than the minute that a browser waits for its action's reply.
const headerTimeout = 50 * time.Second

// newClient reaches no address but the one that it is given: it takes no proxy from the environment, and follows no redirect.
func newClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext, TLSHandshakeTimeout: 10 * time.Second, ForceAttemptHTTP2: true,
			// Node.js and uvicorn close a connection that has been idle for 5 s, and a POST that meets that is not sent again.
			IdleConnTimeout: 2 * time.Second, MaxIdleConnsPerHost: 64,
			DisableCompression: true, // or the agent's middleware may hold tokens back
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

var (
	isPrintable = regexp.MustCompile(`^[ -~]*$`)
	// A header cannot carry these, or would lose them, so that two owners would look alike.
	notForHeader = regexp.MustCompile(`^ | $|[^ -$&-~]`)
)

// call returns once the agent's headers have come, and renews the lease meanwhile. Its error refuses the action.
func (r *run) call() error {
	request, err := http.NewRequestWithContext(r.ctx, http.MethodPost, r.Agent, strings.NewReader(string(r.Plan.Input)))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"text/event-stream"}, "User-Agent": {"chatfold"}}
	if r.AgentToken != "" {
		request.Header.Set("Authorization", "Bearer "+r.AgentToken)
	}
	if r.Owner != "" {
		request.Header.Set("X-Chatfold-Owner", notForHeader.ReplaceAllStringFunc(r.Owner, url.PathEscape))
	}
	answered := make(chan error, 1)
	go func() { answered <- r.post(request) }()
	heartbeats, late := time.NewTicker(heartbeat), time.After(min(headerTimeout, r.AgentSilence))
	defer heartbeats.Stop()
	for {
		select {
		case err := <-answered:
			return err
		case <-heartbeats.C:
			r.renew()
		case <-late:
			r.abort(refusal.New(http.StatusGatewayTimeout, "The agent did not answer within %v.", min(headerTimeout, r.AgentSilence)))
		}
	}
}

func (r *run) post(request *http.Request) (err error) {
	r.response, err = r.client.Do(request) //nolint:bodyclose // close does
	if failed := new(url.Error); errors.As(err, &failed) && r.ctx.Err() == nil {
		r.Log.Warn("the agent cannot be reached", "workflow", r.Workflow, "error", failed.Err) // its URL may hold a secret
		return refusal.New(http.StatusBadGateway, "The agent cannot be reached.")
	} else if err != nil {
		return context.Cause(r.ctx)
	}
	status, advice := r.response.StatusCode, ""
	switch {
	case status/100 == 2:
		return nil
	case status/100 == 3:
		advice = "no redirect is followed, so give --agent the final URL"
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		advice = "check --agent-token" // a browser would take these for a refusal of its own token
	case status == http.StatusNotFound:
		advice = "check the path of --agent"
	case status/100 == 4:
		return &refusal.Error{Status: status, Code: "agent_refused", Message: reasonIn(r.response)}
	}
	r.Log.Warn("the agent took no action", "workflow", r.Workflow, "status", status, "advice", advice)
	return refusal.New(http.StatusBadGateway, "The agent answered with status %d.", status)
}

// reasonIn takes only a sentence out of JSON. The rest may quote the input, which is not all for readers.
func reasonIn(response *http.Response) string {
	const most = 4 << 10
	body, _ := io.ReadAll(io.LimitReader(response.Body, most)) // what has come will do
	text := strings.TrimSpace(strings.ToValidUTF8(string(body), ""))
	if rawjson.IsObject(text) || rawjson.IsList(text) {
		field := func(path string) string { return gjson.Get(text, path).Str }
		text = cmp.Or(field("message"), field("error"), field("error.message"), field("detail"))
	}
	return cmp.Or(text, fmt.Sprintf("The agent refused this with status %d.", response.StatusCode))
}
