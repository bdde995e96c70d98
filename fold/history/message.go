package history

import (
	"strconv"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// Stamp is the checkpoint that added an entry, and that checkpoint's parent.
type Stamp struct{ ThreadTS, ParentTS string }

// Message is an entry, stamped and seen through a view.
type Message struct {
	Text   string // a user's message still lacks its alternative_count
	Stamp  *Stamp
	IsUser bool
}

func newMessage(members rawjson.Object, stamp *Stamp) Message {
	members = members.Without(threadField, parentField)
	user := isUser(members)
	if user {
		members = members.Without(countField)
	}
	members = append(members,
		rawjson.Member{Key: `"` + threadField + `"`, Value: rawjson.Quote(stamp.ThreadTS)},
		rawjson.Member{Key: `"` + parentField + `"`, Value: rawjson.QuoteOrNull(stamp.ParentTS)})
	return Message{Text: members.String(), Stamp: stamp, IsUser: user}
}

// ReadMessage is for the Text of a message that was made elsewhere. It returns it as an entry too. The
// message keeps its own stamp, which after an edit is not that of its step.
func ReadMessage(text string, ofStep *Stamp) (Entry, Message) {
	members := rawjson.Members(text)
	entry := Entry{Text: text, Key: keyOf(members)}
	if !members.Has(threadField) {
		return entry, newMessage(members, ofStep)
	}
	stamp := &Stamp{rawjson.Unquote(members.Get(threadField)), rawjson.Unquote(members.Get(parentField))}
	return entry, Message{Text: text, Stamp: stamp, IsUser: isUser(members)}
}

func isUser(entry rawjson.Object) bool { return rawjson.Unquote(entry.Get("message_type")) == "user" }

func isEdit(entry rawjson.Object) bool {
	return rawjson.MembersWhere(entry.Get(ownField), func(name string) bool { return name == "edit" }).Get("edit") == "true"
}

// Parts returns the message as the chat shows it, in two parts, given its checkpoint's count of alternatives.
func (m Message) Parts(alternatives int) (start, end string) {
	if !m.IsUser {
		return m.Text, ""
	}
	end = `,"` + countField + `":0}`
	if alternatives != 0 {
		end = `,"` + countField + `":` + strconv.Itoa(alternatives) + "}"
	}
	return strings.TrimSuffix(m.Text, "}"), end
}

// Append appends the message's Parts.
func (m Message) Append(text []byte, alternatives int) []byte {
	start, end := m.Parts(alternatives)
	return append(append(text, start...), end...)
}
