// Rebuilds the messages of an AI SDK agent. The server's package aisdk says what entries and drafts hold for this.
import type { Draft, Message } from "../client/index.ts";
import { type Fields, fieldsOf, isFields, stringOf } from "../panel/values.ts";
import type { Built, LateValues } from "./parts.ts";

interface NativePart extends Fields {
  readonly at: number;
  readonly from?: { part?: number; call?: number; result?: string; json?: boolean };
}

interface Native {
  readonly position: number;
  readonly id?: string;
  readonly metadata?: unknown;
  readonly parts: readonly NativePart[];
}

interface Line extends Partial<Omit<Native, "parts">> {
  readonly at?: number;
  readonly set?: Fields;
  readonly unset?: readonly string[];
  readonly part?: number;
}

export function nativeOf(entry: Message | undefined): Native | undefined {
  const native = fieldsOf(fieldsOf(entry?.chatfold).native);
  const isOurs = typeof native.position === "number" && Array.isArray(native.parts);
  return isOurs ? (native as unknown as Native) : undefined;
}

const itemOf = (list: unknown, index: number | undefined) =>
  fieldsOf(Array.isArray(list) && index !== undefined ? list[index] : undefined);

/** A redaction may have broken the JSON. */
function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function partOf(
  native: NativePart,
  entry: Message,
  results: Map<unknown, Message>,
  late: LateValues,
): Fields {
  const { at, from = {}, ...fields } = native;
  const part: Record<string, unknown> = fields;
  const shown = itemOf(fieldsOf(entry.chatfold).parts, from.part);
  if (part.type === "file") return part.url ? part : late.withBytes(part, stringOf(shown.attachment));
  if (from.part !== undefined) part.text = shown.text ?? entry.content;
  if (from.call !== undefined) part.input = itemOf(fieldsOf(entry.tool_info).tool_calls, from.call).args;
  if (from.result) {
    const response = stringOf(fieldsOf(results.get(from.result)?.tool_info).tool_response);
    part.output = from.json ? parsed(response) : response;
  }
  return part;
}

/** Adds the entries of one message. */
export function addNativeEntries(message: Built, entries: readonly Message[], late: LateValues): void {
  const results = new Map(entries.map((entry) => [entry.message_id, entry]));
  for (const entry of entries) {
    const { id, metadata, parts = [] } = nativeOf(entry) ?? {};
    if (id !== undefined) message.id = id;
    if (metadata !== undefined) message.metadata = metadata;
    for (const part of parts) message.parts[part.at] = partOf(part, entry, results, late);
  }
}

const readLines = new WeakMap<Draft, Line[]>();

/** A draft with a large value stays the same object while others grow, and is read once. */
export function linesOf(draft: Draft): Line[] {
  const read = () => (draft.native ?? "").split("\n").slice(0, -1).map(parsed).filter(isFields);
  const lines = readLines.get(draft) ?? read();
  readLines.set(draft, lines);
  return lines;
}

/** The place of the message that drafts write, if they are an AI SDK agent's. */
export function draftedPosition(drafts: readonly Draft[]): number | undefined {
  return drafts.map((draft) => linesOf(draft)[0]?.position).find((position) => position !== undefined);
}

function merged(base: unknown, more: unknown): unknown {
  if (!isFields(base) || !isFields(more)) return more;
  const changed = Object.entries(more).map(([name, value]) => [name, merged(base[name], value)]);
  return { ...base, ...Object.fromEntries(changed) };
}

export function addNativeDrafts(message: Built, drafts: readonly Draft[], late: LateValues): void {
  for (const draft of drafts) {
    for (const { id, metadata, at, set, unset = [], part: number = -1 } of linesOf(draft)) {
      if (id !== undefined) message.id = id;
      if (metadata !== undefined) message.metadata = merged(message.metadata, metadata);
      if (at === undefined) continue;
      const part: Record<string, unknown> = { ...message.parts[at] };
      for (const name of unset) delete part[name];
      message.parts[at] = Object.assign(part, set);
      const { type, text } = draft.parts[number] ?? {};
      if (type === "text" || type === "reasoning") part.text = text;
      else if (text && part.state === "input-streaming") part.rawInput = text;
    }
  }
  message.parts.forEach((part, at) => {
    if (part.state !== "input-streaming" || typeof part.rawInput !== "string") return;
    message.parts[at] = { ...part, input: late.input(stringOf(part.toolCallId), part.rawInput) };
  });
}
