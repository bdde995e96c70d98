package langchain

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// serverToolIn reads the call or the result of a tool that the model's provider runs: a search, code, an MCP server.
// A result's part has no arguments, and the id of its call.
func serverToolIn(block fields) (id string, part format.Part, ok bool) {
	switch kind := block.kind(); kind {
	case "server_tool_use", "mcp_tool_use", "server_tool_call", "server_tool_call_chunk":
		return block.text("id"), callPart(cmp.Or(block.text("name"), "tool"), block.first("partial_json", "input", "args")), true
	case "executableCode", "executable_code":
		code := object{"code": cmp.Or(block.object(kind).text("code"), block.text(kind))}
		return geminiCall, callPart("code_execution", gjson.Parse(format.Encode(code))), true
	case "server_tool_call_result", "code_execution_result", "codeExecutionResult", "tool_search_output":
		id, part = resultIn(block)
	default:
		if strings.HasSuffix(kind, "_tool_result") {
			id, part = resultIn(block)
		} else if strings.HasSuffix(kind, "_call") || strings.HasPrefix(kind, "mcp_") {
			id, part = block.text("id"), openAIItem(block)
		}
	}
	return id, part, part.Type != ""
}

// geminiCall stands for the id that Gemini's calls lack.
const geminiCall = "code"

func callPart(name string, args gjson.Result) format.Part {
	return format.Part{Type: format.ServerToolPart, Name: name, Args: argumentsOf(args)}
}

func resultIn(block fields) (id string, part format.Part) {
	output := block.first("content", "output", "tools", block.kind())
	part = format.Part{
		Type: format.ServerToolPart, Name: cmp.Or(block.text("name"), strings.TrimSuffix(block.kind(), "_tool_result")),
		Result: wordsIn(output, 0), Status: format.Success,
	}
	inner := fieldsOf(output)
	if block["is_error"].Bool() || block.text("status") == "error" || strings.HasSuffix(inner.kind(), "_error") || isSet(inner["return_code"]) {
		part.Status = format.Failure
	}
	if block[block.kind()].Exists() {
		return geminiCall, part
	}
	return block.text("tool_use_id", "toolCallId", "tool_call_id"), part
}

// openAIItem reads an item of the Responses API, which holds both a call and its result.
func openAIItem(item fields) format.Part {
	args, given := item.first("arguments", "action"), object{}
	for from, to := range map[string]string{"code": "code", "queries": "queries", "revised_prompt": "prompt"} {
		if isSet(item[from]) {
			given[to] = format.JSON(item[from].Raw)
		}
	}
	if !args.Exists() && len(given) > 0 {
		args = gjson.Parse(format.Encode(given))
	}
	part := callPart(cmp.Or(item.text("name"), strings.TrimSuffix(item.kind(), "_call")), args)
	part.Result = wordsIn(item.first("error", "output", "outputs", "results"), 0)
	if status := item.text("status"); status == "failed" || status == "incomplete" || isSet(item["error"]) {
		part.Status = format.Failure
	} else if status == "completed" || part.Result != "" {
		part.Status = format.Success
	}
	return part
}

// wordFields are those in which results keep their words.
var wordFields = strings.Fields("title filename url urls text logs stdout stderr error_code error content output outputs results")

// wordsIn is a result as text, without the encrypted copies and encoded files that providers put beside it.
func wordsIn(value gjson.Result, depth int) string {
	const deepest = 8
	if depth > deepest {
		return ""
	} else if value.Type != gjson.JSON {
		return value.String()
	}
	items, members := listOf(value), fieldsOf(value)
	for _, name := range wordFields {
		if members[name].Exists() {
			items = append(items, members[name])
		}
	}
	if depth == 0 && len(items) == 0 && len(members) > 0 {
		return compact(value)
	}
	var lines []string
	for _, item := range items {
		if line := strings.TrimRightFunc(wordsIn(item, depth+1), unicode.IsSpace); line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}
