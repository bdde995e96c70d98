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
import type { Api, CheckpointRow } from "./api.ts";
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
  const { chatfold: _, chatfold_parent: __, ...fields } = { ...row.checkpoint, ...header };
  const parentId = parentOf(row);
  const checkpoint: Checkpoint = { ...fields, channel_values: Object.fromEntries(values) };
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
export async function itemsAt(source: Source, row: CheckpointRow, channel: string): Promise<unknown[]> {
  const stored = storedValues(row).get(channel);
  if (stored !== undefined) return itemsIn(await decode(source.serde, stored));
  if (!Object.hasOwn(headerOf(row)?.channel_versions ?? {}, channel)) return [];
  const { seed, writes = [] } = (await deltaHistories(source, row, [channel])).get(channel) ?? {};
  return [
    ...applyWrites(new Map(), [seed, ...writes.map(([, , value]) => value)].flatMap(messagesIn)).values(),
  ];
}

/** A stored checkpoint, as the parent of one whose chat is to be made. */
export function parentAt(source: Source, id: string, chat: Chat, known: Known | undefined): Parent {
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
      const row = await (whole ?? api.header(workflow, id));
      return (await decodeWrites(serde, row?.checkpoint_writes ?? [], chat.channel)).map(
        ([, , value]) => value,
      );
    },
  };
}

/** For each channel, the value at the nearest ancestor that has one, and the writes since. */
export async function deltaHistories(
  source: Source,
  target: CheckpointRow,
  channels: string[],
): Promise<Map<string, DeltaChannelHistory>> {
  const { api, serde, workflow } = source;
  const histories = new Map(
    channels.map((channel): [string, DeltaChannelHistory] => [channel, { writes: [] }]),
  );
  const unseeded = new Map(histories);
  for await (const ancestor of ancestorsOf(source, target)) {
    const held = storedValues(ancestor);
    let whole: CheckpointRow | undefined;
    for (const [channel, history] of unseeded) {
      history.writes.unshift(...(await decodeWrites(serde, ancestor.checkpoint_writes, channel)));
      if (!held.has(channel)) continue;
      whole ??= await api.checkpoint(workflow, ancestor.thread_ts);
      if (!whole)
        throw new ChatfoldError(`chatfold: workflow ${workflow} was deleted while it was being read`);
      history.seed = await decode(serde, storedValues(whole).get(channel));
      unseeded.delete(channel);
    }
    if (unseeded.size === 0) break;
  }
  return histories;
}

/** Nearest first. They come from the list, a hundred to a request. */
async function* ancestorsOf({ api, workflow }: Source, child: CheckpointRow): AsyncGenerator<CheckpointRow> {
  const older = api.headers(workflow, child.checkpoint_ns ?? "", child.thread_ts);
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
