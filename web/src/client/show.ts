// Lays folded steps out as messages, so that a page can paint without the module.
import { equalJSON } from "./json.ts";
import type { Sync } from "./sync.ts";
import type { Message } from "./types.ts";

/** The message that each entry was last shown as. */
const shownAs = new WeakMap<Message, Message>();

/** The messages of a history. Those that equal one in `previous` are that object, and so is an equal list. */
export function show(
  { steps, alternatives }: Pick<Sync, "steps" | "alternatives">,
  previous: readonly Message[],
): readonly Message[] {
  const countOf = ({ thread_ts }: Message) =>
    Object.hasOwn(alternatives, thread_ts) ? alternatives[thread_ts] : 0;
  const start = Math.max(
    0,
    steps.findLastIndex((step) => step.item.clears),
  );
  const entries = steps.slice(start).flatMap((step) => step.item.entries);

  const messages = keepIdentity(
    entries.map((entry) => {
      const shown = shownAs.get(entry) ?? entry;
      const current = entry.message_type !== "user" || shown.alternative_count === countOf(entry);
      return current ? shown : { ...entry, alternative_count: countOf(entry) };
    }),
    previous,
  );
  entries.forEach((entry, index) => {
    shownAs.set(entry, messages[index] as Message);
  });
  return messages;
}

/** Swaps each message for its equal in `previous`, using none twice. If all are the same, returns `previous`. */
export function keepIdentity(messages: readonly Message[], previous: readonly Message[]): readonly Message[] {
  const start = previous.findIndex((message, index) => message !== messages[index]);
  if (start < 0) return messages.length === previous.length ? previous : messages;

  const present = new Set(messages);
  const spares = new Map<string, Message[]>();
  for (const message of previous.slice(start)) {
    if (present.has(message)) continue;
    const key = roughKey(message);
    spares.get(key)?.push(message) ?? spares.set(key, [message]);
  }
  const known = new Set(previous);
  const result = messages.map((message) => {
    if (known.has(message)) return message;
    const candidates = spares.get(roughKey(message)) ?? [];
    const index = candidates.findIndex((candidate) => equalJSON(candidate, message));
    return index < 0 ? message : (candidates.splice(index, 1)[0] as Message);
  });
  const same =
    result.length === previous.length && result.every((message, index) => message === previous[index]);
  return same ? previous : result;
}

/** Equal for equal messages, and cheap. */
function roughKey({ thread_ts, message_id, content }: Message): string {
  const label = typeof message_id === "string" ? message_id : content;
  return `${thread_ts} ${typeof label === "string" ? label.slice(0, 100) : ""}`;
}
