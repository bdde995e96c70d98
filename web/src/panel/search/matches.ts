import type { Message } from "../../client/index.ts";
import type { TranscriptHost } from "../host.ts";
import { Slices } from "../lazy.ts";
import { typesetter } from "../markdown/elements.ts";
import { openCallsAt } from "../row-view.ts";
import type { Row, Rows } from "../rows.ts";
import { NEEDS_TYPESETTER, type Passage, passagesOf } from "./passages.ts";

export interface Match {
  readonly key: string;
  /** Where the row was when the match was found. */
  readonly index: number;
  readonly passage: Passage;
  /** How many matches come before it in its passage, and in its row. */
  readonly inPassage: number;
  readonly inRow: number;
}

function countIn(text: string, pattern: RegExp): number {
  let count = 0;
  pattern.lastIndex = 0;
  while (pattern.test(text)) count++;
  return count;
}

/** Counts a pattern's matches in the whole history, and numbers them from the first row on. */
export class Matches {
  /** Undefined while nothing is searched for. */
  pattern: RegExp | undefined;
  readonly #rows: Rows;
  readonly #host: TranscriptHost;
  /** Kept from one query to the next, since parsing costs far more than matching. */
  readonly #passages = new WeakMap<Message, Passage[]>();
  /** For each row that has been counted, the number of matches up to its end. */
  #totals: number[] = [];
  #scans = 0;

  constructor(rows: Rows, host: TranscriptHost) {
    this.#rows = rows;
    this.#host = host;
  }

  get count(): number {
    return this.#totals.at(-1) ?? 0;
  }

  /** Counts the rows from this one on again. Resolves to false if a newer call took over. */
  async scan(from: number): Promise<boolean> {
    const scan = ++this.#scans;
    const { pattern } = this;
    const totals = this.#totals;
    totals.length = Math.min(totals.length, Math.max(0, from));
    if (!pattern) return false;
    const slices = new Slices();
    while (totals.length < this.#rows.length) {
      if (slices.isSpent) await slices.next();
      if (scan !== this.#scans) return false;
      try {
        const passages = this.#passagesAt(totals.length);
        totals.push(passages.reduce((sum, { text }) => sum + countIn(text, pattern), this.count));
      } catch (error) {
        if (error !== NEEDS_TYPESETTER) throw error;
        await typesetter.load();
      }
    }
    return true;
  }

  /** The match with this number, counted from 0. */
  at(number: number): Match | undefined {
    const index = this.#totals.findIndex((total) => total > number);
    const row = this.#rows.at(index);
    if (!row || !this.pattern || number < 0) return undefined;
    const inRow = number - (this.#totals[index - 1] ?? 0);
    let inPassage = inRow;
    for (const passage of this.#passagesAt(index)) {
      const count = countIn(passage.text, this.pattern);
      if (inPassage < count) return { key: row.key, index, passage, inPassage, inRow };
      inPassage -= count;
    }
    return undefined;
  }

  /** A match's number now, or -1 if it is gone. */
  numberOf({ key, index, inRow }: Match): number {
    const now = this.#rows.indexOf(key, index);
    const number = (this.#totals[now - 1] ?? 0) + inRow;
    return number < (this.#totals[now] ?? 0) ? number : -1;
  }

  #passagesAt(index: number): Passage[] {
    const { message } = this.#rows.at(index) as Row;
    const openCalls = openCallsAt(this.#rows, index);
    if (openCalls.length > 0) return passagesOf(message, openCalls, this.#host);
    const passages = this.#passages.get(message) ?? passagesOf(message, [], this.#host);
    this.#passages.set(message, passages);
    return passages;
  }
}
