package agui

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// conversation is what AG-UI's client holds of a thread. Events change it as they change that.
type conversation struct {
	messages []*message
	state    string

	// byID has the first message with each id, and byCall the first that makes each call.
	byID   map[string]*message
	byCall map[string]madeCall
	// renamed are the ids of entries whose messages have other ids.
	renamed map[string]bool
	// repeated are the calls that have started again, so that their next arguments replace the old ones.
	repeated map[*call]bool
	// work counts the bytes that were gone through again, as a patch does with the whole state.
	work int
}

type madeCall struct {
	*call
	by *message
}

const (
	maxWork     = 1 << 30
	messageWork = 16 // of passing over one
)

var errTooMuchWork = errors.New("it changes its messages or its state too often for their size")

func newConversation(messages []string, state string) *conversation {
	c := &conversation{state: cmp.Or(state, "{}"), repeated: map[*call]bool{}, renamed: map[string]bool{}}
	all := make([]*message, len(messages))
	for i, raw := range messages {
		all[i] = readMessage(raw)
	}
	c.setMessages(all)
	return c
}

func (c *conversation) setMessages(all []*message) {
	c.messages, c.byID, c.byCall = all, make(map[string]*message, len(all)), map[string]madeCall{}
	for _, m := range all {
		c.index(m)
	}
}

func (c *conversation) index(m *message) {
	if m.has(marksField) && m.mark(entryMark) != "" {
		c.renamed[m.mark(entryMark)] = true
	}
	if c.byID[m.id] == nil {
		c.byID[m.id] = m
	}
	for _, one := range m.calls {
		if c.byCall[one.id].call == nil {
			c.byCall[one.id] = madeCall{one, m}
		}
	}
}

func (c *conversation) add(m *message) *message {
	if id := m.entryID(); c.renamed[id] { // the agent streams under this id again, and that is another entry
		m.setMark(entryMark, id+againSuffix+strconv.Itoa(len(c.messages)))
	}
	c.messages = append(c.messages, m)
	c.index(m)
	return m
}

func (c *conversation) apply(e event) (err error) {
	switch e.kind {
	case "RUN_STARTED":
		err = c.addMissing(e.inner("input").Get("messages"))
	case "MESSAGES_SNAPSHOT":
		err = c.replaceMessages(e)
	case "TOOL_CALL_RESULT":
		err = c.addResult(e)
	case "STATE_SNAPSHOT":
		c.state = e.Get("snapshot")
	case "STATE_DELTA":
		c.state, _, err = c.patched(c.state, e.Get("delta"))
	case "ACTIVITY_SNAPSHOT":
		c.setActivity(e)
	case "ACTIVITY_DELTA":
		err = c.patchActivity(e)
	case "REASONING_ENCRYPTED_VALUE":
		c.setEncryptedValue(e)
	}
	if e.stream == callStream {
		c.streamCall(e)
	} else if e.stream != "" {
		c.streamWords(e)
	}
	if err == nil && c.work > maxWork {
		return errTooMuchWork
	}
	return err
}

var textRoles = []string{"developer", "system", "user"}

func roleOf(e event) string {
	if e.stream == reasoningStream {
		return "reasoning"
	} else if slices.Contains(textRoles, e.text("role")) {
		return e.text("role")
	}
	return "assistant"
}

func (c *conversation) streamWords(e event) {
	m := c.byID[rawjson.Unquote(e.id)]
	if m == nil && e.stage == opens {
		m = c.add(messageOf(newObject("id", e.id, "role", rawjson.Quote(roleOf(e)), "content", `""`, "subagentRunId", e.subagent)))
		if e.stream == textStream && e.lacking("name") == "" {
			m.set("name", e.Get("name"))
		}
	}
	if m == nil || m.role == "activity" {
		return
	}
	if e.stage == goesOn {
		m.content.add(m.Get("content"), e.Get("delta"))
	}
	c.work += m.changed().mergeMetadata(e)
}

func (c *conversation) streamCall(e event) {
	made := c.byCall[rawjson.Unquote(e.id)]
	switch {
	case made.call == nil && e.stage == opens:
		made = c.addCall(e)
	case made.call == nil:
		return
	case e.stage == opens:
		made.function.set("name", e.Get("toolCallName"))
		c.repeated[made.call] = true
	case e.stage == goesOn && c.repeated[made.call]:
		made.arguments = growing{isBegun: true}
		fallthrough
	case e.stage == goesOn:
		made.arguments.add(made.function.Get("arguments"), e.Get("delta"))
		fallthrough
	default:
		delete(c.repeated, made.call)
	}
	made.by.changed()
	c.work += made.mergeMetadata(e)
}

// addCall gives a call without an assistant's message to go into one of its own, under the call's id.
func (c *conversation) addCall(e event) madeCall {
	parent := e.text("parentMessageId")
	by := c.byID[parent]
	if parent == "" || by == nil || by.role != "assistant" {
		id := e.id
		if parent != "" && by == nil {
			id = e.Get("parentMessageId")
		}
		by = c.add(messageOf(newObject("id", id, "role", `"assistant"`)))
		if c.byID[by.id] == by {
			by.set("subagentRunId", e.subagent)
		}
	}
	function := newObject("name", e.Get("toolCallName"), "arguments", `""`)
	made := madeCall{callOf(newObject("id", e.id, "type", `"function"`, "function", function.String())), by}
	by.calls, c.byCall[made.id] = append(by.calls, made.call), made
	return made
}

