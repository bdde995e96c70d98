package testbed

import (
	"fmt"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// PanelQuery selects what GitLab's chat panel does to open a chat.
const PanelQuery = `query open($workflowId: AiDuoWorkflowsWorkflowID!) {
  duoWorkflowWorkflows(workflowId: $workflowId) { __typename nodes { __typename
    id status aiCatalogItemVersionId workflowDefinition archived stalled
    latestCheckpoint { __typename workflowGoal workflowStatus errors duoMessages { __typename
      content messageType messageSubType status toolInfo timestamp correlationId role messageId threadTs parentTs alternativeCount
      additionalContext { __typename id category content metadata }
    } }
  } }
}`

// GraphQLBody is the request for a query, with variables as JSON.
func GraphQLBody(query, variables string) string {
	return rawjson.Object{}.With("query", rawjson.Quote(query)).With("variables", variables).String()
}

// GlobalID is the workflow's id as GitLab writes it.
func (w Workflow) GlobalID() string {
	return fmt.Sprintf("gid://gitlab/Ai::DuoWorkflows::Workflow/%d", w.ID)
}

// Variables names the workflow as $workflowId.
func (w Workflow) Variables() string { return `{"workflowId":"` + w.GlobalID() + `"}` }
