package agui

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// wait is one thing that a run waits for.
type wait struct {
	ID   string   `json:"id"`
	Form waitForm `json:"form"`
	Call string   `json:"call,omitempty"`
	// Prompt and Schema are the interrupt's message and responseSchema.
	Prompt string      `json:"prompt,omitempty"`
	Schema format.JSON `json:"schema,omitempty"`
	// Resume is its entry in the next input, once it is answered.
	Resume  format.JSON `json:"resume,omitempty"`
	Decided decided     `json:"decided,omitzero"`
}

// decided is the user's word on a call, which its result shows.
type decided struct {
	Kind string      `json:"kind"`
	Args format.JSON `json:"args,omitempty"`
}

// waitForm is the kind of answer that a wait takes.
type waitForm string

const (
	approval   waitForm = "approval" // {approved}, and editedArgs or a reason where the schema has those
	yesOrNo    waitForm = "confirmation"
	question   waitForm = "question"
	clientTool waitForm = "client_tool" // no interrupt, but a call whose result the client is to add
)

func waitsFor(interrupts string) (waits []wait, err error) {
	for _, raw := range rawjson.Items(interrupts) {
		interrupt := objectOf(raw)
		if interrupt.text("id") == "" {
			return nil, errors.New("an interrupt lacks its id")
		}
		w := wait{ID: plain(interrupt.Get("id")), Form: question, Call: plain(interrupt.Get("toolCallId")), Prompt: plain(interrupt.Get("message"))}
		schema := interrupt.inner("responseSchema")
		if schema.Object != nil {
			w.Schema = format.JSON(schema.String())
		}
		switch {
		case schema.text("type") == "boolean" || w.Schema == "" && w.Call == "" && interrupt.text("reason") == "confirmation":
			w.Form = yesOrNo
		case w.takes("approved") || w.Schema == "" && w.Call != "":
			w.Form = approval
		}
		waits = append(waits, w)
	}
	if waits == nil {
		return nil, errors.New("RUN_FINISHED has the outcome interrupt, and no interrupts")
	}
	return waits, nil
}

func (w wait) takes(property string) bool {
	return objectOf(string(w.Schema)).inner("properties").has(property)
}

// leftToClient returns the calls that a finished run names as pending. If it names none, they are those that it made after
// its last words and gave no result. Some agents never report the results of their own tools, and go on.
func leftToClient(c *conversation, named string, running []format.Running) (waits []wait) {
	isPending := map[string]bool{}
	for _, id := range rawjson.Items(named) {
		isPending[rawjson.Unquote(id)] = true
	}
	for i, namesNone := len(c.messages)-1, len(isPending) == 0; i >= 0 && namesNone; i-- {
		m := c.messages[i]
		for _, one := range m.calls {
			isPending[one.id] = slices.ContainsFunc(running, func(r format.Running) bool { return r.Type == tool && r.ID == one.id })
		}
		if m.isUsers() || m.role == "assistant" && objectOf(m.String()).text("content") != "" {
			break
		}
	}
	for _, open := range c.unanswered() {
		if isPending[open.id] {
			waits, isPending[open.id] = append(waits, wait{ID: plain(open.Get("id")), Form: clientTool, Call: plain(open.Get("id"))}), false
		}
	}
	return waits
}

func (w wait) decisions() []string {
	switch {
	case w.Form == clientTool:
		return []string{"respond"}
	case w.Form == approval && w.takes("editedArgs"):
		return []string{"approve", "edit", "reject"}
	}
	return []string{"approve", "reject"}
}

// interruptsOf leaves out an interrupt's metadata, which is its framework's.
func interruptsOf(c *conversation, waits []wait) (shown []format.Interrupt) {
	for _, w := range waits {
		if w.Form == question {
			value := newObject("message", rawjson.Quote(w.Prompt), "responseSchema", cmp.Or(string(w.Schema), rawjson.Null))
			shown = append(shown, format.Interrupt{ID: w.ID, Value: format.JSON(value.String())})
			continue
		}
		asked := format.Call{Name: string(yesOrNo), Args: "{}"}
		if made := c.byCall[w.Call]; made.call != nil {
			asked = made.shown()
		}
		shown = append(shown, format.Approval(w.ID, "", format.Request{Name: asked.Name, Args: asked.Args, Description: w.Prompt, Allowed: w.decisions()}))
	}
	return shown
}

