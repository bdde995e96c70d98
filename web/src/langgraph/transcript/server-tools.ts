// Tools that the model's provider runs: searches, code, MCP servers.
import type { ServerToolPart } from "./entry.ts";
import { type Fields, fieldsOf, firstText, isFields, listOf, parsedOrText } from "./fields.ts";

/** A call, its result, or both. A result with the id of an earlier call completes that call's part. */
export interface ServerTool {
  id: string | undefined;
  part: ServerToolPart;
}

const CALLS = new Set(["server_tool_use", "mcp_tool_use", "server_tool_call", "server_tool_call_chunk"]);
const RESULTS = new Set([
  "server_tool_call_result",
  "code_execution_result",
  "codeExecutionResult",
  "tool_search_output",
]);
/** The fields in which results keep their words. */
const WORDS = [
  "title",
  "filename",
  "url",
  "urls",
  "text",
  "logs",
  "stdout",
  "stderr",
  "error_code",
  "error",
  "content",
  "output",
  "outputs",
  "results",
];
const MAX_DEPTH = 8;

export function serverToolIn(block: Fields): ServerTool | undefined {
  const type = String(block.type);
  if (CALLS.has(type)) {
    const args = block.partial_json ?? block.input ?? block.args;
    return { id: firstText(block.id), part: callPart(firstText(block.name) ?? "tool", args) };
  }
  if (type === "executableCode" || type === "executable_code") {
    return {
      id: "code",
      part: callPart("code_execution", { code: firstText(fieldsOf(block[type]).code, block[type]) }),
    };
  }
  if (RESULTS.has(type) || type.endsWith("_tool_result")) return resultIn(block, type);
  if (type.endsWith("_call") || type.startsWith("mcp_")) return openAiItem(block, type);
  return undefined;
}

function callPart(name: string, args: unknown): ServerToolPart {
  return { type: "server_tool", name, args: typeof args === "string" ? parsedOrText(args || "{}") : args };
}

function resultIn(block: Fields, type: string): ServerTool {
  const output = block.content ?? block.output ?? block.tools ?? block[type];
  const isGemini = Object.hasOwn(block, type);
  const { type: outputType, return_code: exitCode } = fieldsOf(output);
  const failed =
    block.is_error === true ||
    block.status === "error" ||
    String(outputType).endsWith("_error") ||
    Boolean(exitCode);
  return {
    id: isGemini ? "code" : firstText(block.tool_use_id, block.toolCallId, block.tool_call_id),
    part: {
      type: "server_tool",
      name: firstText(block.name) ?? type.replace(/_tool_result$/, ""),
      result: wordsIn(output) || undefined,
      status: failed ? "failure" : "success",
    },
  };
}

/** An item of OpenAI's Responses API holds both a call and its result. */
function openAiItem(item: Fields, type: string): ServerTool {
  const { code, queries, revised_prompt: prompt } = item;
  const args =
    item.arguments ?? item.action ?? (code || queries || prompt ? { code, queries, prompt } : undefined);
  const part = callPart(firstText(item.name) ?? type.replace(/_call$/, ""), args);
  const result = wordsIn(item.error ?? item.output ?? item.outputs ?? item.results) || undefined;
  const failed = item.status === "failed" || item.status === "incomplete" || Boolean(item.error);
  const succeeded = item.status === "completed" || result !== undefined;
  return {
    id: firstText(item.id),
    part: { ...part, result, status: failed ? "failure" : succeeded ? "success" : undefined },
  };
}

/** A result as text, without the encrypted copies and encoded files that providers put beside it. */
function wordsIn(value: unknown, depth = 0): string {
  if (value == null || depth > MAX_DEPTH) return "";
  if (typeof value !== "object") return String(value);
  let items = listOf(value);
  if (isFields(value)) {
    items = WORDS.filter((key) => Object.hasOwn(value, key)).map((key) => value[key]);
    const isOfUnknownShape = items.length === 0 && depth === 0 && Object.keys(value).length > 0;
    if (isOfUnknownShape) return JSON.stringify(value);
  }
  return items
    .map((item) => wordsIn(item, depth + 1).trimEnd())
    .filter(Boolean)
    .join("\n");
}
