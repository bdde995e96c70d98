// Stored checkpoints as LangGraph wants them back.
import type { RunnableConfig } from "@langchain/core/runnables";
import {
  type Checkpoint,
  type CheckpointMetadata,
  type CheckpointTuple,
  type DeltaChannelHistory,
  maxChannelVersion,
  type SerializerProtocol,
  TASKS,
} from "@langchain/langgraph-checkpoint";
import { ChatfoldError } from "../agent/error.ts";
import { merged } from "../agent/fields.ts";
import { type Api, type CheckpointRow, NO_CHANNEL, type Place, type WriteRow } from "./api.ts";
import type { Baselines } from "./baselines.ts";
import type { Chat, Known, Parent } from "./chat.ts";
import { decode, decodeWrites } from "./codec.ts";
import { headerOf, parentOf, storedValues } from "./header.ts";
import { applyWrites, itemsIn, messagesIn } from "./messages.ts";
import type { Thread } from "./threads.ts";

export interface Source extends Thread {
  api: Api;
  serde: SerializerProtocol;
}

export function configOf(threadId: string, namespace: string, checkpointId: string): RunnableConfig {
  return { configurable: { thread_id: threadId, checkpoint_ns: namespace, checkpoint_id: checkpointId } };
}

/** `decoded` has the values that need not be taken from the row. */
export async function toTuple(
  source: Source,
  row: CheckpointRow,
  decoded = new Map<string, unknown>(),
): Promise<CheckpointTuple> {
  const { serde, threadId } = source;
  const header = headerOf(row);
  if (!header) {
    throw new ChatfoldError(
      `chatfold: workflow ${source.workflow} has this thread's key, but another writer's data`,
    );
  }
  if (row.incomplete)
    throw incomplete(row.thread_ts, "an earlier checkpoint that its state builds on is missing");
  const values: [string, unknown][] = [];
  for (const [channel, stored] of storedValues(row)) {
    if (stored === undefined && !decoded.has(channel))
      throw incomplete(row.thread_ts, `it has lost the value of channel "${channel}"`);
    values.push([channel, decoded.has(channel) ? decoded.get(channel) : await decode(serde, stored)]);
  }
  const { chatfold: _, chatfold_parent: __, ...fields } = merged(row.checkpoint, header);
  const parentId = parentOf(row);
  const checkpoint: Checkpoint = merged(fields, { channel_values: Object.fromEntries(values) });
  if (checkpoint.v < 4 && parentId) await migratePendingSends(source, checkpoint, parentId);

  const namespace = row.checkpoint_ns ?? "";
  return {
    config: configOf(threadId, namespace, row.thread_ts),
    checkpoint,
    metadata: await decode<CheckpointMetadata>(serde, row.metadata),
    pendingWrites: await decodeWrites(serde, row.checkpoint_writes),
    ...(parentId && { parentConfig: configOf(threadId, namespace, parentId) }),
  };
}

function incomplete(checkpointId: string, cause: string): ChatfoldError {
  const message = `chatfold: checkpoint ${checkpointId} is incomplete: ${cause}`;
  return new ChatfoldError(message, undefined, { code: "incomplete" });
}

/** Before format 4, a checkpoint's sends were pending writes of its parent. */
async function migratePendingSends(source: Source, checkpoint: Checkpoint, parentId: string): Promise<void> {
  const parent = await source.api.header(source.workflow, parentId);
  const sends = await decodeWrites(source.serde, parent?.checkpoint_writes ?? [], TASKS);
  const versions = Object.values(checkpoint.channel_versions);
  checkpoint.channel_values[TASKS] = sends.map(([, , send]) => send);
  checkpoint.channel_versions[TASKS] = versions.length > 0 ? maxChannelVersion(...versions) : 1;
}

/** The items of a checkpoint's messages channel, also where that is a DeltaChannel. */
export async function itemsAt(
  source: Source,
  row: CheckpointRow,
  channel: string,
): Promise<readonly unknown[]> {
  const stored = storedValues(row).get(channel);
  if (stored !== undefined) return itemsIn(await decode(source.serde, stored));
  if (!Object.hasOwn(headerOf(row)?.channel_versions ?? {}, channel)) return [];
  const { seed, writes = [] } = (await deltaHistories(source, row, [channel])).get(channel) ?? {};
  return [
    ...applyWrites(new Map(), [seed, ...writes.map(([, , value]) => value)].flatMap(messagesIn)).values(),
  ];
}

