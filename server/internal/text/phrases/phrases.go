// Package phrases compresses the short JSON of a row against a fixed dictionary.
package phrases

import (
	"errors"
	"sync"

	"github.com/klauspost/compress/s2"
)

// phrases is what the JSON of LangGraph, LangChain and chat entries says again and again around its values. A
// row's own text is too short to compress alone, and is mostly these. They are part of the format: never change them.
const phrases = `{"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", "AIMessage"], "kwargs": {"content": "` +
	`", "additional_kwargs": {}, "response_metadata": {}, "type": "human", "name": null, "id": "` +
	`{"message_type": "agent", "message_sub_type": null, "content": "", "timestamp": "+00:00", "status": "success", ` +
	`"correlation_id": null, "tool_info": null, "additional_context": null, "message_id": "` +
	`", "channel_versions": {"__start__": "00000000000000000000000000000001.0.", "versions_seen": {"__input__": {}, ` +
	`"updated_channels": ["branch:to:tools", "conversation_history", "ui_chat_log", ` +
	`"usage_metadata":{"input_tokens":,"output_tokens":,"total_tokens":,"input_token_details":{"cache_read":0},` +
	`"output_token_details":{"reasoning":0}},"finish_reason":"stop","model_name":"","model_provider":"` +
	`"tool_info":{"name":"","args":{},"tool_response":"","type":"tool_call"}],"tool_call_id":"ToolMessage"],` +
	`"chatfold":{"parts":[{"type":"text","text":""draft":"model_request":{"branch:to:model_request":` +
	`{"v":4,"id":"","ts":"Z","channel_versions":{"__start__":,"messages":,"branch:to:` +
	`},"versions_seen":{"__input__":{},"__start__":{"__start__":":{"branch:to:},"updated_channels":["` +
	`}},"chatfold":{"key":"","blobs":["__start__","messages","__pregel_tasks"],"inline":{"branch:to:":null}}}` +
	`{"path":"~__pregel_pull, __start__","value":[{"lc":1,"type":"constructor","id":["langchain_core","messages","AIMessage"],` +
	`"kwargs":{"content":"","tool_calls":[],"invalid_tool_calls":[],"additional_kwargs":{},"response_metadata":{},"id":"` +
	`{"messages":[{"lc":1,"type":"constructor","id":["langchain_core","messages","HumanMessage"],"kwargs":{"content":"` +
	`","message_type":"user","content":"[{"message_id":"","message_type":"agent","content":"` +
	`","timestamp":"20Z","status":"success"}]`

var errDamaged = errors.New("a shortened text is damaged")

var dictionary = sync.OnceValue(func() *s2.Dict { return s2.MakeDict([]byte(phrases), nil) })

const (
	// shortened starts a text that is an S2 block with the phrases as its dictionary. No JSON starts so.
	shortened                           = 1
	shortestToShorten, longestToShorten = 64, 64 << 10
)

// Shorten returns a row's small JSON in fewer bytes, or as it is.
func Shorten(text []byte) []byte {
	if len(text) < shortestToShorten || len(text) > longestToShorten {
		return text
	}
	if block := dictionary().Encode(nil, text); len(block) < len(text)*7/8 {
		return append([]byte{shortened}, block...)
	}
	return text
}

// Lengthen undoes Shorten.
func Lengthen(data []byte) (string, error) {
	if len(data) == 0 || data[0] != shortened {
		return string(data), nil
	}
	if size, err := s2.DecodedLen(data[1:]); err != nil || size > longestToShorten {
		return "", errDamaged
	}
	text, err := dictionary().Decode(nil, data[1:])
	if err != nil {
		return "", errDamaged
	}
	return string(text), nil
}
