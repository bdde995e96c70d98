package api

import (
	"encoding/json"
	"net/http"

	"github.com/chatfold/chatfold/server/internal/gitlab"
	"github.com/chatfold/chatfold/server/internal/refusal"
)

// GraphQLPath is the one route outside Base.
const GraphQLPath = "/api/graphql"

func (a *API) graphQL(c *call) error {
	const maxBody = 64 << 10
	body, err := a.readUpTo(c, maxBody, "for GraphQL")
	if err != nil {
		return err
	}
	var request gitlab.Request
	if json.Unmarshal(body, &request) != nil || request.Query == "" {
		return refusal.Invalid("body must be a JSON object with the string query, and may have the object variables and the string operationName")
	}
	ctx, release := a.Budget.Begin(c.Context()) // a query is a read, though it has a body
	defer release()
	service := gitlab.Service{Store: a.Store, Chats: a.Chats, Lists: a.Lists, Budget: a.Budget, ReaderChannels: a.ReaderChannels}
	response, err := service.Execute(ctx, c.grant, request)
	if err != nil {
		return err
	}
	c.begin(http.StatusOK)
	if len(response.Errors) > 0 {
		return json.NewEncoder(c.body).Encode(response)
	}
	c.put(`{"data":`)
	_, _ = c.body.Write(response.Data) // encoding the response would scan all of this again
	c.put("}")
	return nil
}

// listEvents has none to list, as no route takes any. The gateway polls it.
func (a *API) listEvents(c *call) error {
	if _, err := a.Store.Workflow(c.Context(), c.workflow); err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.put("[]")
	return nil
}

// dropAuditEvents keeps nothing, and says so to whoever reads the reply. The gateway needs only a success.
func (a *API) dropAuditEvents(c *call) error {
	if _, err := a.readBody(c); err != nil {
		return err
	} else if _, err := a.Store.Workflow(c.Context(), c.workflow); err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.put(`{"stored":false}`)
	return nil
}
