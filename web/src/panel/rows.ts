import type { Message } from "../client/index.ts";
import { textOf } from "./values.ts";

/** One message in the list. */
export interface Row {
  /** Stays the same when earlier messages arrive, or the history is received anew. */
  readonly key: string;
  readonly message: Message;
  /** The message's index in the history, where a result need not follow its request. */
  readonly position: number;
  /** On an approval request, the tool message that answers it. That is the next row. */
  result?: Row;
}

const names = new WeakMap<Message, string>();

function nameOf(message: Message): string {
  let name = names.get(message);
  if (name === undefined) {
    name = JSON.stringify([message.thread_ts, message.message_type, message.message_id]);
    names.set(message, name);
  }
  return name;
}

/** The rows of a history, in its order but for each approval's result, which moves up to its request. */
export function toRows(messages: readonly Message[]): Row[] {
  const repeats = new Map<string, number>();
  const unanswered = new Map<string, Row>();
  const unpaired: Row[] = [];
  messages.forEach((message, position) => {
    const name = nameOf(message);
    const repeat = repeats.get(name) ?? 0;
    repeats.set(name, repeat + 1);
    const row: Row = { key: repeat ? name + repeat : name, message, position };

    const id = message.message_id === false ? "" : textOf(message.message_id);
    const request = message.message_type === "tool" && unanswered.get(id);
    if (request) {
      request.result = row;
      unanswered.delete(id);
      return;
    }
    if (message.message_type === "request" && id) unanswered.set(id, row);
    unpaired.push(row);
  });
  const rows: Row[] = [];
  for (const row of unpaired) {
    rows.push(row);
    if (row.result) rows.push(row.result);
  }
  return rows;
}
