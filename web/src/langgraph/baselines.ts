import { LRUCache } from "lru-cache";
import type { Fingerprint } from "./growth.ts";
import type { Shown } from "./transcript.ts";

export interface ChannelBaseline {
  version: string | number | undefined;
  /**
   * The stored value as it serializes in the hands of a graph. There may be two: some messages lose
   * fields that are undefined when they are loaded, so the run that wrote a value and one that read it
   * back spell it differently.
   */
  spellings: Fingerprint[];
}

/** What the server is known to hold at one checkpoint, so that its child can be sent as changes. */
export interface Baseline {
  channels: ReadonlyMap<string, ChannelBaseline>;
  /** Unknown where a DeltaChannel left no value to read it from, and in subgraphs. */
  shown: Shown | undefined;
}

/** The most recently used baselines. Workflow ids are never reused, so a deleted thread's just age out. */
export class Baselines {
  readonly #cache: LRUCache<string, Baseline>;

  constructor(maxBytes: number) {
    if (!Number.isInteger(maxBytes) || maxBytes < 1) {
      throw new TypeError("chatfold: baselineBytes must be a whole number, 1 or more");
    }
    this.#cache = new LRUCache({ maxSize: maxBytes, sizeCalculation: estimateBytes });
  }

  get(workflow: number, checkpointId: string): Baseline | undefined {
    return this.#cache.get(`${workflow} ${checkpointId}`);
  }

  set(workflow: number, checkpointId: string, baseline: Baseline): void {
    this.#cache.set(`${workflow} ${checkpointId}`, baseline);
  }

  delete(workflow: number, checkpointId: string): void {
    this.#cache.delete(`${workflow} ${checkpointId}`);
  }
}

const BASELINE_BYTES = 800;
const FINGERPRINT_BYTES = 250;
const SET_ITEM_BYTES = 50;

function estimateBytes({ channels, shown }: Baseline): number {
  let bytes = BASELINE_BYTES;
  for (const { spellings } of channels.values()) {
    for (const { members = [] } of spellings) {
      bytes += FINGERPRINT_BYTES;
      for (const [key] of members) bytes += FINGERPRINT_BYTES + key.length;
    }
  }
  for (const id of shown?.ids ?? []) bytes += SET_ITEM_BYTES + id.length;
  return bytes + JSON.stringify([...(shown?.openCalls ?? [])]).length;
}
