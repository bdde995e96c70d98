import { LRUCache } from "lru-cache";
import { merged } from "../agent/fields.ts";
import type { Place } from "./api.ts";
import type { Known } from "./chat.ts";
import { applyDelta, type Fingerprint } from "./growth.ts";

export interface ChannelBaseline {
  version: string | number | undefined;
  /**
   * The stored value as it serializes in the hands of a graph. There may be two: some messages lose
   * fields that are undefined when they are loaded, so the run that wrote a value and one that read it
   * back spell it differently. There are none for a list that was seen to grow by its copies.
   */
  spellings: Fingerprint[];
}

/** What the server is known to hold at one checkpoint, so that its child can be sent as changes. */
export interface Baseline {
  channels: ReadonlyMap<string, ChannelBaseline>;
  /** Unknown in subgraphs, and in a copy whose parents are still to come. */
  known: Known | undefined;
  /** The workflow's when this was learnt. After a redaction, the server holds something else. */
  epoch: number | undefined;
  /** The checkpoint's `current_thread`, which its children share. */
  group: number;
  /** As in its header. */
  resaved: string | undefined;
}

/** A channel's value as the server spells it, which is what a splice refers to. */
export interface StoredValue {
  /** JSON: a snapshot, then the deltas since. */
  texts: readonly string[];
  /** Copies of a list's items as the graph had them that wrote it. */
  written?: readonly unknown[];
  /** The same as the serializer reads so many of the texts. */
  loaded?: { items: readonly unknown[]; texts: number };
}

export function parsed({ texts }: StoredValue): unknown {
  return texts.map((part) => JSON.parse(part)).reduce(applyDelta);
}

export function lengthOf({ texts }: StoredValue): number {
  return texts.reduce((sum, text) => sum + text.length, 0);
}

/**
 * The most recently used baselines. Workflow ids are never reused, so a deleted thread's just age out.
 *
 * A baseline is hashes, which suffice to see that a value grew. Beside them, each channel's newest value is
 * kept while there is room. That saves reading it back, for the next turn or when it has changed in another way.
 */
export class Baselines {
  readonly #cache: LRUCache<string, Baseline>;
  readonly #values: LRUCache<string, StoredValue & { of: ChannelBaseline | string }>;
  /** By workflow and namespace, the checkpoint whose values were kept last. */
  readonly #newest: LRUCache<string, { checkpointId: string; channels: Baseline["channels"] }>;

  constructor(maxBytes: number) {
    if (!Number.isInteger(maxBytes) || maxBytes < 1) {
      throw new TypeError("chatfold: baselineBytes must be a whole number, 1 or more");
    }
    const maxSize = Math.ceil(maxBytes / 2);
    this.#cache = new LRUCache({
      maxSize,
      sizeCalculation: ({ channels, known }) => estimateBytes(channels, known),
    });
    // It shares its hashes with the baselines, but may outlive them.
    this.#newest = new LRUCache({
      maxSize: Math.ceil(maxSize / 4),
      sizeCalculation: ({ channels }) => estimateBytes(channels),
    });
    this.#values = new LRUCache({ maxSize, sizeCalculation: (value) => sizeOf(value) });
  }

  hasRoomFor(value: StoredValue): boolean {
    return sizeOf(value) <= this.#values.maxSize;
  }

  newestId(workflow: number, namespace: string): string | undefined {
    return this.#newest.get(`${workflow} ${namespace}`)?.checkpointId;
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

  keepValues(
    workflow: number,
    namespace: string,
    checkpointId: string,
    { channels }: Baseline,
    values: Map<string, StoredValue>,
  ): void {
    for (const channel of this.#newest.get(`${workflow} ${namespace}`)?.channels.keys() ?? []) {
      if (!channels.has(channel)) this.#values.delete(valueKey(workflow, namespace, channel));
    }
    this.#newest.set(`${workflow} ${namespace}`, { checkpointId, channels });
    for (const [channel, value] of values) {
      const [of, kept] = [channels.get(channel), this.hasRoomFor(value) ? value : { texts: value.texts }];
      if (of) this.#values.set(valueKey(workflow, namespace, channel), merged(kept, { of }));
    }
  }

  recall(
    workflow: number,
    namespace: string,
    { channels }: Pick<Baseline, "channels">,
    channel: string,
  ): StoredValue | undefined {
    const kept = this.#values.get(valueKey(workflow, namespace, channel));
    return kept?.of === channels.get(channel) ? kept : undefined;
  }

  /** Keeps a DeltaChannel's history at a checkpoint, in place of its earlier one. */
  keepHistory(workflow: number, place: Place, channel: string, texts: string[]): void {
    this.#values.set(historyKey(workflow, place, channel), { texts, of: place.thread_ts });
  }

  /** The one that was kept last for a place's namespace and epoch. It is `of` a checkpoint with that id. */
  history(workflow: number, place: Place, channel: string): (StoredValue & { of: unknown }) | undefined {
    return this.#values.get(historyKey(workflow, place, channel));
  }

  /** A namespace's newest checkpoint with its values. Until a subgraph has one, that of the graph around it. */
  newest(
    workflow: number,
    namespace: string,
  ): { checkpointId: string; values: Map<string, StoredValue | undefined> } | undefined {
    const newest = this.#newest.get(`${workflow} ${namespace}`);
    if (!newest)
      return namespace ? this.newest(workflow, namespace.split("|").slice(0, -1).join("|")) : undefined;
    const values = [...newest.channels.keys()].map(
      (channel) => [channel, this.recall(workflow, namespace, newest, channel)] as const,
    );
    return { checkpointId: newest.checkpointId, values: new Map(values) };
  }
}

function valueKey(workflow: number, namespace: string, channel: string): string {
  return `${workflow} ${namespace.length} ${namespace}${channel}`;
}

function historyKey(workflow: number, { checkpoint_ns, epoch }: Place, channel: string): string {
  return JSON.stringify([workflow, checkpoint_ns ?? "", channel, epoch]);
}

const BASELINE_BYTES = 800;
const FINGERPRINT_BYTES = 250;
const DIGEST_BYTES = 90;
const COPY_BYTES = 600;

/** The two sets of copies share most of their items. */
function sizeOf(value: StoredValue): number {
  const copies = Math.max(value.written?.length ?? 0, value.loaded?.items.length ?? 0);
  return BASELINE_BYTES + lengthOf(value) * (copies > 0 ? 2 : 1) + copies * COPY_BYTES;
}

function estimateBytes(channels: Baseline["channels"], known?: Known): number {
  let bytes = BASELINE_BYTES;
  for (const { spellings } of channels.values()) {
    for (const { members = [] } of spellings) {
      bytes += FINGERPRINT_BYTES;
      for (const [key] of members) bytes += FINGERPRINT_BYTES + key.length;
    }
  }
  for (const id of known?.digests.keys() ?? []) bytes += DIGEST_BYTES + id.length;
  return bytes;
}