// Answer implements format.Stateless.
func (Format) Answer(before format.Conversation, interrupt format.Interrupt, answer gjson.Result) (_ format.Conversation, err error) {
	m := readMemo(before.Memo)
	at := slices.IndexFunc(m.Waits, func(w wait) bool { return w.ID == interrupt.ID })
	if at < 0 {
		return before, format.ForUser("The agent no longer waits for this answer.")
	}
	w, payload := &m.Waits[at], ""
	var decision format.Decision
	if w.Form == question {
		payload, err = w.payloadOfAnswer(answer)
	} else if decision, err = w.readDecision(interrupt, answer); err == nil {
		payload, w.Decided.Kind = w.payloadOfDecision(decision), decision.Kind
		if decision.Kind == "edit" {
			w.Decided.Args = decision.Args
		}
	}
	switch {
	case err != nil:
		return before, err
	case w.Form == clientTool:
		c := newConversation(before.Messages, string(before.State))
		c.add(resultOf(m.Run+"-"+w.Call, rawjson.Quote(w.Call), decision.Message))
		return c.stored(m), nil
	case payload == rawjson.Null:
		w.Resume = format.JSON(newObject("interruptId", rawjson.Quote(w.ID), "status", `"cancelled"`).String())
	default:
		w.Resume = format.JSON(newObject("interruptId", rawjson.Quote(w.ID), "status", `"resolved"`, "payload", payload).String())
	}
	before.Memo = m.json()
	return before, nil
}

// resultOf takes the call's id as JSON.
func resultOf(name, call, text string) *message {
	id := rawjson.Quote(strings.ToValidUTF8(name, "") + "-result")
	return messageOf(newObject("id", id, "role", `"tool"`, "toolCallId", call, "content", rawjson.Quote(text)))
}

func (w wait) readDecision(interrupt format.Interrupt, answer gjson.Result) (format.Decision, error) {
	given, err := format.Decisions(answer, 1)
	if err != nil {
		return format.Decision{}, err
	}
	return format.ReadDecision(given[0], gjson.Get(string(interrupt.Value), "actionRequests.0.name").Str, w.decisions())
}

func (w wait) payloadOfDecision(decision format.Decision) string {
	approved := format.Encode(decision.Kind != "reject")
	payload := newObject("approved", approved)
	switch {
	case w.Form == yesOrNo:
		return approved
	case decision.Kind == "edit":
		payload.set("editedArgs", string(decision.Args))
	case decision.Kind == "reject" && decision.Message != "" && w.takes("reason"):
		payload.set("reason", rawjson.Quote(decision.Message))
	}
	return payload.String()
}

// payloadOfAnswer turns what a user typed into the type that the schema asks for. Any other answer is the payload as it is.
func (w wait) payloadOfAnswer(answer gjson.Result) (string, error) {
	const deepest, digits = 64, "-0123456789"
	schema := objectOf(string(w.Schema))
	wanted := schema.text("type")
	starts := map[string]string{"object": "{", "array": "[", "number": digits, "integer": digits}[wanted]
	if answer.Type != gjson.String || starts == "" {
		return cmp.Or(answer.Raw, rawjson.Null), nil
	} else if typed, err := rawjson.Clean(answer.Str, deepest); err == nil && strings.Contains(starts, typed[:1]) {
		return typed, nil
	} else if only := schema.inner("properties").Object; len(only) == 1 && objectOf(only[0].Value).text("type") == "string" {
		return "{" + only[0].Key + ":" + answer.Raw + "}", nil
	}
	return "", format.ForUser("The answer must be JSON of the type %s.", wanted)
}

// resumeOf returns null if no wait was an interrupt.
func resumeOf(waits []wait) (resume string, byCall map[string]decided) {
	byCall = map[string]decided{}
	var entries []string
	for _, w := range waits {
		if w.Resume != "" {
			entries = append(entries, string(w.Resume))
		}
		if w.Call != "" {
			byCall[w.Call] = w.Decided
		}
	}
	if entries == nil {
		return rawjson.Null, nil
	}
	return rawjson.List(entries), byCall
}
