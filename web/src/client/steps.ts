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

/** Steps never change, so two histories share a step exactly when they hold the same object. */
export interface Step {
  readonly item: FoldedItem;
  /** The size of the item as JSON. */
  readonly bytes: number;
}

export function toStep(item: FoldedItem, text = JSON.stringify(item)): Step {
  return { item, bytes: byteLength(text) };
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
