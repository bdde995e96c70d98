// Sends what repeats a thread elsewhere, such as a node's result, a task's input or a subgraph's, as a splice.
import { createHash } from "node:crypto";
import { pack, type WriteBatch, type WriteRow } from "./api.ts";
import { lengthOf, parsed, type StoredValue } from "./baselines.ts";
import { Splicer } from "./splice.ts";

/** A smaller text is sent as it is. */
const MIN_BYTES = 2048;

export function isWorthSplicing(bytes: number): boolean {
  return bytes >= MIN_BYTES;
}

/** A smaller text is not worth reading values back for, or taking a far larger one apart. */
export const LARGE_BYTES = 32 * 1024;

/** So many times its own size is what a text that is not large is compared with. */
const MAX_RATIO = 8;

/**
 * The checkpoint that the server last confirmed or gave. A task's own checkpoint would not do: LangGraph saves the
 * two side by side, so it is often still on its way.
 */
export interface Base {
  checkpointId: string;
  /** Undefined for a channel that is not in memory. */
  values: ReadonlyMap<string, StoredValue | undefined>;
  /** Its values from the server, parsed. */
  readBack(): Promise<Record<string, unknown> | undefined>;
}

/** A splice of the base's state. The server refuses it unless it joins to a text with this digest. */
export interface Repeat {
  base: string;
  parts: string;
  sha256: string;
}

/** Serves one request, and takes each of the base's values apart at most once. */
export class Repeats {
  readonly #base: Base;
  readonly #splicer = new Splicer();
  readonly #added = new Set<string>();
  #readBack: ReturnType<Base["readBack"]> | undefined;

  constructor(base: Base) {
    this.#base = base;
  }

  /** JSON text as a splice, if that is clearly shorter than the `plainBytes` that would be sent otherwise. */
  async of(text: Buffer | string, plainBytes = text.length): Promise<Repeat | undefined> {
    if (!isWorthSplicing(plainBytes)) return undefined;
    await this.#addChannelsFor(plainBytes);
    if (this.#added.size === 0) return undefined;
    const parts = JSON.stringify(this.#splicer.partsOf(JSON.parse(text.toString())));
    if (parts.length >= plainBytes * 0.9) return undefined;
    const sha256 = createHash("sha256").update(text).digest("hex");
    return { base: this.#base.checkpointId, parts, sha256 };
  }

  /** Undefined if none of the writes is shorter as a splice. */
  async inWrites(rows: WriteRow[]): Promise<WriteBatch | undefined> {
    const writes: WriteBatch["checkpoint_writes"] = [];
    let base: string | undefined;
    for (const { data, ...row } of rows) {
      const repeat = await this.of(data);
      base ??= repeat?.base;
      writes.push(
        repeat ? { ...row, splice: await pack(repeat.parts), sha256: repeat.sha256 } : { ...row, data },
      );
    }
    return base === undefined ? undefined : { base, checkpoint_writes: writes };
  }

  async #addChannelsFor(bytes: number): Promise<void> {
    const isLarge = bytes >= LARGE_BYTES;
    for (const [channel, stored] of this.#base.values) {
      const size = stored ? lengthOf(stored) : Number.POSITIVE_INFINITY;
      if (this.#added.has(channel) || (!isLarge && size > bytes * MAX_RATIO)) continue;
      if (!stored) this.#readBack ??= this.#base.readBack();
      const value = stored ? parsed(stored) : (await this.#readBack)?.[channel];
      if (value === undefined) continue;
      this.#splicer.add(value, channel);
      this.#added.add(channel);
    }
  }
}
