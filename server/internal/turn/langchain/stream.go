package langchain

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// Stream implements format.Format. An event is a token, a message's chunk, or what a model reports in place of
// chunks under the third version of LangChain's events.
func (Format) Stream(stream *format.Stream, event gjson.Result) {
	if event.Type == gjson.String {
		stream.Text(stream.Whole(event))
	} else if f := fieldsOf(event); f.has("event") {
		streamEvent(stream, f)
	} else {
		streamChunk(stream, f)
	}
}

func streamChunk(stream *format.Stream, chunk fields) {
	extra, content := chunk.object("additional_kwargs"), chunk["content"]
	if content.IsArray() {
		for _, block := range contentBlocks(content) {
			streamBlock(stream, block)
		}
	} else {
		stream.Reasoning(extra.text("reasoning_content", "reasoning"))
		stream.Text(stream.Whole(content))
	}
	stream.Text(extra.text("refusal"))
	if extra.has("tool_outputs") {
		stream.EndPassage()
	}
	for _, call := range objectsIn(chunk["tool_call_chunks"]) {
		stream.Arguments(call.first("index", "id").Raw, call.text("name"), call.text("id"), stream.Whole(call["args"]))
	}
}

func streamEvent(stream *format.Stream, event fields) {
	place, delta := event["index"].Raw, event.object("delta")
	switch event.text("event") + " " + delta.kind() {
	case "content-block-start ":
		if block := event.object("content"); strings.HasPrefix(block.kind(), "tool_call") {
			stream.Arguments(place, block.text("name"), block.text("id"), block.text("args"))
		} else {
			streamBlock(stream, block)
		}
	case "content-block-delta text-delta":
		stream.Text(stream.Whole(delta["text"]))
	case "content-block-delta reasoning-delta":
		stream.Reasoning(delta.text("reasoning"))
	case "content-block-delta tool-call-delta":
		stream.Arguments(place, "", "", stream.Whole(delta["args"]))
	case "content-block-delta block-delta":
		stream.AllArguments(place, delta.object("fields").text("args"))
	}
}

func streamBlock(stream *format.Stream, block fields) {
	if _, ok := textIn(block); ok {
		stream.Text(stream.Whole(block["text"]))
	} else if text, ok := reasoningIn(block); ok {
		stream.Reasoning(text)
	} else {
		stream.EndPassage()
	}
}
