package langchain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// blocksOf is a message's content as one list, with what providers keep beside the content put in its place.
// LangChain's own list of blocks will not do: it drops those that it does not know, and differs by language.
func blocksOf(m fields, speaker format.Speaker) []fields {
	if speaker == format.Tool {
		return resultBlocks(m["content"])
	}
	content := contentBlocks(m["content"])
	if speaker == format.User {
		for i, block := range content {
			if file := attachedText(block, m); file != nil {
				content[i] = file
			}
		}
		return content
	}
	extra, metadata := m.object("additional_kwargs"), m.object("response_metadata")
	blocks := openAIOutput(metadata, content)
	if blocks == nil {
		blocks = append(unlisted(extra["tool_outputs"], content), content...)
	}
	has := func(kinds ...string) bool {
		return slices.ContainsFunc(blocks, func(block fields) bool { return slices.Contains(kinds, block.kind()) })
	}
	if reasoning := reasoningBeside(extra, metadata); reasoning != nil && !has("reasoning", "thinking") {
		blocks = slices.Insert(blocks, 0, reasoning)
	}
	audio := extra.object("audio")
	if transcript := audio.text("transcript"); transcript != "" {
		blocks = append(blocks, words(transcript))
	}
	if isSet(audio["data"]) {
		blocks = append(blocks, fields{"type": str("audio"), "data": audio["data"], "mime_type": str("audio/wav")})
	}
	blocks = append(blocks, objectsIn(extra["images"])...)
	if refusal := refusalBeside(extra, metadata); refusal != nil && !has("refusal") {
		blocks = append(blocks, refusal)
	}
	return blocks
}

func words(text string) fields { return fields{"type": str("text"), "text": str(text)} }

func objectsIn(list gjson.Result) (objects []fields) {
	for _, item := range listOf(list) {
		if item.IsObject() {
			objects = append(objects, fieldsOf(item))
		}
	}
	return objects
}

func contentBlocks(content gjson.Result) (blocks []fields) {
	for _, item := range content.Array() { // of anything but a list, that value alone
		switch block := fieldsOf(item); {
		case item.Type == gjson.Null:
		case item.Type == gjson.String:
			blocks = append(blocks, words(item.Str))
		case block.kind() == "non_standard":
			blocks = append(blocks, contentBlocks(block["value"])...)
		case block.kind() != "":
			blocks = append(blocks, block)
		default:
			blocks = append(blocks, words(cmp.Or(block.text("text"), compact(item))))
		}
	}
	return blocks
}

func reasoningBeside(extra, metadata fields) fields {
	reasoning := extra.first("reasoning_content", "reasoning")
	if !reasoning.Exists() {
		reasoning = metadata[reasoningField]
	}
	if !isSet(reasoning) {
		return nil
	}
	block := fields{"reasoning": reasoning}
	if reasoning.IsObject() {
		block = fieldsOf(reasoning)
	}
	block["type"] = str("reasoning")
	return block
}

func refusalBeside(extra, metadata fields) fields {
	all := fields{}
	maps.Copy(all, extra)
	maps.Copy(all, metadata)
	text := all.text("refusal")
	if text == "" && all.text("stop_reason") != "refusal" && all.text("finish_reason") != "content_filter" {
		return nil
	}
	return fields{"type": str("refusal"), "refusal": str(cmp.Or(text, all.object("stop_details").text("explanation")))}
}

// openAIOutput is OpenAI's own list of items, which alone has tools and passages in their order. It is not used if
// the content says something else, as it does once a guardrail has rewritten it.
func openAIOutput(metadata fields, content []fields) (output []fields) {
	for _, item := range objectsIn(metadata["output"]) {
		if item.kind() == "message" {
			output = append(output, contentBlocks(item["content"])...)
		} else {
			output = append(output, item)
		}
	}
	if output == nil || joinedText(output) != joinedText(content) {
		return nil
	}
	return output
}

func joinedText(blocks []fields) string {
	var all strings.Builder
	for _, block := range blocks {
		text, _ := textIn(block)
		all.WriteString(text)
	}
	return all.String()
}

func unlisted(items gjson.Result, content []fields) []fields {
	listed := map[string]bool{}
	for _, block := range content {
		listed[block.text("id")] = block.has("id")
	}
	return slices.DeleteFunc(objectsIn(items), func(item fields) bool { return listed[item.text("id")] })
}

// textIn returns a block's words, if it is text.
func textIn(block fields) (text string, ok bool) {
	switch block.kind() {
	case "text", "output_text", "input_text", "text_delta":
		if !block["thought"].Bool() {
			return block.text("text"), true
		}
	}
	return "", false
}

// reasoningIn returns a block's words, if it is reasoning. They are empty where the provider keeps them to itself.
func reasoningIn(block fields) (text string, ok bool) {
	if !slices.Contains([]string{"reasoning", "thinking", "reasoning_content", "redacted_thinking"}, block.kind()) && !block["thought"].Bool() {
		return "", false
	}
	nested := fieldsOf(block.first("reasoningText", "reasoning_content"))
	if text := cmp.Or(block.text("reasoning", "thinking", "text", "reasoningText"), nested.text("text")); text != "" {
		return text, true
	}
	var paragraphs []string
	for _, paragraph := range slices.Concat(objectsIn(block["summary"]), objectsIn(block["content"]), objectsIn(block["thinking"])) {
		if text := paragraph.text("text"); text != "" {
			paragraphs = append(paragraphs, text)
		}
	}
	return strings.Join(paragraphs, "\n\n"), true
}
