// The sync state, and how the server's updates change it. Nothing here waits, stores or folds.
import { History } from "./history.ts";
import { type FoldedItem, type Step, toStep } from "./steps.ts";
import type { Cursor, Feedback } from "./types.ts";

export interface SyncState {
  /** Exactly the steps that `cursor` covers. */
  readonly steps: History;
  readonly cursor: Cursor | null;
  /** The counts above 0, by `thread_ts`. */
  readonly alternatives: Readonly<Record<string, number>>;
  readonly channelValues: Readonly<Record<string, unknown>>;
  readonly incomplete: boolean;
  /** Left out if there has been none. */
  readonly feedback?: readonly Feedback[];
  /** Left out until the chat has been redacted. */
  readonly epoch?: number;
}

export const EMPTY_SYNC: SyncState = {
  steps: History.of([]),
  cursor: null,
  alternatives: {},
  channelValues: {},
  incomplete: false,
};

/** One socket message of an update. A long update has several. */
export interface UpdatePart {
  readonly type: "update";
  readonly keep?: number;
  readonly items?: readonly (FoldedItem | { readonly value: unknown })[];
  readonly more?: boolean;
  readonly cursor?: Cursor | null;
  readonly alternatives?: SyncState["alternatives"];
  readonly channel_values?: SyncState["channelValues"];
  readonly feedback?: SyncState["feedback"];
  /** In a socket's first update. */
  readonly features?: readonly string[];
  readonly incomplete?: boolean;
  readonly epoch?: number;
}

/** An update under way. It is no SyncState until its last part has brought the cursor. */
export type PartialUpdate = Omit<SyncState, "cursor">;

/** Starts an update. The result is undefined if it continues from steps that `sync` does not have. */
export function begin(sync: SyncState, keep: number): PartialUpdate | undefined {
  if (!Number.isInteger(keep) || keep < 0 || keep > sync.steps.length) return undefined;
  return { ...sync, steps: sync.steps.cut(keep) };
}

/** Adds a part, whose items came to `steps`. */
export function extend(update: PartialUpdate, part: UpdatePart, steps: readonly Step[]): PartialUpdate {
  return {
    steps: update.steps.concat(steps),
    alternatives: part.alternatives ?? update.alternatives,
    channelValues: part.channel_values ?? update.channelValues,
    feedback: part.feedback ?? (part.features ? undefined : update.feedback),
    incomplete: part.incomplete ?? update.incomplete,
  };
}

export function finish(update: PartialUpdate, last: UpdatePart): SyncState {
  return { ...update, cursor: last.cursor ?? null, epoch: last.epoch };
}

/** A part's items as steps, unless some are blobs that the module must fold. */
export function foldedSteps({ items = [] }: UpdatePart): Step[] | undefined {
  return items.every((item) => "entries" in item) ? items.map((item) => toStep(item)) : undefined;
}
