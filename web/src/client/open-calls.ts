// A lost run's tools may or may not have run, which the user must know before deciding to retry.
import type { Draft, Message, UnknownCall } from "./types.ts";

type Fields = Readonly<Record<string, unknown>>;

const fieldsOf = (value: unknown): Fields => (typeof value === "object" && value ? (value as Fields) : {});

/** By their ids, or by their names where one has none. */
function takeCall(calls: UnknownCall[], id: unknown, name: unknown): UnknownCall | undefined {
  const at = calls.findIndex((call) => (id && call.id ? call.id === id : call.name === name));
  return at < 0 ? undefined : calls.splice(at, 1)[0];
}

/** The calls of the agent's last message that have no result, unless the user has spoken since. */
function openCallsOf(messages: readonly Message[]): UnknownCall[] {
  const at = messages.findLastIndex(({ message_type: type }) => type === "agent" || type === "user");
  const { tool_calls } = fieldsOf(messages[at]?.tool_info);
  const calls = (Array.isArray(tool_calls) ? tool_calls : []).map(fieldsOf).map(({ name, id, args }) => ({
    name: typeof name === "string" ? name : "",
    ...(typeof id === "string" && { id }),
    args,
  }));
  for (const { message_type, correlation_id, tool_info } of messages.slice(at + 1)) {
    if (message_type === "tool") takeCall(calls, correlation_id, fieldsOf(tool_info).name);
  }
  return calls;
}

/** A lost run's drafts, with one for each call that has no result: its own, or a new one. */
export function withOpenCalls(drafts: readonly Draft[], messages: readonly Message[]): Draft[] {
  const calls = openCallsOf(messages);
  const own = drafts.map((draft) => {
    const call = draft.unknown && takeCall(calls, draft.unknown.id, draft.unknown.name);
    return call ? { ...draft, unknown: call } : draft;
  });
  return [
    ...own,
    ...calls.map((unknown, at) => ({ key: `open call ${at}`, content: "", parts: [], unknown })),
  ];
}
