package langchain

import (
	"cmp"
	"fmt"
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

// request is one call that waits for a decision.
type request struct {
	Name        string      `json:"name"`
	Args        format.JSON `json:"args"`
	Description string      `json:"description,omitempty"`
	allowed     []string
}

func approval(id, kind string, requests ...request) format.Interrupt {
	var reviews []object
	for _, r := range requests {
		reviews = append(reviews, object{"actionName": r.Name, "allowedDecisions": append([]string{}, r.allowed...)})
	}
	value := object{"actionRequests": requests, "reviewConfigs": reviews}
	if kind != "" {
		value["type"] = kind
	}
	return format.Interrupt{ID: id, Value: format.JSON(format.Encode(value))}
}

// Interrupts implements format.Format.
func (Format) Interrupts(raised []format.Interrupt, pausedBefore []string) (shown []format.Interrupt) {
	if len(raised) == 0 && len(pausedBefore) > 0 {
		name := strings.Join(slices.Compact(slices.Clone(pausedBefore)), ", ")
		return append(shown, approval(format.Breakpoint, "", request{Name: name, Args: "{}", allowed: []string{"approve", "reject"}}))
	}
	for _, interrupt := range raised {
		value := gjson.Parse(string(interrupt.Value))
		if call := fieldsOf(value); call.kind() == singleCall {
			r := request{call.text("name"), format.JSON(call["args"].Raw), call.text("description"), decisionsIn(interrupt.Schema)}
			shown = append(shown, approval(interrupt.ID, singleCall, r))
		} else if requests := humanInterrupts(value); requests != nil {
			shown = append(shown, approval(interrupt.ID, humanInterrupt, requests...))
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
func humanInterrupts(value gjson.Result) (requests []request) {
	for _, item := range value.Array() {
		f := fieldsOf(item)
		action, config := f.object("action_request"), f.object("config")
		if action.text("action") == "" || config == nil {
			return nil
		}
		r := request{Name: action.text("action"), Args: cmp.Or(format.JSON(action["args"].Raw), "{}"), Description: f.text("description")}
		for _, choice := range [][2]string{{"allow_accept", "approve"}, {"allow_edit", "edit"}, {"allow_ignore", "reject"}, {"allow_respond", "respond"}} {
			if config[choice[0]].Bool() {
				r.allowed = append(r.allowed, choice[1])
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
	given, calls := listOf(fieldsOf(answer)["decisions"]), requests.Array()
	if len(given) != len(calls) {
		return "", forUser("The answer needs %d decisions, one for each call.", len(calls))
	}
	decisions, configs := []object{}, objectsIn(reviews)
	for i, call := range calls {
		name := fieldsOf(call).text("name")
		d, err := readDecision(fieldsOf(given[i]), name, allowedFor(name, i, configs))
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

// decision is a user's word on one call. An edit gives new arguments, and never another tool.
type decision struct {
	kind, tool, message string
	args                format.JSON
	mayRespond          bool
}

func readDecision(given fields, tool string, allowed []string) (decision, error) {
	d := decision{given.kind(), tool, given.text("message"), format.JSON(given["args"].Raw), slices.Contains(allowed, "respond")}
	switch {
	case !slices.Contains(allowed, d.kind):
		return d, forUser("A decision on %s must be one of: %s.", tool, strings.Join(allowed, ", "))
	case d.kind == "edit" && !given["args"].IsObject():
		return d, forUser("An edit needs its arguments as an object.")
	case d.kind == "edit":
		return d, checkPlain(given["args"], 0)
	case d.kind != "approve" && given["message"].Type != gjson.String && (d.kind != "reject" || given.has("message")):
		return d, forUser("A decision's message must be text.")
	}
	return d, nil
}

func (d decision) forMiddleware(editField string) object {
	switch {
	case d.kind == "edit":
		return object{"type": d.kind, editField: object{"name": d.tool, "args": d.args}}
	case d.kind == "approve" || d.kind == "reject" && d.message == "":
		return object{"type": d.kind}
	}
	return object{"type": d.kind, "message": d.message}
}

func (d decision) humanResponse() object {
	switch {
	case d.kind == "approve":
		return object{"type": "accept", "args": nil}
	case d.kind == "edit":
		return object{"type": "edit", "args": object{"action": d.tool, "args": d.args}}
	case d.kind == "respond" || d.message != "" && d.mayRespond: // the only way to pass on why a call was declined
		return object{"type": "response", "args": d.message}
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
		return forUser("An answer cannot be null.")
	} else if namesRole(answer) || slices.ContainsFunc(listOf(answer), namesRole) {
		return forUser("An answer cannot be a message.")
	}
	return checkPlain(answer, 0)
}

// checkPlain refuses objects that LangGraph would revive as instances of its classes, such as a message or a command.
func checkPlain(value gjson.Result, depth int) (err error) {
	const deepest = 64
	if value.Type != gjson.JSON {
		return nil
	} else if depth > deepest {
		return forUser("The answer is nested too deeply.")
	}
	value.ForEach(func(key, inner gjson.Result) bool {
		if slices.Contains([]string{"lc", "lg_name", "__proto__", "__overwrite__"}, key.Str) {
			err = forUser("An answer cannot have the key %s.", key.Str)
		} else {
			err = checkPlain(inner, depth+1)
		}
		return err == nil
	})
	return err
}

// forUser is an error in a whole sentence, as the panel shows it.
func forUser(sentence string, args ...any) error { return fmt.Errorf(sentence, args...) }
