package gitlab

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/graph-gophers/graphql-go"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/refusal"
)

// facts is what GitLab knows of a workflow and chatfold does not. An application puts them into the workflow's
// metadata, under the schema's names. Their defaults let the gateway start, and grant nothing.
type facts struct {
	WorkflowDefinition                                    *string
	AiCatalogItemVersionID, ProjectID, NamespaceID        *graphql.ID
	Archived, Stalled, IncrementalCheckpointsEnabled      bool
	McpEnabled, WebSearchEnabled, AllowAgentToRequestUser bool
	AgentPrivilegesNames, PreApprovedAgentPrivilegesNames []string
	Project                                               *project
	Namespace                                             *namespace
}

type namespace struct {
	ID                        *graphql.ID
	Name, Description, WebURL string
	AiSettings                struct{ PromptInjectionProtectionLevel string }
}

type project struct {
	ID                                       *graphql.ID
	Name, Description, WebURL, HTTPURLToRepo string
	Languages                                []language
	StatisticsDetailsPaths                   struct{ Repository *string }
	DuoContextExclusionSettings              struct{ ExclusionRules []string }
	DuoWorkflowStatusCheck                   struct {
		FoundationalFlowsEnabled bool
		EnabledFoundationalFlows []string
	}
	Namespace *namespace
}

type language struct {
	Name  string
	Share float64
}

// factsIn reads only what is selected, since the metadata is the application's, and may use a name for something else.
func factsIn(metadata string, selected selection) (facts, error) {
	f := facts{IncrementalCheckpointsEnabled: true}
	given := rawjson.MembersWhere(metadata, func(name string) bool {
		return selected[name] || name == "project" && selected["projectId"] || name == "namespace" && (selected["namespaceId"] || selected["project.webUrl"])
	})
	for _, member := range given {
		var mistyped *json.UnmarshalTypeError
		if err := json.Unmarshal([]byte(rawjson.Object{member}.String()), &f); errors.As(err, &mistyped) {
			return f, refusal.Invalid("a workflow's metadata.%s has a JSON %s where the schema has another type", member.Name, mistyped.Value)
		} else if err != nil {
			return f, err
		}
	}
	f.Namespace = cmp.Or(f.Namespace, &namespace{})
	f.Namespace.fillIn()
	f.NamespaceID = cmp.Or(f.NamespaceID, f.Namespace.ID)
	if selected["project.webUrl"] && !selected["namespace"] {
		// The gateway's oldest query, which it sends unless it knows GitLab's version, can find its host nowhere else.
		f.Project = cmp.Or(f.Project, &project{})
	}
	if f.Project != nil {
		f.Project.WebURL = cmp.Or(f.Project.WebURL, f.Namespace.WebURL)
		f.ProjectID = cmp.Or(f.ProjectID, f.Project.ID)
		if f.Project.Namespace != nil {
			f.Project.Namespace.fillIn()
		}
	}
	return f, nil
}

func (n *namespace) fillIn() {
	n.WebURL = cmp.Or(n.WebURL, "https://gitlab.invalid") // the gateway needs a host, and this one can never exist
	n.AiSettings.PromptInjectionProtectionLevel = cmp.Or(n.AiSettings.PromptInjectionProtectionLevel, "INTERRUPT")
}
