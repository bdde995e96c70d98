package format

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Request is one call that waits for a decision.
type Request struct {
	Name        string `json:"name"`
	Args        JSON   `json:"args"`
	Description string `json:"description,omitempty"`
	// CallID is the call's, where the framework tells it.
	CallID string `json:"tool_call_id,omitempty"`
	// Allowed are some of approve, edit, reject and respond.
	Allowed []string `json:"-"`
}

// Approval is an interrupt in the one form that readers need know. Its kind may be empty.
func Approval(id, kind string, requests ...Request) Interrupt {
	var reviews []map[string]any
	for _, r := range requests {
		reviews = append(reviews, map[string]any{"actionName": r.Name, "allowedDecisions": append([]string{}, r.Allowed...)})
	}
	value := map[string]any{"actionRequests": requests, "reviewConfigs": reviews}
	if kind != "" {
		value["type"] = kind
	}
	return Interrupt{ID: id, Value: JSON(Encode(value))}
}

// Decision is a user's word on one call. An edit gives new arguments, and never another tool.
type Decision struct {
	Kind, Message string
	Args          JSON
}

// Decisions returns the items of an answer to an approval of so many calls. Its error is for the user.
func Decisions(answer gjson.Result, calls int) ([]gjson.Result, error) {
	given := answer.Get("decisions")
	if !given.IsArray() && calls > 0 || len(given.Array()) != calls {
		return nil, ForUser("The answer needs %d decisions, one for each call.", calls)
	}
	return given.Array(), nil
}

// ReadDecision checks one of those. Its error is for the user.
func ReadDecision(given gjson.Result, tool string, allowed []string) (Decision, error) {
	message, args := given.Get("message"), given.Get("args")
	d := Decision{given.Get("type").Str, message.Str, JSON(args.Raw)}
	switch {
	case !slices.Contains(allowed, d.Kind):
		return d, ForUser("A decision on %s must be one of: %s.", tool, strings.Join(allowed, ", "))
	case d.Kind == "edit" && !args.IsObject():
		return d, ForUser("An edit needs its arguments as an object.")
	case message.Type != gjson.String && (d.Kind == "respond" || d.Kind == "reject" && message.Type != gjson.Null):
		return d, ForUser("A decision's message must be text.")
	}
	return d, nil
}

// ForUser is an error in a whole sentence, as the panel shows it.
func ForUser(sentence string, args ...any) error { return fmt.Errorf(sentence, args...) }
