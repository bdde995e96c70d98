// Package gitlab answers the GraphQL query that GitLab's chat panel and AI gateway send. It knows nothing of HTTP.
//
// The one root field loads what the query selects below it into plain structs, from which the library writes the reply.
// So a page is read in one go, and a reply is whole or has no workflows at all.
package gitlab

import (
	"context"
	_ "embed"
	"errors"
	"net/http"
	"sync"

	"github.com/graph-gophers/graphql-go"
	gqlerrors "github.com/graph-gophers/graphql-go/errors"

	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/lists"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/visibility"
)

//go:embed schema.graphql
var schemaText string

// schema is parsed on first use, as most servers never get a query. Its options run one resolver at a time.
var schema = sync.OnceValue(func() *graphql.Schema {
	return graphql.MustParseSchema(schemaText, &root{}, graphql.UseFieldResolvers(), graphql.UseStringDescriptions(),
		graphql.MaxQueryLength(maxQueryBytes), graphql.MaxDepth(maxDepth), graphql.MaxSelections(maxSelections), graphql.MaxParallelism(1))
})

// Service is what queries read from.
type Service struct {
	Store          *store.Store
	Chats          *chats.Service
	Lists          *lists.Service
	Budget         *budget.Budget
	ReaderChannels []string
}

// Request is the body of a GraphQL request.
type Request struct {
	Query         string         `json:"query"`
	OperationName string         `json:"operationName"`
	Variables     map[string]any `json:"variables"`
}

// Execute answers a query. The query's own faults are in the response, and the server's are the error.
// The response counts against the share of the context.
func (s *Service) Execute(ctx context.Context, grant auth.Grant, request Request) (*graphql.Response, error) {
	repeats, faults := countRepeats(ctx, request)
	if faults != nil {
		return &graphql.Response{Errors: faults}, nil
	}
	q := &query{
		Service: s, grant: grant, viewer: visibility.Viewer{Service: grant.Service, ServerChannels: s.ReaderChannels},
		memory: budget.NewHold(ctx), repeats: repeats,
	}
	response := schema().Exec(context.WithValue(ctx, queryKey{}, q), request.Query, request.OperationName, request.Variables)
	for _, fault := range response.Errors {
		if isServers(fault) {
			return nil, fault.ResolverError
		}
	}
	return response, ctx.Err()
}

func isServers(fault *gqlerrors.QueryError) bool {
	var refused *refusal.Error
	return fault.ResolverError != nil && (!errors.As(fault.ResolverError, &refused) || refused.Status >= http.StatusInternalServerError)
}

// query is one request under way.
type query struct {
	*Service
	grant   auth.Grant
	viewer  visibility.Viewer
	memory  *budget.Hold
	repeats int // the most times that one value can stand in the reply
}

type queryKey struct{}

// hold counts a value of the reply, which the library builds in memory and copies as it nests it.
func (q *query) hold(bytes int) error {
	const copies, overhead = 3, 512
	return q.memory.Pile((1 + copies*q.repeats) * (bytes + overhead))
}

type root struct{}

// DuoWorkflowWorkflows resolves the root field.
func (*root) DuoWorkflowWorkflows(ctx context.Context, args arguments) (*connection, error) {
	q, isReal := ctx.Value(queryKey{}).(*query)
	if !isReal {
		return sample(), nil
	}
	return q.page(ctx, args, selectionIn(ctx))
}
