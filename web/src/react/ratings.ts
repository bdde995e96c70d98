// Feedback for the hooks of other libraries, which know a message by its id.
import type { Feedback, Message } from "../client/index.ts";

export interface Rated {
  /** By the id of each message that has some. */
  readonly feedback: Readonly<Record<string, Feedback>>;
  /** Gives an answer a score and a comment, in place of those that it has. A score of 0 takes both back. */
  rate(messageId: string, score: 1 | -1 | 0, comment?: string): Promise<void>;
}

/** A message's id, and the entry that takes its feedback. */
export type Answers = Iterable<readonly [string, Message | undefined]>;

export const UNRATED: Rated["feedback"] = {};

const nameOf = ({ thread_ts, message_id }: Message | Feedback) => JSON.stringify([thread_ts, message_id]);

/** Goes through the history only when that or its feedback has changed, and so not for each token. */
export class Ratings {
  #history: unknown;
  #all: readonly Feedback[] | undefined;
  #byId = UNRATED;

  of(history: unknown, all: readonly Feedback[], answers: () => Answers): Rated["feedback"] {
    if (all.length === 0) return UNRATED;
    if (history !== this.#history || all !== this.#all) {
      const byName = new Map(all.map((each) => [nameOf(each), each]));
      const found = [...answers()].flatMap(([id, entry]) => {
        const given = entry && byName.get(nameOf(entry));
        return given ? [[id, given] as const] : [];
      });
      [this.#history, this.#all, this.#byId] = [history, all, Object.fromEntries(found)];
    }
    return this.#byId;
  }
}

export function answerWithId(id: string, answers: Answers): Message {
  const [, entry] = [...answers].findLast(([own]) => own === id) ?? [];
  if (!entry) throw new Error(`No saved answer has the id ${id}.`);
  return entry;
}
