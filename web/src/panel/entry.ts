// What the views need to know of a chat's entry, whatever JSON its writer put in it.
import type { Message } from "../client/index.ts";
import { type Fields, fieldsOf, oneLine, proseOf, stringOf, textOf } from "./values.ts";
import type { Words } from "./words.ts";

const LABELS = {
  user: "user",
  agent: "agent",
  tool: "toolCall",
  request: "approvalRequest",
  workflow_end: "workflowEnd",
  notice: "notice",
  other: "otherMessage",
} as const;

export type Kind = keyof typeof LABELS;

export function kindOf(message: Message): Kind {
  const type = stringOf(message.message_type);
  return Object.hasOwn(LABELS, type) ? (type as Kind) : "other";
}

/** The role of a speaker who is neither the user nor the agent. */
export function roleOf(message: Message): string {
  const role = kindOf(message) === "agent" ? oneLine(stringOf(message.role), 40) : "";
  return /^(assistant|agent|ai)$/i.test(role) ? "" : role;
}

export function labelOf(message: Message, words: Words): string {
  return roleOf(message) || words[LABELS[kindOf(message)]];
}

/** The key of the draft whose place the message took, if any. */
export function draftKeyOf(message: Message): string {
  return stringOf(fieldsOf(message.chatfold).draft);
}

/** How a message or a tool call stands. Each is also the name of its word. */
export type Outcome =
  | "completed"
  | "failed"
  | "stopped"
  | "rejected"
  | "cancelled"
  | "pending"
  | "running"
  | "waiting"
  | "noResult"
  | "truncated"
  | "outcomeUnknown";

export function outcomeOf(status: unknown): Outcome {
  const name = stringOf(status);
  if (["failure", "failed", "error", "timed_out"].includes(name)) return "failed";
  if (name === "unknown") return "outcomeUnknown";
  const namesakes = ["stopped", "rejected", "cancelled", "pending", "running", "truncated"] as const;
  return namesakes.find((each) => each === name) ?? "completed";
}

/** Whether an answer ended before the model had finished it. */
export function isCutOff(message: Message): boolean {
  const endings = ["stopped", "cancelled", "truncated", "failed"];
  return kindOf(message) === "agent" && endings.includes(outcomeOf(message.status));
}

/** One piece of a message. */
export interface Part extends Fields {
  /** A type of `chatfold.parts`, a draft's "tool_call", or "json" for content that is not prose. */
  readonly type: string;
  /** Its type and its number among those of that type, which a draft's part and its message's share. */
  readonly key: string;
}

/** The parts that the writer gave, if any. */
export function givenParts(message: Message): Part[] | undefined {
  const { parts } = fieldsOf(message.chatfold);
  if (!Array.isArray(parts)) return undefined;
  const counts = new Map<string, number>();
  return parts.map(fieldsOf).map((part) => {
    const type = stringOf(part.type);
    const number = counts.get(type) ?? 0;
    counts.set(type, number + 1);
    return { ...part, type, key: `${type} ${number}` };
  });
}

export function partsOf(message: Message): Part[] {
  const given = givenParts(message);
  if (given) return given;
  const text = proseOf(message.content);
  if (text === undefined) return [{ type: "json", key: "json 0", text: textOf(message.content) }];
  return text.trim() ? [{ type: "text", key: "text 0", text }] : [];
}

/** The calls that an agent's message makes, in the form that they have in its draft. */
export function callsOf(message: Message): Part[] {
  const calls = fieldsOf(message.tool_info).tool_calls;
  return (Array.isArray(calls) ? calls : []).map(fieldsOf).map(({ name, args }, number) => ({
    type: "tool_call",
    key: `tool_call ${number}`,
    name,
    text: typeof args === "string" ? args : JSON.stringify(args),
  }));
}
