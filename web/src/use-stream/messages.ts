// A chat's entries as LangChain's messages.
import {
  AIMessage,
  type BaseMessage,
  type ContentBlock,
  HumanMessage,
  ToolMessage,
} from "@langchain/core/messages";
import type { Message } from "../client/index.ts";
import { outcomeOf, type Part, partsOf } from "../panel/entry.ts";
import { fieldsOf, stringOf, textOf } from "../panel/values.ts";
import type { Answers } from "../react/ratings.ts";

function blocksOf({ type, key, ...part }: Part): ContentBlock[] {
  const text = textOf(part.text);
  switch (type) {
    case "reasoning":
      return [{ type, reasoning: text }];
    case "attachment": {
      const { mime_type: mimeType, name, url, attachment } = part;
      const kind = stringOf(mimeType).startsWith("image/") ? "image" : "file";
      return [
        { type: kind, mimeType, ...(url ? { url } : { fileId: attachment }), metadata: { filename: name } },
      ];
    }
    case "server_tool": {
      const status = outcomeOf(part.status) === "completed" ? "success" : "error";
      const result = { type: "server_tool_call_result", toolCallId: key, status, output: part.result };
      const call = { type: "server_tool_call", id: key, name: part.name, args: part.args };
      return part.status === "pending" ? [call] : [call, result];
    }
    case "unknown":
      return [{ type: "non_standard", value: { type, ...part } }];
    default: {
      const citations = Array.isArray(part.citations) ? part.citations.map(fieldsOf) : [];
      const annotations = citations.map(({ url, title }) => ({ type: "citation", url, title }));
      return [{ type: "text", text, ...(annotations.length > 0 && { annotations }) }];
    }
  }
}

function contentOf(entry: Message): string | ContentBlock[] {
  const blocks = partsOf(entry).flatMap(blocksOf);
  const isPlain = blocks.every((block) => block.type === "text" && !block.annotations);
  return isPlain ? blocks.map(({ text }) => text).join("\n\n") : blocks;
}

function messageOf(entry: Message, id: string): BaseMessage {
  const { name, tool_response, tool_calls } = fieldsOf(entry.tool_info);
  const isUsual = outcomeOf(entry.status) === "completed";
  const common = { id, response_metadata: isUsual ? {} : { chatfold_status: entry.status } };
  if (entry.message_type === "user") return new HumanMessage({ ...common, content: contentOf(entry) });
  if (entry.message_type === "tool") {
    return new ToolMessage({
      ...common,
      name: stringOf(name),
      content: textOf(tool_response ?? entry.content),
      tool_call_id: stringOf(entry.correlation_id) || id,
      status: isUsual ? "success" : "error",
    });
  }
  const calls = (Array.isArray(tool_calls) ? tool_calls : []).map(fieldsOf);
  return new AIMessage({
    ...common,
    name: stringOf(entry.role) || undefined,
    content: contentOf(entry),
    tool_calls: calls.map((call, index) => ({
      type: "tool_call",
      id: stringOf(call.id) || `${id}-${index}`,
      name: stringOf(call.name),
      args: fieldsOf(call.args),
    })),
  });
}

/** Each message's id, with its entry if that is the agent's. */
export function answersIn(entries: readonly Message[]): Answers {
  return messagesOf(entries).map(({ id = "" }, at) => [
    id,
    entries[at]?.message_type === "agent" ? entries[at] : undefined,
  ]);
}

const made = new WeakMap<Message, BaseMessage>();

/** An unchanged entry gives the same object. No two have one id, as `useStream` would take them for one message. */
export function messagesOf(entries: readonly Message[]): BaseMessage[] {
  const ids = new Set<string>();
  return entries.map((entry, position) => {
    const own = stringOf(entry.message_id);
    const id = own && !ids.has(own) ? own : `${own}-${position}`;
    ids.add(id);
    const known = made.get(entry);
    const message = known?.id === id ? known : messageOf(entry, id);
    made.set(entry, message);
    return message;
  });
}