func (c *conversation) addResult(e event) error {
	content, err := cleanContent(e.Get("content"))
	if err != nil {
		return err
	}
	id, callID := e.text("messageId"), e.text("toolCallId")
	var result *message
	if c.byID[id] != nil {
		c.work += messageWork * len(c.messages)
		if at := slices.IndexFunc(c.messages, func(m *message) bool { return m.id == id && m.role == "tool" && m.answers == callID }); at >= 0 {
			result = c.messages[at].changed()
		}
	}
	if result == nil {
		result = messageOf(newObject("id", e.Get("messageId"), "toolCallId", e.Get("toolCallId"), "role", `"tool"`))
		c.insertResult(result)
	}
	result.content = growing{}
	result.set("content", content)
	result.set("subagentRunId", e.subagent)
	c.work += result.mergeMetadata(e)
	return nil
}

// insertResult puts a result after the last message that makes its call and has no result for it.
func (c *conversation) insertResult(result *message) {
	caller, isAnswered := -1, false
	for i, m := range slices.Backward(c.messages) {
		c.work += messageWork * (1 + len(m.calls))
		if m.role == "tool" && m.answers == result.answers {
			isAnswered = true
		} else if m.makes(result.answers) && !isAnswered {
			caller = i
			break
		} else if m.makes(result.answers) {
			caller, isAnswered = max(caller, i), false
		}
	}
	at := caller + 1
	for at < len(c.messages) && (caller < 0 || c.messages[at].role == "tool" || c.messages[at].role == "activity") {
		at++
	}
	if c.messages = slices.Insert(c.messages, at, result); c.byID[result.id] == nil {
		c.index(result)
	} else {
		c.setMessages(c.messages)
	}
}

func (m *message) makes(id string) bool {
	return slices.ContainsFunc(m.calls, func(one *call) bool { return one.id == id })
}

func (c *conversation) addMissing(list string) error {
	messages, err := cleanEach(list, cleanMessage)
	for _, raw := range messages {
		if m := readMessage(raw); c.byID[m.id] == nil {
			c.add(m)
		}
	}
	return err
}

// replaceMessages keeps the order of those that stay. It keeps reasoning and activities too, unless the agent shows that
// it knows of such messages.
func (c *conversation) replaceMessages(e event) error {
	snapshot, err := cleanEach(e.Get("messages"), cleanMessage)
	if err != nil {
		return err
	}
	given, byID, roles := make([]*message, len(snapshot)), map[string]*message{}, map[string]bool{}
	for i, raw := range snapshot {
		m := readMessage(raw)
		given[i], byID[m.id], roles[m.role] = m, m, true
	}
	knowsActivity := knownActivities(e, roles["activity"])
	var all, gone, added []*message
	for _, m := range c.messages {
		switch {
		case byID[m.id] != nil:
			all = append(all, byID[m.id].withMarksOf(m))
		case m.role == "reasoning" && !roles["reasoning"] || m.role == "activity" && !knowsActivity(m.text("activityType")):
			all = append(all, m)
		default:
			gone = append(gone, m)
		}
	}
	for _, m := range given {
		if c.byID[m.id] == nil {
			added = append(added, m)
		}
	}
	markRenamed(gone, added)
	for _, m := range added {
		m.setMark(listedMark, "yes")
	}
	all = append(all, added...)
	c.work += messageWork * len(c.messages)
	c.setMessages(withResultsAfterCalls(all))
	return nil
}

// knownActivities tells of which types a snapshot has all the activities.
func knownActivities(snapshot event, hasAny bool) func(activityType string) bool {
	const field, listField = "@ag-ui/client", "authoritativeActivityTypes"
	metadata := snapshot.inner("metadata")
	own := metadata.inner(field)
	isDeclared := own.Has(listField) || metadata.Has(field) && !rawjson.IsObject(metadata.Get(field))
	all := !isDeclared && hasAny || own.Has(listField) && !own.has(listField)
	listed := map[string]bool{}
	for _, name := range rawjson.Items(own.Get(listField)) {
		listed[rawjson.Unquote(name)] = true
	}
	return func(activityType string) bool { return all || listed[activityType] }
}

func (c *conversation) setActivity(e event) {
	m, replaces := c.byID[e.text("messageId")], e.Get("replace") != "false"
	fresh := messageOf(newObject("id", e.Get("messageId"), "role", `"activity"`))
	switch {
	case m == nil:
		m, replaces = c.add(fresh), true
	case m.role != "activity" && !replaces:
		return
	case m.role != "activity":
		*m = *fresh
		c.work += messageWork * len(c.messages)
		c.setMessages(c.messages)
	}
	if replaces {
		m.set("activityType", e.Get("activityType"))
		m.set("content", e.Get("content"))
		m.set("subagentRunId", e.subagent)
	}
	c.work += m.changed().mergeMetadata(e)
}

func (c *conversation) patchActivity(e event) error {
	m := c.byID[e.text("messageId")]
	if m == nil || m.role != "activity" {
		return nil
	}
	c.work += m.changed().mergeMetadata(e)
	content, applies, err := c.patched(m.Get("content"), e.Get("patch"))
	if applies {
		m.set("content", content)
		m.set("activityType", e.Get("activityType"))
	}
	return err
}

func (c *conversation) setEncryptedValue(e event) {
	id, ofCall := e.text("entityId"), e.text("subtype") == "tool-call"
	if made := c.byCall[id]; ofCall && made.call != nil {
		made.by.changed()
		made.set("encryptedValue", e.Get("encryptedValue"))
	} else if m := c.byID[id]; !ofCall && m != nil && m.role != "activity" {
		m.changed().set("encryptedValue", e.Get("encryptedValue"))
	}
}
