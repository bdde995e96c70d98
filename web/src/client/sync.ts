// The sync state, and how the server's updates change it. Nothing here waits, stores or folds.
import { History } from "./history.ts";
import { type FoldedItem, type Step, toStep } from "./steps.ts";
import type { Cursor } from "./types.ts";

export interface Sync {
  /** Exactly the steps that `cursor` covers. */
  readonly steps: History;
  readonly cursor: Cursor | null;
  /** The counts above 0, by `thread_ts`. */
  readonly alternatives: Readonly<Record<string, number>>;
  readonly channelValues: Readonly<Record<string, unknown>>;
  readonly incomplete: boolean;
  /** Left out until the chat has been redacted. */
  readonly epoch?: number;
}

export const NOTHING: Sync = {
  steps: History.of([]),
  cursor: null,
  alternatives: {},
  channelValues: {},
  incomplete: false,
};

/** One socket message of an update. A long update has several. */
export interface Part {
  readonly type: "update";
  /** In a socket's first update: what the server can do. */
  readonly features?: readonly string[];
  readonly keep?: number;
  readonly items?: readonly (FoldedItem | { readonly value: unknown })[];
  readonly more?: boolean;
  readonly cursor?: Cursor | null;
  readonly alternatives?: Sync["alternatives"];
  readonly channel_values?: Sync["channelValues"];
  readonly incomplete?: boolean;
  readonly epoch?: number;
}

/** An update under way. It is no Sync until its last part has brought the cursor. */
export type PartialUpdate = Omit<Sync, "cursor">;

/** Starts an update. The result is undefined if it continues from steps that `sync` does not have. */
export function begin(sync: Sync, keep: number): PartialUpdate | undefined {
  if (!Number.isInteger(keep) || keep < 0 || keep > sync.steps.length) return undefined;
  return { ...sync, steps: sync.steps.cut(keep) };
}

/** Adds a part, whose items came to `steps`. */
export function extend(update: PartialUpdate, part: Part, steps: readonly Step[]): PartialUpdate {
  return {
    steps: update.steps.concat(steps),
    alternatives: part.alternatives ?? update.alternatives,
    channelValues: part.channel_values ?? update.channelValues,
    incomplete: part.incomplete ?? update.incomplete,
  };
}

export function finish(update: PartialUpdate, last: Part): Sync {
  return { ...update, cursor: last.cursor ?? null, epoch: last.epoch };
}

/** A part's items as steps, unless some are blobs that the module must fold. */
export function foldedSteps({ items = [] }: Part): Step[] | undefined {
  return items.every((item) => "entries" in item) ? items.map((item) => toStep(item)) : undefined;
}
