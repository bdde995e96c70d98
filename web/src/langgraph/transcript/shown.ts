// What must be known of a chat to continue it, and which of a checkpoint's messages are news to it.
import { createHash } from "node:crypto";
import type { BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { Entry, ToolCall } from "./entry.ts";
import { fieldsOf } from "./fields.ts";
import { answeredCallId, isFromUser, type Placed, speakerOf, toolCallsOf } from "./message.ts";
import { bodyOf } from "./parts.ts";

export interface Shown {
  /** By id, a digest of each message that the chat has shown or left out for good. */
  digests: ReadonlyMap<string, string>;
  /** Tool calls without a result so far, by id. */
  openCalls: ReadonlyMap<string, ToolCall>;
  /** The digest of the summary that middleware keeps among the messages. */
  summary?: string;
  /** Messages that wait for a guardrail, and those after them. */
  held: Placed[];
  /** The steps that have run since the first of them was held. */
  passed: string[];
  /** The nodes that run after this checkpoint. */
  next: string[];
  step?: number;
  /** The state alone could not tell all this, so the server's chat has to be read before it is used. */
  isGuess?: boolean;
}

export const NOTHING_SHOWN: Shown = {
  digests: new Map(),
  openCalls: new Map(),
  held: [],
  passed: [],
  next: [],
};

/** Stands for the digest of a message that is known only by its entry. It equals no other. */
const UNKNOWN = "";

/** The messages that have a speaker, once each, and the calls that are left open after them. */
export function place(
  messages: BaseMessage[],
  earlierCalls: Shown["openCalls"],
): { placed: Placed[]; openCalls: Shown["openCalls"] } {
  const byId = new Map<string, Placed>();
  const openCalls = new Map(earlierCalls);
  for (const message of messages) {
    if (!speakerOf(message)) continue;
    for (const call of toolCallsOf(message)) if (call.id) openCalls.set(call.id, call);
    const answered = answeredCallId(message) ?? "";
    const id = message.id || derivedId(message, byId);
    byId.set(id, { id, message, call: openCalls.get(answered) ?? byId.get(id)?.call });
    openCalls.delete(answered);
  }
  return { placed: [...byId.values()], openCalls };
}

export function shownIn(messages: BaseMessage[]): Shown {
  const { placed, openCalls } = place(messages, NOTHING_SHOWN.openCalls);
  return { ...NOTHING_SHOWN, digests: digestsOf(placed), openCalls, summary: summaryIn(messages) };
}

export function digestsOf(placed: Placed[]): Map<string, string> {
  return new Map(placed.map(({ id, message }) => [id, digestOf(message)]));
}

export function summaryIn(messages: BaseMessage[]): string | undefined {
  const summary = messages.find((message) => message.additional_kwargs?.lc_source === "summarization");
  return summary && digestOf(summary);
}

/** Corrects a guess by the chat that the server has. Of the messages that it holds, those in the chat are not held. */
export function confirmed(guess: Shown, entries: Entry[]): Shown {
  const inChat = new Map(entries.map((entry) => [entry.message_id, UNKNOWN]));
  const held = guess.held.filter(({ id }) => !inChat.has(id));
  const digests = new Map([...inChat, ...guess.digests]);
  for (const { id } of held) digests.delete(id);
  const openCalls = new Map(guess.openCalls);
  for (const { correlation_id, tool_info } of entries) {
    for (const call of tool_info?.tool_calls ?? []) if (call.id) openCalls.set(call.id, call);
    if (correlation_id) openCalls.delete(correlation_id);
  }
  return { ...guess, digests, openCalls, held, isGuess: false };
}

/** The messages since the user last spoke, which are all that a guardrail can still be due to see. */
export function latestReplies(messages: BaseMessage[]): Placed[] {
  const { placed } = place(messages, NOTHING_SHOWN.openCalls);
  return placed.slice(placed.findLastIndex(({ message }) => isFromUser(message)) + 1);
}

/** A DeltaChannel's messages after these writes, as LangGraph's reducer leaves them. */
export function applyWrites(messages: BaseMessage[], writes: BaseMessage[]): BaseMessage[] {
  const byId = new Map<unknown, BaseMessage>();
  for (const message of [...messages, ...writes]) {
    if (message.type !== "remove") byId.set(message.id ?? message, message);
    else if (message.id === "__remove_all__") byId.clear();
    else byId.delete(message.id);
  }
  return [...byId.values()];
}

/** Every checkpoint asks for the digests of all its messages, which are mostly the objects of the last. */
const digested = new WeakMap<BaseMessage, { content: unknown; calls: unknown; digest: string }>();

function digestOf(message: BaseMessage): string {
  const { content, status } = message as ToolMessage;
  const calls = (message as { tool_calls?: unknown }).tool_calls;
  const known = digested.get(message);
  if (known && known.content === content && known.calls === calls) return known.digest;
  const marked = fieldsOf(message.response_metadata).chatfold_status;
  const hash = createHash("sha256").update(JSON.stringify([toolCallsOf(message), status, marked]));
  const digest = hash
    .update(typeof content === "string" ? content : (JSON.stringify(content) ?? ""))
    .digest()
    .toString("base64", 0, 12);
  digested.set(message, { content, calls, digest });
  return digest;
}

/** A custom reducer may assign no ids. Such a message is known by what it says and how often that was said. */
function derivedId(message: BaseMessage, taken: ReadonlyMap<string, unknown>): string {
  const text =
    typeof message.content === "string" ? message.content : bodyOf(message, { reasoning: false }).text;
  const said = JSON.stringify([message.type, text, answeredCallId(message) ?? toolCallsOf(message)]);
  const digest = createHash("sha256").update(said).digest("hex").slice(0, 16);
  let occurrence = 1;
  while (taken.has(`${digest}-${occurrence}`)) occurrence++;
  return `${digest}-${occurrence}`;
}
