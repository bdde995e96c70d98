// Reads a checkpoint for a graph. One whose values are still in memory is only checked against its header.
import type { CheckpointTuple } from "@langchain/langgraph-checkpoint";
import type { Api, CheckpointRow } from "./api.ts";
import type { Baselines, ChannelBaseline, StoredValue } from "./baselines.ts";
import type { Chat } from "./chat.ts";
import { encode } from "./codec.ts";
import { fingerprint } from "./growth.ts";
import { headerOf } from "./header.ts";
import { load, loadedItems } from "./lists.ts";
import { type Source, toTuple } from "./tuples.ts";

export interface Found extends CheckpointRow {
  /** The values of its blobs, if it came without them. */
  remembered?: Map<string, StoredValue>;
}

export interface Wanted {
  namespace: string;
  /** By default the namespace's latest. */
  id: string | undefined;
  withValues: boolean;
  /** Its header, if that has just been read. */
  header?: CheckpointRow;
}

export class Reader {
  readonly #api: Api;
  readonly #baselines: Baselines;
  readonly #chat: Chat;

  constructor(api: Api, baselines: Baselines, chat: Chat) {
    this.#api = api;
    this.#baselines = baselines;
    this.#chat = chat;
  }

  async find(workflow: number, { namespace, id, withValues, header }: Wanted): Promise<Found | undefined> {
    const newest = this.#baselines.newestId(workflow, namespace);
    const mayRemember = newest !== undefined && (id ?? newest) === newest;
    const part = header || mayRemember || !withValues ? "header" : "checkpoint";
    const row =
      header ?? (await (id ? this.#api[part](workflow, id) : this.#api.latest(part, workflow, namespace)));
    const note = row?.checkpoint.chatfold_turn;
    if (note) return note.state ? this.find(workflow, { namespace, id: note.state, withValues }) : undefined;
    if (!row || !withValues || part === "checkpoint") return row;
    const remembered = this.#recall(workflow, row);
    return remembered ? { remembered, ...row } : this.#api.checkpoint(workflow, row.thread_ts);
  }

  /** A graph begins by reading its parent, so even a new saver continues with deltas. */
  async load(source: Source, row: Found): Promise<CheckpointTuple> {
    const { serde, workflow } = source;
    const { blobs = [], turn = false, resaved } = headerOf(row)?.chatfold ?? {};
    const [values, kept] = [new Map<string, unknown>(), new Map<string, StoredValue>()];
    for (const name of blobs) {
      const read = row.checkpoint.channel_values?.[name];
      const stored =
        row.remembered?.get(name) ?? (read === undefined ? read : { texts: [JSON.stringify(read)] });
      if (!stored) continue;
      const [value, loaded] = await load(serde, stored);
      values.set(name, value);
      kept.set(name, loaded);
    }
    const tuple = await toTuple(source, row, values);

    const earlier = this.#baselines.get(workflow, row.thread_ts);
    const known = earlier?.epoch === row.epoch && earlier?.resaved === resaved ? earlier : undefined;
    const channels = new Map<string, ChannelBaseline>();
    for (const [name, stored] of kept) {
      // A run that is writing the value keeps its spelling.
      let spellings = known?.channels.get(name)?.spellings ?? [];
      if (!row.remembered || !loadedItems(stored) || !this.#baselines.hasRoomFor(stored)) {
        const loaded = fingerprint(await encode(serde, values.get(name)));
        spellings = [loaded, ...spellings.filter(({ digest }) => digest !== loaded.digest).slice(-1)];
      }
      channels.set(name, { version: tuple.checkpoint.channel_versions[name], spellings });
    }
    const baseline = {
      channels,
      known: row.checkpoint_ns ? undefined : this.#chat.knownAt(tuple, turn, known?.known),
      epoch: row.epoch,
      group: row.current_thread,
      resaved,
    };
    this.#baselines.set(workflow, row.thread_ts, baseline);
    this.#baselines.keepValues(workflow, row.checkpoint_ns ?? "", row.thread_ts, baseline, kept);
    return tuple;
  }

  /** Only a redaction, or a put of the same checkpoint with its values, changes those that are stored. */
  #recall(workflow: number, row: CheckpointRow): Found["remembered"] {
    const [baseline, own] = [this.#baselines.get(workflow, row.thread_ts), headerOf(row)?.chatfold];
    if (!baseline || !own || baseline.epoch !== row.epoch || baseline.resaved !== own.resaved)
      return undefined;
    const values = new Map<string, StoredValue>();
    for (const name of own.blobs) {
      const value = this.#baselines.recall(workflow, row.checkpoint_ns ?? "", baseline, name);
      if (!value) return undefined;
      values.set(name, value);
    }
    return values;
  }
}
