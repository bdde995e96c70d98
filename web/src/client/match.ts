import { equalJSON } from "./json.ts";
import type { SearchMatch } from "./list-state.ts";
import type { Message } from "./types.ts";

/** A match as the panel's attribute takes it. It is meant for an address, so it has nothing of what was said. */
export function placeOf(match: SearchMatch | undefined): string {
  return match?.thread_ts ? JSON.stringify({ thread_ts: match.thread_ts, message_id: match.message_id }) : "";
}

export function isMatch(message: Message, { thread_ts, message_id }: SearchMatch): boolean {
  return (
    message.thread_ts === thread_ts &&
    (message.message_type === "user" || message.message_type === "agent") &&
    (message_id === null || equalJSON(message.message_id, message_id))
  );
}
