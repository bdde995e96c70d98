package fold

import (
	"slices"
	"strconv"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
)

const (
	threadField  = "thread_ts"
	parentField  = "parent_ts"
	countField   = "alternative_count"
	contextField = "additional_context"
)

// View is what a reader may see of an entry. Goroutines may share one. A nil View hides nothing,
// and is for entries that have been through a view already.
type View struct {
	fields []string // sorted
	hidden []string // sorted categories of additional_context
}

// NewView returns the standard view, showing these fields too and hiding these categories too.
func NewView(fields, hiddenCategories []string) *View {
	sorted := func(names ...string) []string {
		slices.Sort(names)
		return slices.Compact(names)
	}
	return &View{
		fields: sorted(append([]string{
			"content", "message_type", "message_sub_type", "status", "tool_info", "timestamp", "correlation_id", "role",
			"message_id", contextField, "component_name", "subsession_id", threadField, parentField, countField,
		}, fields...)...),
		hidden: sorted(append([]string{
			"orbit_context", "permissions_form_context", "duo_chat_command", "dashboard_context",
		}, hiddenCategories...)...),
	}
}

// Message is an entry, stamped and seen through a view.
type Message struct {
	Text   string // a user's message still lacks its alternative_count
	IsUser bool
}

// Append appends the message as the chat shows it, given its checkpoint's count of alternatives.
func (m Message) Append(text []byte, alternatives int) []byte {
	if !m.IsUser {
		return append(text, m.Text...)
	}
	text = append(text, strings.TrimSuffix(m.Text, "}")...)
	text = strconv.AppendInt(append(text, `,"`+countField+`":`...), int64(alternatives), 10)
	return append(text, '}')
}

// Messages returns a step's entries as messages.
func (v *View) Messages(step Step) []Message {
	messages := make([]Message, len(step.Entries))
	thread, parent := rawjson.Quote(step.ThreadTS), rawjson.QuoteOrNull(step.ParentTS)
	for i, entry := range step.Entries {
		members := v.filter(entry.Text).Without(threadField, parentField)
		isUser := rawjson.Unquote(members.Get("message_type")) == "user"
		if isUser {
			members = members.Without(countField)
		}
		messages[i] = Message{Text: members.With(threadField, thread).With(parentField, parent).String(), IsUser: isUser}
	}
	return messages
}

// Value returns a chat blob's value as a reader may get it: its objects seen through the view, or null
// if it is not a list. Folding that gives the same messages as folding the blob itself, unless it is a
// snapshot for which HasEntryWithoutID is true.
func (v *View) Value(value string) string {
	if !rawjson.IsList(value) {
		return rawjson.Null
	}
	var entries []string
	for _, item := range rawjson.Items(value) {
		if rawjson.IsObject(item) {
			entries = append(entries, v.filter(item).String())
		}
	}
	return rawjson.List(entries)
}

// HasEntryWithoutID reports whether a list has an entry that is matched by all of its fields.
func HasEntryWithoutID(value string) bool {
	for _, item := range rawjson.Items(value) {
		if rawjson.IsObject(item) && NewEntry(item).Key == "" {
			return true
		}
	}
	return false
}

func (v *View) filter(entry string) rawjson.Object {
	members := rawjson.Members(entry)
	if v == nil {
		return members
	}
	members = slices.DeleteFunc(members, func(m rawjson.Member) bool {
		_, shown := slices.BinarySearch(v.fields, m.Name)
		return !shown
	})
	for i := range members {
		if members[i].Name == contextField {
			members[i].Value = v.context(members[i].Value)
		}
	}
	return members
}

func (v *View) context(value string) string {
	if !rawjson.IsList(value) {
		item, _ := v.contextItem(value)
		return item
	}
	var items []string
	for _, item := range rawjson.Items(value) {
		if item, shown := v.contextItem(item); shown {
			items = append(items, item)
		}
	}
	return rawjson.List(items)
}

// contextItem writes an object anew, so that what a repeated key overrode is gone from the text too.
func (v *View) contextItem(item string) (text string, shown bool) {
	if !rawjson.IsObject(item) {
		return item, true
	}
	members := rawjson.Members(item)
	if category := members.Get("category"); rawjson.IsString(category) && slices.Contains(v.hidden, rawjson.Unquote(category)) {
		return rawjson.Null, false
	}
	return members.String(), true
}
