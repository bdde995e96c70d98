// LangChain's messages on their way to the server and back.
import { createHash } from "node:crypto";
import {
  AIMessage,
  BaseMessage,
  type BaseMessageLike,
  ChatMessage,
  coerceMessageLikeToMessage,
  HumanMessage,
  RemoveMessage,
  ToolMessage,
} from "@langchain/core/messages";
import { INTERRUPT, isDeltaSnapshot, type PendingWrite } from "@langchain/langgraph-checkpoint";
import { type Fields, fieldsOf, isFields, listOf, merged } from "../agent/fields.ts";
import { plain, toJson } from "./json.ts";

const REMOVE_ALL = "__remove_all__";

/** A message with what the saver knows of it. */
export interface Told {
  id: string;
  message: BaseMessage;
  changed?: boolean;
  /** The message has no id of its own. */
  unnamed?: boolean;
  draft?: string;
}

/** The items of a channel's value or of a write, as LangGraph's reducer takes them. */
export function itemsIn(value: unknown): readonly unknown[] {
  if (Array.isArray(value)) return value;
  const { __overwrite__: replacement } = fieldsOf(value);
  if (replacement) return [new RemoveMessage({ id: REMOVE_ALL }), ...itemsIn(replacement)];
  return [(isDeltaSnapshot(value) ? value.value : value) ?? []].flat();
}

export function messagesIn(value: unknown): BaseMessage[] {
  return itemsIn(value)
    .map(toMessage)
    .filter((message) => message !== undefined);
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
    return new ChatMessage({ role, content: content as string, id: id as string | undefined });
  }
}

/** A DeltaChannel's messages after these writes. Each is by its id, or by itself if it has none. */
export function applyWrites<Held>(messages: Map<unknown, Held | BaseMessage>, writes: BaseMessage[]) {
  for (const message of writes) {
    if (message.type !== "remove") messages.set(message.id ?? message, message);
    else if (message.id === REMOVE_ALL) messages.clear();
    else messages.delete(message.id);
  }
  return messages;
}

/** By id. A custom reducer may assign none: such a message is known by what it says, and how often that was said. */
export function byId(messages: BaseMessage[]): Map<string, BaseMessage> {
  const all = new Map<string, BaseMessage>();
  const counts = new Map<string, number>();
  for (const message of messages) {
    let id = message.id;
    if (!id) {
      const { tool_call_id: answered, tool_calls: calls } = message as unknown as Fields;
      const callsMade = listOf(calls)
        .map(fieldsOf)
        .map(({ id, name, args }) => ({ id, name, args }));
      const said = hashOf([message.type, message.content, answered ?? callsMade]).toString("hex", 0, 8);
      counts.set(said, (counts.get(said) ?? 0) + 1);
      id = `${said}-${counts.get(said)}`;
    }
    all.set(id, message);
  }
  return all;
}

/** Every checkpoint asks for the digests of all its messages, which are mostly the objects of the last. */
const digested = new WeakMap<BaseMessage, { content: unknown; calls: unknown; digest: string }>();

export function digestOf(message: BaseMessage): string {
  const { content, status, tool_calls: calls } = message as unknown as Fields;
  const known = digested.get(message);
  if (known && known.content === content && known.calls === calls) return known.digest;
  const marked = fieldsOf(message.response_metadata).chatfold_status;
  const callsMade = listOf(calls)
    .map(fieldsOf)
    .map(({ id, name, args }) => [id, name, args]);
  const digest = hashOf([content, callsMade, status ?? null, marked ?? null]).toString("base64", 0, 12);
  digested.set(message, { content, calls, digest });
  return digest;
}

/** Spares a message's copy the making of its digest. */
export function shareDigest(message: unknown, copy: unknown): void {
  if (!BaseMessage.isInstance(message)) return;
  const { content, tool_calls: calls } = copy as Fields;
  digested.set(copy as BaseMessage, { content, calls, digest: digestOf(message) });
}

function hashOf(value: unknown): Buffer {
  return createHash("sha256")
    .update(toJson(value) ?? "")
    .digest();
}

/** The messages of one request. A message that it has carried once goes by its id after that. */
export class Outgoing {
  readonly byId = new Map<string, BaseMessage>();
  readonly #withWords: boolean;

  /** Without words, the server gets only which calls a message makes or answers. */
  constructor(options: { withWords: boolean }) {
    this.#withWords = options.withWords;
  }

  add({ id, message, ...facts }: Told): Fields {
    if (this.byId.get(id) === message) return { same: id, ...facts };
    this.byId.set(id, message);
    const { type, role, tool_call_id, tool_calls, invalid_tool_calls } = message as unknown as Fields;
    if (!this.#withWords) {
      const calls = [...listOf(tool_calls), ...listOf(invalid_tool_calls)].map(fieldsOf);
      const named = calls.map(({ id, name }) => ({ id, name }));
      return { message: plain({ type, id, role, tool_call_id, tool_calls: named }), ...facts };
    }
    const { name, content, status, additional_kwargs, response_metadata } = message as unknown as Fields;
    const own = { type, id, role, name, content, status, tool_call_id, tool_calls, invalid_tool_calls };
    return {
      message: plain(merged(own, { chunk: "concat" in message, additional_kwargs, response_metadata })),
      ...facts,
    };
  }
}

/** One that the server has made. */
export function fromServer({ type, ...fields }: Fields): BaseMessage {
  const Message = type === "human" ? HumanMessage : type === "tool" ? ToolMessage : AIMessage;
  return new Message({ content: "", ...fields } as never);
}

export function interruptsIn(writes: PendingWrite[]): Fields[] {
  const raised = writes
    .flatMap(([channel, value]) => (channel === INTERRUPT ? [value].flat() : []))
    .map(fieldsOf);
  return raised.map(({ id, value, response_schema }) =>
    JSON.parse(toJson({ id, value, response_schema }) ?? JSON.stringify({ id })),
  );
}
