// Makes the AI SDK's parts of the entries and drafts of any other agent.
import type { Draft, Message } from "../client/index.ts";
import { outcomeOf, type Part, partsOf } from "../panel/entry.ts";
import { type Fields, fieldsOf, isSafeLink, stringOf, textOf } from "../panel/values.ts";
import type { Built, LateValues } from "./parts.ts";

const STEP = { type: "step-start" };
const UNKNOWN = "The call was cut off. It may or may not have taken effect.";

const objectsIn = (list: unknown) => (Array.isArray(list) ? list : []).map(fieldsOf);

function call({ parts }: Built, id: unknown, name: unknown, input: unknown): Fields {
  const toolCallId = stringOf(id) || `call-${parts.length}`;
  return { type: `tool-${stringOf(name)}`, toolCallId, state: "input-available", input };
}

function resultOf(status: unknown, output: unknown, id: unknown): Fields {
  switch (outcomeOf(status)) {
    case "completed":
      return { state: "output-available", output };
    case "pending":
    case "running":
      return {};
    case "rejected":
      return { state: "output-denied", approval: { id, approved: false, reason: textOf(output) } };
    default:
      return { state: "output-error", errorText: textOf(output) || UNKNOWN };
  }
}

function translate(part: Part, message: Built, late: LateValues): Fields[] {
  const [text, name] = [textOf(part.text), stringOf(part.name)];
  const done = message.role === "assistant" && { state: "done" };
  switch (part.type) {
    case "reasoning":
      return [{ type: "reasoning", text, ...done }];
    case "attachment": {
      const file = { type: "file", mediaType: stringOf(part.mime_type), ...(name && { filename: name }) };
      if (part.attachment) return [late.withBytes(file, stringOf(part.attachment))];
      return isSafeLink(stringOf(part.url)) ? [{ ...file, url: part.url }] : [];
    }
    case "server_tool": {
      if (part.activity) return [{ type: `data-${name}`, data: part.args }];
      const made = call(message, "", name, part.args);
      return [{ ...made, providerExecuted: true, ...resultOf(part.status, part.result, made.toolCallId) }];
    }
    case "unknown":
      return [{ type: "text", text: `[${name}]`, ...done }];
    default: {
      const sources = objectsIn(part.citations)
        .filter(({ url }) => isSafeLink(stringOf(url)))
        .map(({ url, title }) => ({ type: "source-url", sourceId: url, url, ...(title ? { title } : {}) }));
      return [...(text ? [{ type: "text", text, ...done }] : []), ...sources];
    }
  }
}

/** A call and its result are one part, which stands where the call was made. */
function addResult(message: Built, { id, name, args }: Fields, status: unknown, output: unknown): void {
  const { parts } = message;
  let at = parts.findLastIndex((part) =>
    id ? part.toolCallId === id : part.type === `tool-${name}` && part.state === "input-available",
  );
  if (at < 0) at = parts.push(call(message, id, name, args)) - 1;
  parts[at] = { ...parts[at], ...resultOf(status, output, parts[at]?.toolCallId) };
}

export function addEntries(message: Built, entries: readonly Message[], late: LateValues): void {
  const { parts } = message;
  for (const entry of entries) {
    const info = fieldsOf(entry.tool_info);
    if (entry.message_type === "tool") {
      addResult(
        message,
        { ...info, id: entry.correlation_id },
        entry.status,
        info.tool_response ?? entry.content,
      );
      continue;
    }
    if (message.role === "assistant") parts.push(STEP);
    for (const part of partsOf(entry)) parts.push(...translate(part, message, late));
    for (const { id, name, args } of objectsIn(info.tool_calls)) parts.push(call(message, id, name, args));
  }
}

export function addDrafts(message: Built, drafts: readonly Draft[], late: LateValues): void {
  const { parts } = message;
  for (const { key, parts: drafted, running, unknown } of drafts) {
    if (running?.steps || running?.progress !== undefined)
      parts.push({ type: "data-progress", id: running.id ?? key, data: running });
    if (unknown) addResult(message, { ...unknown }, "unknown", UNKNOWN);
    if (drafted.length > 0) parts.push(STEP);
    for (const { type, text, id, name } of drafted) {
      if (type !== "tool_call") {
        parts.push({ type, text, state: "streaming" });
        continue;
      }
      const made = call(message, id, name, undefined);
      parts.push({ ...made, state: "input-streaming", input: late.input(stringOf(made.toolCallId), text) });
    }
  }
}
