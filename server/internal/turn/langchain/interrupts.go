package langchain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// The types of approvals that readers get in the form of a batch, so that they need know only one.
const (
	singleCall     = "tool_approval"
	humanInterrupt = "human_interrupt" // LangGraph's own, from before the middleware
)

// Interrupts implements format.Format.
func (Format) Interrupts(raised []format.Interrupt, pausedBefore []string) (shown []format.Interrupt) {
	if len(raised) == 0 && len(pausedBefore) > 0 {
		name := strings.Join(slices.Compact(slices.Clone(pausedBefore)), ", ")
		return append(shown, format.Approval(format.Breakpoint, "", format.Request{Name: name, Args: "{}", Allowed: []string{"approve", "reject"}}))
	}
	for _, interrupt := range raised {
		value := gjson.Parse(string(interrupt.Value))
		if call := fieldsOf(value); call.kind() == singleCall {
			r := format.Request{Name: call.text("name"), Args: format.JSON(call["args"].Raw), Description: call.text("description"), Allowed: decisionsIn(interrupt.Schema)}
			r.CallID = call.text("tool_call_id")
			shown = append(shown, format.Approval(interrupt.ID, singleCall, r))
		} else if requests := humanInterrupts(value); requests != nil {
			shown = append(shown, format.Approval(interrupt.ID, humanInterrupt, requests...))
		} else {
			shown = append(shown, format.Interrupt{ID: interrupt.ID, Value: interrupt.Value})
		}
	}
	return shown
}

func decisionsIn(schema format.JSON) (allowed []string) {
	whole := gjson.Parse(string(schema))
	choices := listOf(fieldsOf(whole).first("oneOf", "anyOf"))
	if choices == nil {
		choices = []gjson.Result{whole}
	}
	for _, choice := range choices {
		if kind := choice.Get("properties.type.const").Str; kind != "" {
			allowed = append(allowed, kind)
		}
	}
	return allowed
}

// humanInterrupts reads one HumanInterrupt or a list of them. It returns nil for any other value.
func humanInterrupts(value gjson.Result) (requests []format.Request) {
	for _, item := range value.Array() {
		f := fieldsOf(item)
		action, config := f.object("action_request"), f.object("config")
		if action.text("action") == "" || config == nil {
			return nil
		}
		r := format.Request{Name: action.text("action"), Args: cmp.Or(format.JSON(action["args"].Raw), "{}"), Description: f.text("description")}
		for _, choice := range [][2]string{{"allow_accept", "approve"}, {"allow_edit", "edit"}, {"allow_ignore", "reject"}, {"allow_respond", "respond"}} {
			if config[choice[0]].Bool() {
				r.Allowed = append(r.Allowed, choice[1])
			}
		}
		requests = append(requests, r)
	}
	return requests
}

// Resume implements format.Format.
func (f Format) Resume(interrupt format.Interrupt, answer gjson.Result) (string, error) {
	value := fieldsOf(gjson.Parse(string(interrupt.Value)))
	requests, reviews := value.first("actionRequests", "action_requests"), value.first("reviewConfigs", "review_configs")
	if !requests.IsArray() || !reviews.IsArray() {
		return answer.Raw, checkAnswer(answer)
	}
	calls := requests.Array()
	given, err := format.Decisions(answer, len(calls))
	if err != nil {
		return "", err
	}
	decisions, configs := []object{}, objectsIn(reviews)
	for i, call := range calls {
		name := fieldsOf(call).text("name")
		d, err := readDecision(given[i], name, allowedFor(name, i, configs))
		if err != nil {
			return "", err
		}
		switch {
		case value.kind() == humanInterrupt:
			decisions = append(decisions, d.humanResponse())
		case value.kind() == singleCall || value.has("action_requests"):
			decisions = append(decisions, d.forMiddleware("edited_action"))
		default:
			decisions = append(decisions, d.forMiddleware("editedAction"))
		}
	}
	switch {
	case value.kind() == humanInterrupt:
		return format.Encode(decisions), nil
	case value.kind() == singleCall && len(decisions) == 1:
		return format.Encode(decisions[0]), nil
	}
	return format.Encode(object{"decisions": decisions}), nil
}

// allowedFor prefers the review in the call's own position, as two calls of one tool may differ.
func allowedFor(name string, position int, reviews []fields) (allowed []string) {
	for i, review := range reviews {
		if review.text("actionName", "action_name") == name && (allowed == nil || i == position) {
			allowed = []string{}
			for _, kind := range listOf(review.first("allowedDecisions", "allowed_decisions")) {
				allowed = append(allowed, kind.Str)
			}
		}
	}
	return allowed
}

// decision is a user's word on a call of a tool.
type decision struct {
	format.Decision
	tool       string
	mayRespond bool
}

func readDecision(given gjson.Result, tool string, allowed []string) (decision, error) {
	d, err := format.ReadDecision(given, tool, allowed)
	if err == nil && d.Kind == "edit" {
		err = checkPlain(gjson.Parse(string(d.Args)), 0)
	}
	return decision{d, tool, slices.Contains(allowed, "respond")}, err
}

func (d decision) forMiddleware(editField string) object {
	switch {
	case d.Kind == "edit":
		return object{"type": d.Kind, editField: object{"name": d.tool, "args": d.Args}}
	case d.Kind == "approve" || d.Kind == "reject" && d.Message == "":
		return object{"type": d.Kind}
	}
	return object{"type": d.Kind, "message": d.Message}
}

func (d decision) humanResponse() object {
	switch {
	case d.Kind == "approve":
		return object{"type": "accept", "args": nil}
	case d.Kind == "edit":
		return object{"type": "edit", "args": object{"action": d.tool, "args": d.Args}}
	case d.Kind == "respond" || d.Message != "" && d.mayRespond: // the only way to pass on why a call was declined
		return object{"type": "response", "args": d.Message}
	}
	return object{"type": "ignore", "args": nil}
}

// checkAnswer is for graphs that add an answer to their messages, where an object could name any role.
func checkAnswer(answer gjson.Result) error {
	namesRole := func(item gjson.Result) bool {
		f, first := fieldsOf(item), append(listOf(item), gjson.Result{})[0].Str
		return f["role"].Exists() || f["type"].Exists() && f.first("content", "id").Exists() || first == "system" || first == "developer"
	}
	if answer.Type == gjson.Null {
		return format.ForUser("An answer cannot be null.")
	} else if namesRole(answer) || slices.ContainsFunc(listOf(answer), namesRole) {
		return format.ForUser("An answer cannot be a message.")
	}
	return checkPlain(answer, 0)
}

// checkPlain refuses objects that LangGraph would revive as instances of its classes, such as a message or a command.
func checkPlain(value gjson.Result, depth int) (err error) {
	const deepest = 64
	if value.Type != gjson.JSON {
		return nil
	} else if depth > deepest {
		return format.ForUser("The answer is nested too deeply.")
	}
	value.ForEach(func(key, inner gjson.Result) bool {
		if slices.Contains([]string{"lc", "lg_name", "__proto__", "__overwrite__"}, key.Str) {
			err = format.ForUser("An answer cannot have the key %s.", key.Str)
		} else {
			err = checkPlain(inner, depth+1)
		}
		return err == nil
	})
	return err
}
