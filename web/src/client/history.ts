import type { Step } from "./steps.ts";

/** What a list of steps and a History have in common. */
export interface Steps {
  readonly length: number;
  at(index: number): Step | undefined;
  slice(start?: number): Step[];
}

/**
 * An immutable list of steps, to which a step is added without copying the others. Histories share one array,
 * and each is its first `length` steps. Only the history that fills the array may append to it; others copy first.
 */
export class History implements Steps {
  readonly length: number;
  /** The size of the steps as JSON. */
  readonly bytes: number;
  /** How many edits the steps hold. */
  readonly edits: number;
  readonly #shared: Step[];

  static of(steps: readonly Step[]): History {
    return new History([], 0, 0).concat(steps);
  }

  private constructor(shared: Step[], bytes: number, edits: number) {
    this.#shared = shared;
    this.length = shared.length;
    this.bytes = bytes;
    this.edits = edits;
  }

  /** Undefined outside the history, also for a negative index. */
  at(index: number): Step | undefined {
    return index < this.length ? this.#shared[index] : undefined;
  }

  slice(start = 0): Step[] {
    return this.#shared.slice(start, this.length);
  }

  concat(steps: readonly Step[]): History {
    if (steps.length === 0) return this;
    // The empty history belongs to every chat, and must keep none of them alive.
    const mayAppend = this.length > 0 && this.length === this.#shared.length;
    const shared = mayAppend ? this.#shared : this.slice();
    for (const step of steps) shared.push(step);
    return new History(shared, this.bytes + bytesOf(steps), this.edits + editsOf(steps));
  }

  /** The first `length` steps. */
  cut(length: number): History {
    const lost = this.slice(length);
    if (lost.length === 0) return this;
    return new History(this.#shared.slice(0, length), this.bytes - bytesOf(lost), this.edits - editsOf(lost));
  }
}

function bytesOf(steps: readonly Step[]): number {
  return steps.reduce((sum, step) => sum + step.bytes, 0);
}

function editsOf(steps: readonly Step[]): number {
  return steps.reduce((sum, step) => sum + (step.item.edits?.length ?? 0), 0);
}

/**
 * The length of the prefix that two histories share. A history only loses or gains steps at its end, so two that
 * hold the same object at one index also share every step before it.
 */
export function sharedSteps(a: Steps, b: Steps): number {
  let low = 0;
  let high = Math.min(a.length, b.length);
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (a.at(middle) === b.at(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}
