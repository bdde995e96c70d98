package transcript

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// Decision is the user's leave for a call to run. Its result's entry has the kind as chatfold.decision. A refusal needs
// none, since it is the result.
type Decision struct {
	// Kind is format.CallApproved or format.CallEdited.
	Kind string `json:"kind"`
	// Args are the user's, if they edited the call.
	Args format.JSON `json:"args,omitempty"`
}

// Answer is a browser's checked answer to an interrupt, whose value is as readers get it.
type Answer struct{ Interrupt, Given gjson.Result }

// Decide returns a chat's record with the decisions in some answers on its open calls.
func Decide(chat Chat, answers []Answer, options Options) Record {
	open := newCallFinder(chat, options)
	record := chat.Record
	for _, answer := range answers {
		given := answer.Given.Get("decisions").Array()
		requests := slices.Concat(answer.Interrupt.Get("actionRequests").Array(), answer.Interrupt.Get("action_requests").Array())
		for i, request := range requests[:min(len(requests), len(given))] {
			if call := open.take(request); call != nil {
				call.Decision, record.Open = decisionOf(given[i]), open.calls
			}
		}
	}
	return record
}

// callFinder finds the open call that an approval is about. One that only a subagent knows finds none.
type callFinder struct {
	calls []OpenCall
	byID  map[string]*OpenCall
	// alike are for approvals without a call's id: the calls by callKey, in their order, and undecided ones first.
	alike map[string][]*OpenCall
	// byNameOnly is empty unless the application maps entries, and so may have changed the arguments in the chat.
	byNameOnly map[string][]*OpenCall
}

func newCallFinder(chat Chat, options Options) callFinder {
	w := newWriter(options, chat, "", nil)
	f := callFinder{w.page.Record.Open, map[string]*OpenCall{}, map[string][]*OpenCall{}, map[string][]*OpenCall{}}
	for _, isDecided := range []bool{false, true} {
		for i := range f.calls {
			call := &f.calls[i]
			if isDecided != (call.Decision.Kind != "") {
				continue
			}
			key := callKey(call.Name, string(w.calls[call.ID].Args))
			f.byID[call.ID], f.alike[key] = call, append(f.alike[key], call)
			if options.Mapped != nil {
				f.byNameOnly[call.Name] = append(f.byNameOnly[call.Name], call)
			}
		}
	}
	return f
}

func (f callFinder) take(request gjson.Result) *OpenCall {
	if id := request.Get("tool_call_id").Str; id != "" {
		return f.byID[id]
	}
	name := request.Get("name").Str
	key := callKey(name, request.Get("args").Raw)
	if alike := f.alike[key]; len(alike) > 0 {
		f.alike[key] = alike[1:]
		return alike[0]
	} else if named := f.byNameOnly[name]; len(named) == 1 {
		return named[0]
	}
	return nil
}

func callKey(name, args string) string {
	return rawjson.Quote(name) + rawjson.Canonical(cmp.Or(args, "{}"))
}

func decisionOf(given gjson.Result) Decision {
	switch given.Get("type").Str {
	case "approve":
		return Decision{Kind: format.CallApproved}
	case "edit":
		return Decision{Kind: format.CallEdited, Args: format.JSON(given.Get("args").Raw)}
	}
	return Decision{}
}
