// Turns LangChain messages into the entries of `ui_chat_log`.
import { createHash } from "node:crypto";
import {
  AIMessage,
  type BaseMessage,
  type BaseMessageLike,
  ChatMessage,
  coerceMessageLikeToMessage,
  ToolMessage,
} from "@langchain/core/messages";

interface ToolCall {
  id?: string;
  name: string;
  args: unknown;
}

export interface Entry {
  message_id: string;
  message_type: "user" | "agent" | "tool";
  content: string;
  timestamp: string;
  status: "success" | "failure";
  /** The id of the call that a tool entry answers. */
  correlation_id?: string;
  /** An agent entry has `tool_calls`, and a tool entry the rest. */
  tool_info?: Partial<ToolCall> & { tool_response?: string; tool_calls?: ToolCall[] };
}

/** What must be known of a chat to continue it. */
export interface Shown {
  ids: ReadonlySet<string>;
  /** Tool calls without a result so far, by id. */
  openCalls: ReadonlyMap<string, ToolCall>;
}

export const NOTHING_SHOWN: Shown = { ids: new Set(), openCalls: new Map() };

export interface Continuation {
  entries: Entry[];
  shown: Shown;
}

const ENTRY_TYPES = new Map<string, Entry["message_type"]>([
  ["human", "user"],
  ["user", "user"],
  ["ai", "agent"],
  ["assistant", "agent"],
  ["tool", "tool"],
  ["function", "tool"],
]);

/** A tool entry's content is the line that it folds to; its whole result is in `tool_response`. */
const SUMMARY_LENGTH = 40;

const ATTACHMENT_TYPES = new Set(["image", "audio", "video", "file", "text-plain"]);

/** Reads a channel's value or a write as LangGraph's reducer does. `unreadable` counts what is no message. */
export function messagesIn(value: unknown): { messages: BaseMessage[]; unreadable: number } {
  const items = Array.isArray(value) ? value : value == null ? [] : [value];
  const messages = items.flatMap((item) => {
    try {
      const like = item.content_blocks ? { ...item, contentBlocks: item.content_blocks } : item;
      return [coerceMessageLikeToMessage(like as BaseMessageLike)];
    } catch {
      return [];
    }
  });
  return { messages, unreadable: items.length - messages.length };
}

/** The entries for those of `messages` that are new. The result's `shown` covers `messages` alone. */
export function continueWith(before: Shown, messages: BaseMessage[], timestamp: string): Continuation {
  const entries: Entry[] = [];
  const { ids, openCalls } = walk(before, messages, (message, id, call) => {
    if (!before.ids.has(id)) entries.push(entryOf(message, id, timestamp, call));
  });
  return { entries, shown: { ids, openCalls } };
}

export function shownIn(messages: BaseMessage[]): Shown {
  return walk(NOTHING_SHOWN, messages, () => {});
}

/** What a chat read back from the server shows. */
export function shownBy(entries: Entry[]): Shown {
  const openCalls = new Map<string, ToolCall>();
  for (const { correlation_id, tool_info } of entries) {
    for (const call of tool_info?.tool_calls ?? []) if (call.id) openCalls.set(call.id, call);
    if (correlation_id) openCalls.delete(correlation_id);
  }
  return { ids: new Set(entries.map((entry) => entry.message_id)), openCalls };
}

/** Visits each message once, with its id and, for a tool's result, the call that it answers. */
function walk(
  before: Shown,
  messages: BaseMessage[],
  visit: (message: BaseMessage, id: string, call?: ToolCall) => void,
): Shown {
  const ids = new Set<string>();
  const openCalls = new Map(before.openCalls);
  for (const message of messages) {
    if (!entryTypeOf(message)) continue;
    for (const call of toolCallsOf(message)) if (call.id) openCalls.set(call.id, call);
    const answered = ToolMessage.isInstance(message) ? message.tool_call_id : "";
    const id = message.id || derivedId(message, ids);
    if (!ids.has(id)) visit(message, id, openCalls.get(answered));
    ids.add(id);
    openCalls.delete(answered);
  }
  return { ids, openCalls };
}

/** A custom reducer may assign no ids. Such a message is known by what it says and how often that was said. */
function derivedId(message: BaseMessage, taken: ReadonlySet<string>): string {
  const calls = ToolMessage.isInstance(message) ? message.tool_call_id : toolCallsOf(message);
  const said = JSON.stringify([message.type, textOf(message), calls]);
  const digest = createHash("sha256").update(said).digest("hex").slice(0, 16);
  let occurrence = 1;
  while (taken.has(`${digest}-${occurrence}`)) occurrence++;
  return `${digest}-${occurrence}`;
}

function entryTypeOf(message: BaseMessage): Entry["message_type"] | undefined {
  // LangChain's summarization middleware writes its summary as a human message.
  if (message.additional_kwargs?.lc_source === "summarization") return undefined;
  return ENTRY_TYPES.get(ChatMessage.isInstance(message) ? message.role : message.type);
}

function toolCallsOf(message: BaseMessage): ToolCall[] {
  const calls = AIMessage.isInstance(message) ? message.tool_calls : undefined;
  return calls?.map(({ id, name, args }) => ({ id, name, args })) ?? [];
}

/** Text blocks, and a mark for each attachment. Reasoning and a provider's own blocks stay out. */
function textOf(message: BaseMessage): string {
  if (typeof message.content === "string") return message.content;
  if (!Array.isArray(message.content)) return JSON.stringify(message.content) ?? "";
  return message.contentBlocks
    .map((block) => {
      if (block?.type === "text") return block.text ?? "";
      return ATTACHMENT_TYPES.has(block?.type) ? `\n[${block.type}]\n` : "";
    })
    .join("")
    .trim();
}

function summaryOf(text: string): string {
  if (text.length <= SUMMARY_LENGTH) return text;
  return `${text.slice(0, SUMMARY_LENGTH - 1).replace(/\p{Surrogate}$/u, "")}…`;
}

function entryOf(message: BaseMessage, id: string, timestamp: string, answered?: ToolCall): Entry {
  const type = entryTypeOf(message) as Entry["message_type"];
  const text = textOf(message);
  const entry: Entry = { message_id: id, message_type: type, content: text, timestamp, status: "success" };
  if (type === "tool") {
    const result = ToolMessage.isInstance(message) ? message : undefined;
    return {
      ...entry,
      content: summaryOf(text),
      status: result?.status === "error" ? "failure" : "success",
      correlation_id: result?.tool_call_id,
      tool_info: { name: message.name ?? answered?.name, args: answered?.args, tool_response: text },
    };
  }
  const calls = toolCallsOf(message);
  if (calls.length === 0) return entry;
  // Models often call tools without a word, which would leave a blank in the chat while the tools run.
  const content = text || `Calling ${calls.map(({ name }) => `\`${name}\``).join(", ")}`;
  return { ...entry, content, tool_info: { tool_calls: calls } };
}
