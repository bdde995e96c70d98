package langchain

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// silentBlocks are calls that the message also lists in tool_calls, and blocks that are meant for the provider alone.
var silentBlocks = strings.Fields(`tool_use tool_call tool_call_chunk invalid_tool_call function_call functionCall custom_tool_call
	computer_call input_json_delta cache_point compaction mcp_list_tools`)

// body turns a message's blocks into the parts that the panel draws.
type body struct {
	parts []format.Part
	files map[string]format.File
	// serverTools are positions in parts, by the id of the call.
	serverTools map[string]int
	// isStreamed says that blocks without an index are single tokens.
	isStreamed bool
	// passage is the last part's text, while that is being joined.
	passage    *strings.Builder
	length     int // of passage, in code points
	isFragment bool
}

func readBody(m fields, speaker format.Speaker, showsReasoning bool) *body {
	b := &body{files: map[string]format.File{}, serverTools: map[string]int{}, isStreamed: m["chunk"].Bool()}
	b.readAll(blocksOf(m, speaker), 0)
	var shown []format.Part
	for _, part := range b.parts {
		pieces := []format.Part{part}
		if speaker == format.Agent && part.Type == format.TextPart {
			pieces = withoutThinkTags(part)
		}
		for _, piece := range pieces {
			hasWords := piece.Type == format.TextPart || piece.Type == format.ReasoningPart
			isBlank := hasWords && strings.TrimSpace(piece.Text) == "" && piece.Citations == nil
			if !isBlank && (showsReasoning || piece.Type != format.ReasoningPart) {
				shown = append(shown, piece)
			}
		}
	}
	b.parts = shown
	return b
}

func (b *body) readAll(blocks []fields, depth int) {
	const deepest = 8
	for _, block := range blocks {
		text, isText := textIn(block)
		if resource := block.object("resource").text("text"); !isText && resource != "" {
			text, isText = resource, true
		}
		if isText {
			b.addText(block, text)
		} else if wrapped, ok := wrappedBlocks(block); ok && depth < deepest {
			b.readAll(wrapped, depth+1)
		} else {
			b.passage = nil
			b.addOther(block)
		}
	}
}

func (b *body) addText(block fields, text string) {
	length := utf8.RuneCountInString(text)
	citations, isFragment := citationsIn(block, length)
	isFragment = isFragment || b.isStreamed && block.kind() == "text" && !block.has("index")
	if b.passage == nil || !b.isFragment && !isFragment {
		b.parts, b.passage, b.length = append(b.parts, format.Part{Type: format.TextPart}), new(strings.Builder), 0
	}
	part := &b.parts[len(b.parts)-1]
	b.passage.WriteString(text)
	part.Text = b.passage.String()
	for _, citation := range citations {
		*citation.Start += b.length
		*citation.End += b.length
		part.Citations = append(part.Citations, citation)
	}
	b.length, b.isFragment = b.length+length, isFragment
}

func (b *body) addOther(block fields) {
	if slices.Contains(silentBlocks, block.kind()) {
		return
	}
	if text, ok := reasoningIn(block); ok {
		b.parts = append(b.parts, format.Part{Type: format.ReasoningPart, Text: text})
	} else if block.kind() == "refusal" {
		b.parts = append(b.parts, format.Part{Type: format.RefusalPart, Text: cmp.Or(block.text("refusal", "text"), "The model declined to answer.")})
	} else if file, ok := attachedIn(block); ok {
		b.addFile(file)
	} else if id, part, ok := serverToolIn(block); ok {
		b.addServerTool(id, part)
		if block.kind() == "image_generation_call" && isSet(block["result"]) {
			b.addOther(fields{"type": str("image"), "data": block["result"], "format": str(cmp.Or(block.text("output_format"), "png"))})
		}
	} else {
		b.parts = append(b.parts, format.Part{Type: format.UnknownPart, Name: block.kind()})
	}
}

func (b *body) addFile(file attached) {
	file.part.Hold(file.data, b.files)
	b.parts = append(b.parts, file.part)
}

// addServerTool completes an earlier call's part with its result.
func (b *body) addServerTool(id string, part format.Part) {
	if at, called := b.serverTools[id]; called && id != "" && part.Args == "" {
		call := &b.parts[at]
		call.Result, call.Status = strings.Trim(call.Result+"\n"+part.Result, "\n"), part.Status
		return
	}
	b.serverTools[id] = len(b.parts)
	b.parts = append(b.parts, part)
}

// wrappedBlocks returns the content of a block that only wraps text or other blocks.
func wrappedBlocks(block fields) ([]fields, bool) {
	switch block.kind() {
	case "tool_result":
		return contentBlocks(block["content"]), true
	case "json":
		return []fields{words(compact(block["json"]))}, true
	case "guard_content":
		return append(contentBlocks(block["text"]), contentBlocks(block.object("guardContent")["text"])...), true
	case "search_result":
		source := gjson.Parse(format.Encode([]object{{"url": block.text("source"), "title": block.text("title")}}))
		inner := contentBlocks(block["content"])
		for _, one := range inner {
			one["annotations"] = source
		}
		return inner, true
	case "citations_content":
		inner := block.object("citationsContent")
		cited := words(joinedText(contentBlocks(inner["content"])))
		cited["citations"], cited[quotedField] = inner["citations"], cited["text"]
		return []fields{cited}, true
	}
	return nil, false
}

func withoutThinkTags(part format.Part) []format.Part {
	pieces := format.SplitThinking(part.Text)
	if pieces == nil {
		return []format.Part{part}
	}
	for i, piece := range slices.Backward(pieces) {
		if piece.Type == format.TextPart {
			// The offsets counted the tags too, so the sources now stand for the whole answer.
			for _, citation := range part.Citations {
				pieces[i].Citations = append(pieces[i].Citations, format.Citation{URL: citation.URL, Title: citation.Title})
			}
			break
		}
	}
	return pieces
}
