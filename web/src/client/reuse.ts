import { equalJSON } from "./json.ts";
import type { Message } from "./types.ts";

/** Swaps each message for its equal in `previous`, using none twice. If all are the same, returns `previous`. */
export function reuseEqual(messages: readonly Message[], previous: readonly Message[]): readonly Message[] {
  // Messages that stand where they stood need no comparing, and they are usually nearly all.
  const left = new Set(previous.filter((message, index) => message !== messages[index]));
  if (left.size === 0) return messages.length === previous.length ? previous : messages;

  const came = new Set(messages.filter((message, index) => message !== previous[index]));
  const spares = new Map<string, Message[]>();
  for (const message of left) {
    if (came.has(message)) continue;
    const key = roughKey(message);
    const alike = spares.get(key) ?? [];
    alike.push(message);
    spares.set(key, alike);
  }
  const result = messages.map((message, position) => {
    if (message === previous[position] || left.has(message)) return message;
    const candidates = spares.get(roughKey(message)) ?? [];
    const index = candidates.findIndex((candidate) => equalJSON(candidate, message));
    return index < 0 ? message : (candidates.splice(index, 1)[0] as Message);
  });
  return result.length === previous.length && startsWith(result, previous) ? previous : result;
}

/** Whether `messages` begins with the very objects of `prefix`. */
export function startsWith<Item>(messages: readonly Item[], prefix: readonly Item[]): boolean {
  return prefix.every((message, index) => message === messages[index]);
}

/** Equal for equal messages, and cheap. */
function roughKey({ thread_ts, message_id, content }: Message): string {
  const label = typeof message_id === "string" ? message_id : content;
  return `${thread_ts} ${typeof label === "string" ? label.slice(0, 100) : ""}`;
}
