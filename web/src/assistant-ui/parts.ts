// Turns a chat's entries and drafts into the parts of one assistant-ui message.
import type { ThreadMessageLike } from "@assistant-ui/react";
import type { Draft, Message } from "../client/index.ts";
import { outcomeOf, type Part, partsOf } from "../panel/entry.ts";
import { fieldsOf, isFields, isSafeLink, stringOf, textOf } from "../panel/values.ts";

type Content = Exclude<ThreadMessageLike["content"], string>[number];
type ToolCallPart = Extract<Content, { toolName: string }>;

const TRUNCATED: Content = { type: "text", text: "[Cut off at the length limit]" };
const UNKNOWN = "Outcome unknown";

function toolCall(toolCallId: string, name: unknown, args: unknown): ToolCallPart {
  const call = { type: "tool-call", toolCallId, toolName: stringOf(name) } as const;
  // assistant-ui parses text that is not yet whole JSON.
  return isFields(args)
    ? { ...call, args: args as ToolCallPart["args"] }
    : { ...call, argsText: textOf(args) };
}

function sourcesOf(citations: unknown, id: string): Content[] {
  return (Array.isArray(citations) ? citations : []).map(fieldsOf).flatMap(({ url, title }, number) => {
    const source = {
      type: "source",
      sourceType: "url",
      id: `${id} ${number}`,
      url: stringOf(url),
      title: stringOf(title),
    } as const;
    return isSafeLink(source.url) ? source : [];
  });
}

/** assistant-ui would fetch an image's URL, so an attachment is only named. */
function contentOfPart(part: Part, id: string): Content[] {
  const text = textOf(part.text);
  switch (part.type) {
    case "text":
      return [{ type: "text", text }, ...sourcesOf(part.citations, id)];
    case "json":
    case "refusal":
      return [{ type: "text", text }];
    case "reasoning":
      return [{ type: "reasoning", text }];
    case "server_tool":
      return [
        {
          ...toolCall(id, part.name, part.args),
          result: part.result ?? "",
          isError: part.status === "failure",
        },
      ];
    default:
      return [{ type: "text", text: `[${stringOf(part.name) || part.type}]` }];
  }
}

/** Without the attachments, whose names would become part of the text that the user edits. */
export function userContent(message: Message): Content[] {
  return partsOf(message)
    .filter(({ type }) => type !== "attachment")
    .flatMap((part) => contentOfPart(part, ""))
    .filter(({ type }) => type === "text");
}

/** A call and its result are one part, which stands where the call was made. */
export function assistantContent(entries: readonly Message[], drafts: readonly Draft[]): Content[] {
  const content: Content[] = [];
  const callsAt = new Map<string, number>();
  function addCall(call: ToolCallPart & { toolCallId?: string }): void {
    const id = call.toolCallId ?? "";
    // Some providers number each reply's calls from 0, and assistant-ui needs ids that differ.
    const toolCallId = id && !callsAt.has(id) ? id : `${id} ${content.length}`;
    callsAt.set(id, content.push({ ...call, toolCallId }) - 1);
  }
  function addResult(call: ToolCallPart, result: unknown, { isError }: { isError: boolean }): void {
    const id = call.toolCallId ?? "";
    if (!id || !callsAt.has(id)) addCall(call);
    const at = callsAt.get(id) as number;
    content[at] = { ...(content[at] as ToolCallPart), result, isError };
  }

  for (const entry of entries) {
    const { name, args, tool_response, tool_calls } = fieldsOf(entry.tool_info);
    if (entry.message_type === "tool") {
      const result = tool_response ?? entry.content ?? "";
      const isError = !["completed", "pending"].includes(outcomeOf(entry.status));
      const call = toolCall(stringOf(entry.correlation_id), name, args);
      addResult(call, entry.status === "unknown" ? result || UNKNOWN : result, { isError });
      continue;
    }
    for (const part of partsOf(entry)) content.push(...contentOfPart(part, `part ${content.length}`));
    // assistant-ui draws nothing for the message's status.
    if (entry.status === "truncated") content.push(TRUNCATED);
    for (const call of (Array.isArray(tool_calls) ? tool_calls : []).map(fieldsOf)) {
      addCall(toolCall(stringOf(call.id), call.name, call.args));
    }
  }
  for (const { parts, running, unknown } of drafts) {
    if (unknown)
      addResult(toolCall(unknown.id ?? "", unknown.name, unknown.args ?? {}), UNKNOWN, { isError: true });
    if (running && !callsAt.has(running.id ?? "")) addCall(toolCall(running.id ?? "", running.name, {}));
    for (const { type, text, name, id = "" } of parts) {
      if (type === "tool_call") addCall(toolCall(id, name, text));
      else content.push({ type, text });
    }
  }
  return content;
}
