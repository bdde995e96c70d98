package history

import (
	"slices"

	"github.com/chatfold/chatfold/internal/rawjson"
)

const (
	threadField  = "thread_ts"
	parentField  = "parent_ts"
	countField   = "alternative_count"
	contextField = "additional_context"
	// ownField holds all that chatfold's own savers add to an entry. Every view shows it. It is not among
	// a view's fields, since those enter the digest of cursors that browsers already hold.
	ownField = "chatfold"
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

// Lists returns what tells this view from another.
func (v *View) Lists() (fields, hiddenCategories []string) { return v.fields, v.hidden }

// Messages returns each of a step's entries as a message. It applies no edit: a Layout does.
func (v *View) Messages(step Step) []Message {
	messages, stamp := make([]Message, len(step.Entries)), &Stamp{step.ThreadTS, step.ParentTS}
	for i, entry := range step.Entries {
		messages[i] = v.Message(entry.Text, stamp)
	}
	return messages
}

// Message returns an entry as a message.
func (v *View) Message(entry string, stamp *Stamp) Message { return newMessage(v.filter(entry), stamp) }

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

func (v *View) filter(entry string) rawjson.Object {
	if v == nil {
		return rawjson.Members(entry)
	}
	members := rawjson.MembersWhere(entry, v.shows)
	for i := range members {
		if members[i].Name == contextField {
			members[i].Value = rawjson.Prune(members[i].Value, v.hides)
		}
	}
	return members
}

func (v *View) shows(field string) bool {
	_, listed := slices.BinarySearch(v.fields, field)
	return listed || field == ownField
}

// hides reports whether a member marks its object as being of a hidden category.
func (v *View) hides(member rawjson.Member) bool {
	return member.Name == "category" && rawjson.IsString(member.Value) && slices.Contains(v.hidden, rawjson.Unquote(member.Value))
}
