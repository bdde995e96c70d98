// Lays folded steps out as messages, so that a page can paint without the module.

import { type Steps, sharedSteps } from "./history.ts";
import { reuseEqual } from "./reuse.ts";
import type { FoldedItem, Step } from "./steps.ts";
import type { SyncState } from "./sync.ts";
import type { Message } from "./types.ts";

/** What a step overwrote, so that a rewind can put it back. */
interface Overwritten {
  readonly edited: [index: number, message: Message][];
  readonly cleared: Message[] | undefined;
}

/**
 * The messages of one changing history. `update` undoes the steps that the history has lost and applies those
 * that it has gained, so its work follows the change and not the history. Only the list of references that it
 * returns is copied whole.
 */
export class MessageList {
  /** The messages that the last `update` added or rewrote. */
  arrived: readonly Message[] = [];
  #steps: Steps = [];
  #alternatives: SyncState["alternatives"] = {};
  /** The messages after all of `#steps`. Changed in place, and never handed out. */
  #messages: Message[] = [];
  /** The first index of `#messages` that may differ from `#result`. */
  #changedFrom = 0;
  #result: readonly Message[] = [];
  readonly #overwritten = new WeakMap<Step, Overwritten>();

  /** The history's messages. Those that equal one in `previous` are that object, and so is an equal list. */
  update(
    { steps, alternatives }: Pick<SyncState, "steps" | "alternatives">,
    previous: readonly Message[],
  ): readonly Message[] {
    const continues = previous === this.#result && alternatives === this.#alternatives;
    this.#changedFrom = continues ? this.#messages.length : 0;
    const keep = sharedSteps(this.#steps, steps);
    for (const step of this.#steps.slice(keep).reverse()) this.#undo(step);
    for (const step of steps.slice(keep)) this.#apply(step);
    this.#steps = steps;
    this.#alternatives = alternatives;

    const start = this.#changedFrom;
    const before = previous.slice(start);
    const after = reuseEqual(
      this.#messages.slice(start).map((message) => this.#withCount(message)),
      before,
    );
    after.forEach((message, offset) => {
      this.#messages[start + offset] = message;
    });
    this.arrived = after.filter((message, offset) => message !== before[offset]);
    this.#result = after === before ? previous : this.#messages.slice();
    return this.#result;
  }

  #apply(step: Step): void {
    const { edits, clears, entries } = step.item;
    const edited: Overwritten["edited"] = [];
    for (const { index, entry } of edits ?? []) {
      const message = this.#messages[index];
      if (!message) continue;
      edited.unshift([index, message]);
      this.#replace(index, entry);
    }
    if (clears || edited.length > 0) {
      this.#overwritten.set(step, { edited, cleared: clears ? this.#messages : undefined });
    }
    if (clears) {
      this.#messages = [];
      this.#changedFrom = 0;
    }
    for (const entry of entries) this.#messages.push(entry);
  }

  #undo(step: Step): void {
    this.#messages.length -= step.item.entries.length;
    this.#changedFrom = Math.min(this.#changedFrom, this.#messages.length);
    const { cleared, edited = [] } = this.#overwritten.get(step) ?? {};
    if (cleared) this.#messages = cleared;
    for (const [index, message] of edited) this.#replace(index, message);
  }

  #replace(index: number, message: Message): void {
    this.#messages[index] = message;
    this.#changedFrom = Math.min(this.#changedFrom, index);
  }

  #withCount(message: Message): Message {
    if (message.message_type !== "user") return message;
    const { thread_ts } = message;
    const count = Object.hasOwn(this.#alternatives, thread_ts) ? this.#alternatives[thread_ts] : 0;
    return message.alternative_count === count ? message : { ...message, alternative_count: count };
  }
}

/**
 * The newest steps of a history as one step that can be laid out alone. An edit's index counts messages that
 * are not among them, so here an edit finds its message by id.
 */
export function standalone(newest: readonly Step[]): Step {
  let entries: Message[] = [];
  for (const { item } of newest) {
    for (const { entry } of item.edits ?? []) {
      const index = entries.findLastIndex(
        ({ message_id, message_type }) =>
          message_id === entry.message_id && message_type === entry.message_type,
      );
      if (index >= 0) entries[index] = entry;
    }
    entries = (item.clears ? [] : entries).concat(item.entries);
  }
  const item: FoldedItem = { blob_id: 0, thread_ts: "", parent_ts: null, clears: false, entries };
  return { item, bytes: 0 };
}
