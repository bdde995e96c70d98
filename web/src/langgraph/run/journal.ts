// The messages that a run's graphs held between their steps. A saver sees only the top-level graph's
// checkpoints, and under `durability: "exit"` only its last: what a summary replaced meanwhile is here.
import type { BaseMessage } from "@langchain/core/messages";
import { speakerOf } from "../transcript/message.ts";

/** One graph's conversation. */
export class GraphJournal {
  /** Every message that it has held, in order, in its latest form. */
  readonly said = new Map<string, BaseMessage>();
  /** The ids of those that it holds now. */
  current: ReadonlySet<string> = new Set();
  hasEnded = false;

  record(messages: BaseMessage[]): void {
    const newest = [...this.current].at(-1);
    const current = new Set(messages.map((message) => message.id as string));
    // Summaries and trimming take the oldest messages. To take the newest alone is to take it back.
    const keptOlder = [...this.current].some((id) => current.has(id));
    if (newest !== undefined && !current.has(newest) && keptOlder) this.said.delete(newest);
    for (const message of messages) this.said.set(message.id as string, message);
    this.current = current;
  }
}

export class Journal {
  readonly top = new GraphJournal();
  /** Those that share the top-level conversation, outer ones first. */
  readonly #subgraphs: GraphJournal[] = [];
  /** The ids that the chat has shown or left out. */
  readonly #settled = new Set<string>();

  knowsAny(messages: BaseMessage[]): boolean {
    const graphs = [this.top, ...this.#subgraphs];
    return messages.some(({ id = "" }) => graphs.some(({ said }) => said.has(id)));
  }

  openSubgraph(): GraphJournal {
    const journal = new GraphJournal();
    this.#subgraphs.push(journal);
    return journal;
  }

  settle(ids: Iterable<string>): void {
    for (const id of ids) this.#settled.add(id);
  }

  /** A checkpoint's messages, with those that were said and removed before it was saved. */
  restore(messages: BaseMessage[], options: { skippedSteps: boolean }): BaseMessage[] {
    let all = options.skippedSteps ? this.#restoreTop(messages) : messages;
    for (const { said, current } of this.#subgraphs) all = this.#insertRemoved(all, said, current).messages;
    return all;
  }

  /** What subgraphs have said that the top-level graph will not get, since they did not end. */
  unfinished(): BaseMessage[] {
    const said = new Map(this.#subgraphs.filter((one) => !one.hasEnded).flatMap((one) => [...one.said]));
    return [...said].flatMap(([id, message]) => (this.#settled.has(id) ? [] : message));
  }

  #restoreTop(messages: BaseMessage[]): BaseMessage[] {
    const { said } = this.top;
    const { messages: all, left } = this.#insertRemoved(messages, said, idsOf(messages));
    const firstUnseen = all.findIndex((message) => isSpoken(message) && !said.has(message.id as string));
    return all.toSpliced(firstUnseen < 0 ? all.length : firstUnseen, 0, ...left);
  }

  /**
   * Puts each removed message before the next one that its graph kept. If that one is not among `messages`,
   * the graph's work was not passed on, and neither is the removed message.
   */
  #insertRemoved(messages: BaseMessage[], said: ReadonlyMap<string, BaseMessage>, kept: ReadonlySet<string>) {
    const present = idsOf(messages);
    const removedBefore = new Map<string, BaseMessage[]>();
    let left: BaseMessage[] = [];
    for (const [id, message] of said) {
      if (kept.has(id)) {
        removedBefore.set(id, left);
        left = [];
      } else if (!present.has(id) && !this.#settled.has(id)) {
        left.push(message);
      }
    }
    const withRemoved = (message: BaseMessage) => [
      ...((isSpoken(message) && removedBefore.get(message.id as string)) || []),
      message,
    ];
    return { messages: messages.flatMap(withRemoved), left };
  }
}

/** Only these go into a journal. A summary is not one, though it may take the id of a message that it replaces. */
export function isSpoken(message: BaseMessage): boolean {
  return Boolean(message.id) && speakerOf(message) !== undefined;
}

function idsOf(messages: BaseMessage[]): Set<string> {
  return new Set(messages.filter(isSpoken).map((message) => message.id as string));
}
