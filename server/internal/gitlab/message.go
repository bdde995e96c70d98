package gitlab

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
)

type message struct {
	Content, MessageType, MessageSubType, Status, ToolInfo, Timestamp *string
	CorrelationID, Role, MessageID, ComponentName, SubsessionID       *string
	ThreadTS, ParentTS                                                *string
	AlternativeCount                                                  *int32
	AdditionalContext                                                 *[]contextItem
}

type contextItem struct {
	ID, Category, Content *string
	Metadata              *anyJSON
}

// newMessage takes the JSON of a message that has been through the view.
func newMessage(shown string) message {
	members := rawjson.Members(shown)
	get := func(name string) *string { return text(members.Get(name)) }
	m := message{
		Content: get("content"), MessageType: get("message_type"), MessageSubType: get("message_sub_type"), Status: get("status"),
		ToolInfo: get("tool_info"), Timestamp: get("timestamp"), CorrelationID: get("correlation_id"), Role: get("role"),
		MessageID: get("message_id"), ComponentName: get("component_name"), SubsessionID: get("subsession_id"),
		ThreadTS: get("thread_ts"), ParentTS: get("parent_ts"),
	}
	if count, err := strconv.ParseInt(members.Get("alternative_count"), 10, 32); err == nil {
		m.AlternativeCount = new(int32(count))
	}
	if list := members.Get("additional_context"); rawjson.IsList(list) {
		m.AdditionalContext = new(contextItems(list))
	}
	return m
}

func contextItems(list string) (items []contextItem) {
	for _, object := range rawjson.Items(list) {
		if !rawjson.IsObject(object) {
			continue
		}
		members := rawjson.Members(object)
		item := contextItem{ID: text(members.Get("id")), Content: text(members.Get("content"))}
		if category := text(members.Get("category")); category != nil {
			item.Category = new(strings.ToUpper(*category))
		}
		if metadata := members.Get("metadata"); metadata != rawjson.Null {
			item.Metadata = &anyJSON{json.RawMessage(metadata)}
		}
		items = append(items, item)
	}
	return items
}

// text returns a JSON value as a String.
func text(value string) *string {
	switch {
	case value == rawjson.Null:
		return nil
	case rawjson.IsString(value):
		return new(rawjson.Unquote(value))
	default:
		return new(value)
	}
}

// anyJSON is the scalar JSON.
type anyJSON struct{ json.RawMessage }

func (anyJSON) ImplementsGraphQLType(name string) bool { return name == "JSON" }

// UnmarshalGraphQL is what the library asks of every scalar, though no argument has this one.
func (j *anyJSON) UnmarshalGraphQL(input any) (err error) {
	j.RawMessage, err = json.Marshal(input)
	return err
}
