// Turns one LangChain message into one entry.
import {
  AIMessage,
  type BaseMessage,
  type BaseMessageLike,
  ChatMessage,
  coerceMessageLikeToMessage,
  ToolMessage,
} from "@langchain/core/messages";
import type { Attachment, Entry, Part, ToolCall } from "./entry.ts";
import { type Fields, fieldsOf, firstText, isFields, parsedOrText } from "./fields.ts";
import { type Body, bodyOf } from "./parts.ts";

type Speaker = Pick<Entry, "message_type" | "role">;

const SPEAKERS = new Map<string, Speaker | undefined>([
  ["human", { message_type: "user" }],
  ["user", { message_type: "user" }],
  ["ai", { message_type: "agent" }],
  ["assistant", { message_type: "agent" }],
  ["model", { message_type: "agent" }],
  ["tool", { message_type: "tool" }],
  ["function", { message_type: "tool" }],
  ["system", undefined],
  ["developer", undefined],
  ["remove", undefined],
]);

/** A tool entry's content is the line that it folds to; its whole result is in `tool_response`. */
const SUMMARY_LENGTH = 40;
const MARKED_STATUSES: Entry["status"][] = ["stopped", "rejected", "cancelled", "pending"];
/** How the human-in-the-loop middleware words a refusal, in releases that do not mark it. */
const REJECTION = "User rejected the tool call for `";

/** Reads a channel's value or a write as LangGraph's reducer does. `unreadable` counts what is no message. */
export function messagesIn(value: unknown): { messages: BaseMessage[]; unreadable: number } {
  const items = Array.isArray(value) ? value : value == null ? [] : [value];
  const messages = items.flatMap((item) => toMessage(item) ?? []);
  return { messages, unreadable: items.length - messages.length };
}

function toMessage(item: unknown): BaseMessage | undefined {
  try {
    const like =
      isFields(item) && item.content_blocks ? { ...item, contentBlocks: item.content_blocks } : item;
    return coerceMessageLikeToMessage(like as BaseMessageLike);
  } catch {
    // LangChain refuses a plain object of a role that it does not know.
    const { role, content, id } = fieldsOf(item);
    if (typeof role !== "string" || content == null) return undefined;
    return new ChatMessage({ role, content: content as string, id: firstText(id) });
  }
}

/** Undefined for what only the model is meant to read. */
export function speakerOf(message: BaseMessage): Speaker | undefined {
  const role = ChatMessage.isInstance(message) ? message.role : message.type;
  const known = role.toLowerCase();
  const speaker = SPEAKERS.has(known) ? SPEAKERS.get(known) : { message_type: "agent" as const, role };
  // Middleware names itself on the messages that it writes in the user's role, such as a summary.
  const isInjected = speaker?.message_type === "user" && message.additional_kwargs?.lc_source !== undefined;
  // Context editing replaces old calls and results with placeholders, which nobody said.
  const isPlaceholder = fieldsOf(message.response_metadata).context_editing !== undefined;
  return isInjected || isPlaceholder ? undefined : speaker;
}

export function isFromUser(message: BaseMessage): boolean {
  return speakerOf(message)?.message_type === "user";
}

/** Graphs of several agents pass on one's answer in the user's role, named after its node. This undoes that. */
export function inOwnRole(message: BaseMessage, nodes: Fields): BaseMessage {
  const { name, id, content } = message;
  const isAgents = name && Object.hasOwn(nodes, name) && !/human|user/i.test(name) && isFromUser(message);
  return isAgents ? new ChatMessage({ role: name, id, content }) : message;
}

/** Of the messages that one step added, the ids of those in the user's role that follow a tool's result. */
export function besideResults(added: BaseMessage[]): string[] {
  const firstResult = added.findIndex((message) => answeredCallId(message) !== undefined);
  const following = firstResult < 0 ? [] : added.slice(firstResult);
  return following.filter(isFromUser).flatMap(({ id }) => id ?? []);
}

export function toolCallsOf(message: BaseMessage): ToolCall[] {
  if (!AIMessage.isInstance(message)) return [];
  const calls: ToolCall[] = [...(message.tool_calls ?? []), ...(message.invalid_tool_calls ?? [])].map(
    ({ id, name, args }) => ({ id, name: name ?? "", args }),
  );
  const legacy = message.additional_kwargs?.function_call;
  if (calls.length > 0 || !legacy) return calls;
  return [{ name: legacy.name, args: parsedOrText(legacy.arguments) }];
}

export function answeredCallId(message: BaseMessage): string | undefined {
  return ToolMessage.isInstance(message) ? message.tool_call_id : undefined;
}

export interface Placed {
  id: string;
  message: BaseMessage;
  /** For a tool's result, the call that it answers. */
  call?: ToolCall;
}

/** The message must have a speaker. */
export function entryOf(
  { id, message, call }: Placed,
  options: { timestamp: string; reasoning: boolean },
): { entry: Entry; attachments: ReadonlyMap<string, Attachment> } {
  const speaker = speakerOf(message) as Speaker;
  const body = bodyOf(message, options);
  const entry: Entry = {
    message_id: id,
    ...speaker,
    content: body.text,
    timestamp: options.timestamp,
    status: statusOf(message, body),
  };
  const calls = toolCallsOf(message);
  if (speaker.message_type === "tool") {
    entry.content = summaryOf(body.text);
    entry.correlation_id = answeredCallId(message);
    entry.tool_info = { name: message.name ?? call?.name, args: call?.args, tool_response: body.text };
  } else if (calls.length > 0) {
    entry.tool_info = { tool_calls: calls };
  }
  if (speaker.message_type !== "tool" && !body.text) entry.content = standIn(calls, body.parts);
  const onlyCalls = calls.length > 0 && !body.text;
  if (onlyCalls || !body.parts.every(isPlain)) entry.chatfold = { parts: body.parts };
  return { entry, attachments: body.attachments };
}

function isPlain(part: Part): boolean {
  return part.type === "text" && !part.citations;
}

/** Models often call tools without a word, which would leave a blank in the chat while the tools run. */
function standIn(calls: ToolCall[], parts: Part[]): string {
  const tools = [...parts.filter((part) => part.type === "server_tool"), ...calls];
  return tools.length > 0 ? `Calling ${tools.map(({ name }) => `\`${name}\``).join(", ")}` : "";
}

function statusOf(message: BaseMessage, body: Body): Entry["status"] {
  const own: unknown = ToolMessage.isInstance(message) ? message.status : undefined;
  const marked = fieldsOf(message.response_metadata).chatfold_status ?? own;
  const status = MARKED_STATUSES.find((one) => one === marked);
  if (status) return status;
  if (own !== "error") return "success";
  const decision = fieldsOf(message.additional_kwargs?.lc_data).decision;
  return decision === "reject" || body.text.startsWith(REJECTION) ? "rejected" : "failure";
}

function summaryOf(text: string): string {
  if (text.length <= SUMMARY_LENGTH) return text;
  return `${text.slice(0, SUMMARY_LENGTH - 1).replace(/\p{Surrogate}$/u, "")}…`;
}
