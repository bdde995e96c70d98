// Tabs share one stored copy, and each writes every update to it. The trail lets a tab continue a copy that
// another has already moved on, where the cursor alone would make it write the whole history again.
import { sharedSteps } from "./history.ts";
import type { SyncState } from "./sync.ts";

/** The copy's latest cursors, newest first, each with how many of its steps the copy still starts with. */
export type Trail = readonly { readonly digest: string; readonly intact: number }[];

const TRAIL_LENGTH = 32;

/**
 * Plans storing `next` for a tab that last read or wrote `base`: the copy keeps its first `keep` steps, and
 * takes the rest from `next`. If the copy does not remember `base`, it is replaced whole.
 */
export function planSave(trail: Trail, base: SyncState, next: SyncState): { keep: number; trail: Trail } {
  const intact = trail.find(({ digest }) => digest === base.cursor?.digest)?.intact ?? 0;
  const keep = Math.min(intact, sharedSteps(base.steps, next.steps));
  const newest = next.cursor ? [{ digest: next.cursor.digest, intact: next.steps.length }] : [];
  const older = trail
    .filter(({ digest }) => digest !== next.cursor?.digest)
    .map((mark) => ({ ...mark, intact: Math.min(mark.intact, keep) }));
  return { keep, trail: [...newest, ...older].slice(0, TRAIL_LENGTH) };
}
