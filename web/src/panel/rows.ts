import type { Draft, Message } from "../client/index.ts";
import { draftKeyOf } from "./entry.ts";
import { stringOf, textOf } from "./values.ts";

/** One message, or one draft, in the list. */
export interface Row {
  /** Stays the same when earlier messages arrive, and when a draft becomes its message. */
  readonly key: string;
  readonly message: Message;
  /** The message's index in the history, where a result need not follow its request. Drafts count on. */
  readonly position: number;
  readonly isDraft?: true;
  /** On an approval request, the tool message that answers it. That is the next row. */
  result?: Row;
}

/** A message's row, and what it takes to remove it again. */
interface Placed extends Row {
  /** The key without the number that tells repeats apart. */
  readonly name: string;
  /** The open request that this row answered, or replaced as the latest with its id. */
  closed?: Row;
}

const draftName = (key: string) => `draft ${key}`;

function idOf({ message_id }: Message): string {
  return message_id === false ? "" : textOf(message_id);
}

function nameOf(message: Message): string {
  const draft = draftKeyOf(message);
  return draft ? draftName(draft) : `${message.thread_ts} ${stringOf(message.message_type)} ${idOf(message)}`;
}

/** A draft as the message that it will be, so that one view draws both. */
function messageOf({ content, parts, running, unknown }: Draft): Message {
  if (unknown) return { thread_ts: "", message_type: "tool", status: "unknown", tool_info: unknown };
  if (running) return { thread_ts: "", message_type: "tool", status: "running", tool_info: running };
  return { thread_ts: "", message_type: "agent", content, chatfold: { parts } };
}

/**
 * The rows of a history and then of its drafts, in their order but for each approval's result, which moves up
 * to its request. An update removes the rows from the first changed message on and adds the new ones, so its
 * cost is that of the change.
 */
export class Rows {
  readonly #rows: Row[] = [];
  readonly #placed: Placed[] = [];
  readonly #repeats = new Map<string, number>();
  readonly #openRequests = new Map<string, Row>();
  #messages: readonly Message[] = [];
  #drafts: readonly Draft[] = [];
  /** The rows before this index are as they were before the last update. */
  firstChanged = 0;

  get length(): number {
    return this.#rows.length;
  }

  at(index: number): Row | undefined {
    return this.#rows[index];
  }

  /** `guess` is where the row last was, which spares the search. */
  indexOf(key: string, guess = -1): number {
    return this.#rows[guess]?.key === key ? guess : this.#rows.findLastIndex((row) => row.key === key);
  }

  indexOfPosition(position: number): number {
    return this.#rows.findLastIndex((row) => row.position === position);
  }

  /** Returns whether anything changed. */
  update(messages: readonly Message[], drafts: readonly Draft[]): boolean {
    const hasSameDrafts =
      drafts.length === this.#drafts.length && drafts.every((draft, at) => draft === this.#drafts[at]);
    if (messages === this.#messages && hasSameDrafts) return false;
    this.#rows.length = this.#placed.length;
    this.firstChanged = this.#rows.length;

    const kept = sharedLength(messages, this.#messages);
    while (this.#placed.length > kept) this.#removeLast();
    for (const message of messages.slice(kept)) this.#add(message);
    for (const draft of drafts) {
      const key = draftName(draft.key);
      const showsNothing = draft.parts.length === 0 && !draft.running && !draft.unknown;
      if (showsNothing || this.#repeats.has(key)) continue;
      this.#rows.push({ key, message: messageOf(draft), position: this.#rows.length, isDraft: true });
    }
    this.#messages = messages;
    this.#drafts = drafts;
    return true;
  }

  #add(message: Message): void {
    const name = nameOf(message);
    const repeat = this.#repeats.get(name) ?? 0;
    this.#repeats.set(name, repeat + 1);
    const row: Placed = {
      key: repeat ? `${repeat}\0${name}` : name,
      name,
      message,
      position: this.#placed.length,
    };
    this.#placed.push(row);

    const id = idOf(message);
    const request = this.#openRequests.get(id);
    let index = this.#rows.length;
    if (message.message_type === "request" && id) {
      row.closed = request;
      this.#openRequests.set(id, row);
    } else if (message.message_type === "tool" && request) {
      row.closed = request;
      request.result = row;
      this.#openRequests.delete(id);
      index = this.#rows.lastIndexOf(request) + 1;
    }
    this.#rows.splice(index, 0, row);
    this.firstChanged = Math.min(this.firstChanged, index);
  }

  #removeLast(): void {
    const row = this.#placed.pop() as Placed;
    const repeats = this.#repeats.get(row.name) ?? 1;
    if (repeats > 1) this.#repeats.set(row.name, repeats - 1);
    else this.#repeats.delete(row.name);

    const id = idOf(row.message);
    if (row.message.message_type === "request") this.#openRequests.delete(id);
    if (row.closed) {
      row.closed.result = undefined;
      this.#openRequests.set(id, row.closed);
    }
    const index = this.#rows.lastIndexOf(row);
    this.#rows.splice(index, 1);
    this.firstChanged = Math.min(this.firstChanged, index);
  }
}

/** A message that did not change keeps its identity, so this only compares pointers. */
function sharedLength(some: readonly Message[], others: readonly Message[]): number {
  if (some === others) return some.length;
  const shortest = Math.min(some.length, others.length);
  let length = 0;
  while (length < shortest && some[length] === others[length]) length++;
  return length;
}
