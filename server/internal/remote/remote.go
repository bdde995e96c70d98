// Package remote calls a chatfold server's API, over the network or inside the process.
package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/refusal"
)

// Client calls one server with one token.
type Client struct {
	HTTP       *http.Client
	URL, Token string
}

// Stream calls a path under the API's base and copies the reply. A refusal is a *refusal.Error.
func (c *Client) Stream(ctx context.Context, method, path, body string, out io.Writer) error {
	_, err := c.stream(ctx, method, path, body, out)
	return err
}

// Page gets one page of a list, and the cursor of the next, which is empty after the last.
func (c *Client) Page(ctx context.Context, path string) (list, cursor string, err error) {
	var text strings.Builder
	header, err := c.stream(ctx, http.MethodGet, path, "", &text)
	if err == nil && !json.Valid([]byte(text.String())) {
		err = errors.New("the reply is not chatfold's")
	}
	return text.String(), header.Get("X-Next-Cursor"), err
}

func (c *Client) stream(ctx context.Context, method, path, body string, out io.Writer) (http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+api.Base+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.HTTP.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		refused := &refusal.Error{Message: "the server answered " + response.Status}
		_ = json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(refused) // a proxy's page has no message
		refused.Status = response.StatusCode
		return nil, refused
	}
	if _, err := io.Copy(out, response.Body); err != nil {
		return nil, fmt.Errorf("the reply was cut off: %w", err)
	}
	return response.Header, nil
}

// Call is Stream, and decodes the reply.
func (c *Client) Call(ctx context.Context, method, path, body string, reply any) error {
	var text bytes.Buffer
	if err := c.Stream(ctx, method, path, body, &text); err != nil {
		return err
	}
	if err := json.Unmarshal(text.Bytes(), reply); err != nil {
		return fmt.Errorf("the reply is not chatfold's: %w", err)
	}
	return nil
}
