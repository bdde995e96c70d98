package testbed

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// CreateWith makes a workflow from a request's body.
func (c *Client) CreateWith(body string) Workflow {
	c.T.Helper()
	return Workflow{c, c.Expect(http.StatusCreated, http.MethodPost, "", body).Get("id").Int()}
}

// Describe changes the fields that a request's body has.
func (w Workflow) Describe(body string) Reply {
	w.T.Helper()
	return w.Expect(http.StatusOK, http.MethodPatch, w.Path(""), body)
}

// OwnerToken returns a new token for an owner's workflows.
func (c *Client) OwnerToken(owner string) string {
	c.T.Helper()
	return c.Expect(http.StatusCreated, http.MethodPost, "/tokens", `{"owner":`+rawjson.Quote(owner)+"}").Get("token").Str
}

// WithoutDescription returns an export without what it says of the workflow itself, such as its times.
func WithoutDescription(export string) string {
	description := `{"workflow":` + gjson.Get(export, "workflow").Raw
	if rest, shares := strings.CutPrefix(export, description+","); shares {
		return "{" + rest
	}
	return strings.TrimPrefix(export, description+"}\n")
}

// ActAs passes on the fields of an owner's action on the workflow, as handleFor does.
func (w Workflow) ActAs(owner string, status int, fields string) Reply {
	w.T.Helper()
	return w.Expect(status, http.MethodPost, "/turns", fmt.Sprintf(`{"format":"ai-sdk","owner":%q,"action":{"workflow":%d,%s}}`, owner, w.ID, fields))
}
