package langchain

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// resultBlocks is a tool's content. LangChain takes any list of objects with a type for blocks, so a list of records
// gets here as one. Those are shown as their JSON, since a mark in their place would hide data.
func resultBlocks(content gjson.Result) (blocks []fields) {
	items, records := content.Array(), 0
	for _, item := range items {
		if item.Type == gjson.String || isBlock(fieldsOf(item)) {
			blocks = append(blocks, contentBlocks(item)...)
		} else {
			blocks, records = append(blocks, words(compact(item))), records+1
		}
	}
	if records > 0 && records == len(items) {
		return []fields{words(compact(content))}
	}
	return blocks
}

// What a block of any type may have beside its own fields.
var commonFields = strings.Fields("type id index extras metadata _meta annotations citations cache_control")

var linkFields = strings.Fields(`url uri image_url file_url fileUri file_uri fileData file_id fileId file source source_type detail
	mimeType mime_type media_type name title filename`)

func isBlock(block fields) bool {
	hasOnly := func(own ...string) bool {
		for name := range block {
			if !slices.Contains(commonFields, name) && !slices.Contains(own, name) {
				return false
			}
		}
		return true
	}
	if _, isText := textIn(block); isText {
		return block["text"].Type == gjson.String && hasOnly("text")
	}
	if file, ok := attachedIn(block); ok {
		flat := flatten(block)
		isLink := flat.text(addressFields...) != "" || flat.text("file_id", "fileId") != ""
		return file.data != nil && (flat.text("text") == "" || block.kind() != "file") ||
			isLink && (hasOnly(linkFields...) || block.kind() == "resource_link")
	}
	switch block.kind() {
	case "json":
		return block.has("json") && hasOnly("json")
	case "search_result":
		return block["content"].IsArray() && hasOnly("content", "source", "title")
	case "tool_result":
		return block.has("content") && hasOnly("content", "tool_use_id", "is_error")
	case "non_standard":
		return isBlock(block.object("value"))
	}
	return false
}
