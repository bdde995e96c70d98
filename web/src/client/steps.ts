import { byteLength } from "./json.ts";
import type { Message } from "./types.ts";

/** What one blob did to a history, as the server or the module folded it. */
export interface FoldedItem {
  readonly blob_id: number;
  readonly thread_ts: string;
  readonly parent_ts: string | null;
  readonly entries: readonly Message[];
  readonly clears: boolean;
  /** Messages that it rewrites in place. `index` counts the messages that show before this step. */
  readonly edits?: readonly { readonly index: number; readonly entry: Message }[];
}

/**
 * Steps never change, and a history only loses or gains steps at its end. So two histories that hold the same
 * object at one index also share every step before it.
 */
export interface Step {
  readonly item: FoldedItem;
  /** The size of the item as JSON. */
  readonly bytes: number;
}

export function toStep(item: FoldedItem, text = JSON.stringify(item)): Step {
  return { item, bytes: byteLength(text) };
}

/** Sums over a history's steps. They are kept up to date, so that no update has to visit every step. */
export interface Totals {
  readonly bytes: number;
  readonly edits: number;
}

export const NO_TOTALS: Totals = { bytes: 0, edits: 0 };

/** `totals` with `steps` added or, with a `sign` of -1, taken away. */
export function tally(totals: Totals, steps: readonly Step[], sign: 1 | -1 = 1): Totals {
  let { bytes, edits } = totals;
  for (const step of steps) {
    bytes += sign * step.bytes;
    edits += sign * (step.item.edits?.length ?? 0);
  }
  return { bytes, edits };
}

/** The length of the prefix that two histories share. */
export function sharedSteps(a: readonly Step[], b: readonly Step[]): number {
  let low = 0;
  let high = Math.min(a.length, b.length);
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (a[middle] === b[middle]) low = middle + 1;
    else high = middle;
  }
  return low;
}

const BATCH_BYTES = 256 * 1024;
const BATCH_STEPS = 128;

/** Splits steps into runs that are small enough to handle in one task. */
export function* batches(steps: readonly Step[]): Generator<Step[]> {
  let batch: Step[] = [];
  let bytes = 0;
  for (const step of steps) {
    batch.push(step);
    bytes += step.bytes;
    if (bytes >= BATCH_BYTES || batch.length === BATCH_STEPS) {
      yield batch;
      batch = [];
      bytes = 0;
    }
  }
  if (batch.length > 0) yield batch;
}
