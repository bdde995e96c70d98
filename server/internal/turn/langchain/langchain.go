// Package langchain is the format of LangChain's messages and LangGraph's graphs. It only computes.
package langchain

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// Format is LangChain in one language. The two read the same messages, and differ in how they spell new ones.
type Format struct {
	// ownField is where this language's saver keeps its part of a header.
	ownField string
	isPython bool
}

// The two languages.
var (
	JavaScript format.Format = Format{ownField: "chatfold"}
	Python     format.Format = Format{ownField: "chatfold_py", isPython: true}
)

// State implements format.Format.
func (f Format) State(header string) (state format.State, ok bool) {
	own := fieldsOf(gjson.Parse(header)).object(f.ownField)
	state.ReaderChannels = format.JSON(own["reader_channels"].Raw)
	for channel := range own.object("inline") {
		state.HasNextStep = state.HasNextStep || strings.HasPrefix(channel, "branch:to:")
	}
	return state, own != nil
}

// UserMessage implements format.Format. Files go into LangChain's standard blocks, which each provider's client
// translates.
func (f Format) UserMessage(id, text string, files []format.Upload) string {
	if len(files) == 0 {
		return format.Encode(object{"type": "human", "id": id, "content": text})
	}
	var blocks, listed []object
	if strings.TrimSpace(text) != "" {
		blocks = append(blocks, textBlock(text))
	}
	for _, file := range files {
		heading := "File " + rawjson.Quote(file.Name) + ":\n"
		listed = append(listed, object{"name": file.Name, "mime_type": file.MIMEType, "heading": heading})
		blocks = append(blocks, f.fileBlock(file, heading))
	}
	metadata := object{filesField: listed}
	if !f.isPython {
		metadata["output_version"] = "v1"
	}
	return format.Encode(object{"type": "human", "id": id, "content": blocks, "response_metadata": metadata})
}

func textBlock(text string) object { return object{"type": "text", "text": text} }

func (f Format) fileBlock(file format.Upload, heading string) object {
	if file.IsText {
		return textBlock(heading + string(file.Data)) // providers differ on text files, and all read text
	}
	kind, name := "file", object{"filename": file.Name}
	if file.IsImage {
		kind = "image"
	}
	if f.isPython {
		return object{"type": kind, "mime_type": file.MIMEType, "base64": file.Data, "extras": name}
	}
	return object{"type": kind, "mimeType": file.MIMEType, "data": file.Data, "metadata": name}
}

// Resent implements format.Format.
func (Format) Resent(original, id string, text *string) string {
	m := fieldsOf(gjson.Parse(original))
	again := object{"type": "human", "id": id}
	for _, name := range []string{"content", "name", "additional_kwargs", "response_metadata"} {
		if m.has(name) {
			again[name] = format.JSON(m[name].Raw)
		}
	}
	if text == nil {
		return format.Encode(again)
	}
	blocks := []any{textBlock(*text)}
	for _, item := range listOf(m["content"]) {
		block := fieldsOf(item)
		if _, isText := textIn(block); block != nil && (!isText || attachedText(block, m) != nil) {
			blocks = append(blocks, format.JSON(item.Raw))
		}
	}
	again["content"] = *text
	if len(blocks) > 1 {
		again["content"] = blocks
	}
	return format.Encode(again)
}

// Result implements format.Format.
func (Format) Result(id string, call format.Call, status format.Status, text string) string {
	result := object{"type": "tool", "id": id, "tool_call_id": call.ID, "name": call.Name, "content": text, "status": "error"}
	if status == format.Success {
		result["status"] = "success"
	} else if status != format.Failure {
		result["response_metadata"] = object{statusField: status}
	}
	return format.Encode(result)
}

// Stopped implements format.Format.
func (Format) Stopped(draft format.Draft) string {
	metadata, calls := object{statusField: format.Stopped}, []object{}
	if draft.Reasoning != "" {
		metadata[reasoningField] = draft.Reasoning // in the content, providers would refuse it for want of its signature
	}
	for i, call := range draft.Calls {
		id := cmp.Or(call.ID, draft.Key+"-"+format.Encode(i))
		calls = append(calls, object{"type": "tool_call", "id": id, "name": call.Name, "args": call.Args})
	}
	return format.Encode(object{"type": "ai", "id": draft.Key, "content": draft.Text, "tool_calls": calls, "response_metadata": metadata})
}