/** A stored checkpoint, as the parent of one whose chat is to be made. `own` are the pending writes that an invocation gave it. */
export function parentAt(
  source: Source,
  id: string,
  chat: Chat,
  known: Known | undefined,
  own?: WriteRow[],
): Parent {
  const { api, serde, workflow } = source;
  let whole: Promise<CheckpointRow | undefined> | undefined;
  const read = () => {
    whole ??= api.checkpoint(workflow, id);
    return whole;
  };
  return {
    known,
    async readBack() {
      const row = await read();
      return row && chat.knownAt(await toTuple(source, row), headerOf(row)?.chatfold.turn ?? false);
    },
    async messages() {
      const row = await read();
      return row ? itemsAt(source, row, chat.channel) : [];
    },
    async writes() {
      const hasAll = own && known && !known.read?.hasWrites;
      const rows = hasAll ? own : (await (whole ?? api.header(workflow, id)))?.checkpoint_writes;
      return (await decodeWrites(serde, rows ?? [], chat.channel)).map(([, , value]) => value);
    },
  };
}

/** About as many checkpoints as a turn has. */
const RECENT_ANCESTORS = 8;

/**
 * For each channel, the value at the nearest ancestor that has one, and the writes since. With `memory`, it reads only
 * the ancestors that have come since the last time.
 */
export async function deltaHistories(
  source: Source,
  target: Place,
  channels: string[],
  memory?: Baselines,
): Promise<Map<string, DeltaChannelHistory>> {
  const { api, serde, workflow } = source;
  // For each, as JSON: the rows of each ancestor that wrote to it, nearest first, and then a list with its seed, if any.
  const texts = new Map(channels.map((channel): [string, string[]] => [channel, []]));
  const unseeded = new Map(texts);
  const earlier = new Map(channels.map((channel) => [channel, memory?.history(workflow, target, channel)]));
  const goOnFromMemory = (id: string) => {
    for (const [channel, own] of unseeded) {
      const history = earlier.get(channel);
      if (history?.of === id && unseeded.delete(channel)) texts.set(channel, own.concat(history.texts));
    }
    return unseeded.size === 0;
  };
  const expected = [...earlier.values()].every(Boolean) ? RECENT_ANCESTORS : undefined;
  for await (const ancestor of goOnFromMemory(target.thread_ts)
    ? []
    : ancestorsOf(source, target, expected)) {
    const held = storedValues(ancestor);
    let whole: CheckpointRow | undefined;
    for (const [channel, own] of unseeded) {
      const rows = ancestor.checkpoint_writes.filter((row) => [channel, NO_CHANNEL].includes(row.channel));
      if (rows.length > 0) own.push(JSON.stringify(rows));
      if (!held.has(channel)) continue;
      whole ??= await api.checkpoint(workflow, ancestor.thread_ts);
      if (!whole)
        throw new ChatfoldError(`chatfold: workflow ${workflow} was deleted while it was being read`);
      own.push(JSON.stringify([storedValues(whole).get(channel)]));
      unseeded.delete(channel);
    }
    if (goOnFromMemory(ancestor.thread_ts)) break;
  }
  for (const own of unseeded.values()) own.push("[]");

  const histories = new Map<string, DeltaChannelHistory>();
  for (const [channel, own] of texts) {
    memory?.keepHistory(workflow, target, channel, own);
    const [seeds, ...steps] = own.map((text) => JSON.parse(text)).reverse();
    const writes = (await Promise.all(steps.map((rows) => decodeWrites(serde, rows, channel)))).flat();
    histories.set(channel, { writes, ...(seeds.length > 0 && { seed: await decode(serde, seeds[0]) }) });
  }
  return histories;
}

/** Nearest first. They come from the list, a hundred to a request. */
async function* ancestorsOf(
  { api, workflow }: Source,
  child: Place,
  expected?: number,
): AsyncGenerator<CheckpointRow> {
  const older = api.headers(workflow, child.checkpoint_ns ?? "", child.thread_ts, expected);
  let listed: CheckpointRow | undefined;
  for (let wanted = child.parent_ts; wanted; ) {
    while (!listed || listed.thread_ts > wanted) {
      listed = (await older.next()).value;
      if (!listed) break;
    }
    // A parent has a greater id than its child if the writers' clocks disagreed; the list has passed it.
    const row: CheckpointRow | undefined =
      listed?.thread_ts === wanted ? listed : await api.header(workflow, wanted);
    if (!row)
      throw incomplete(child.thread_ts, `its ancestor ${wanted}, which a DeltaChannel needs, is missing`);
    yield row;
    wanted = row.parent_ts;
  }
}
