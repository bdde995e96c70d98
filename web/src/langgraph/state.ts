// A checkpoint's channel values, as changes against its parent's.
import {
  type Checkpoint,
  isDeltaSnapshot,
  type SerializerProtocol,
  TASKS,
} from "@langchain/langgraph-checkpoint";
import { type Blob, pack } from "./api.ts";
import { type Baseline, type ChannelBaseline, parsed, type StoredValue } from "./baselines.ts";
import { encode } from "./codec.ts";
import { changeSince, fingerprint } from "./growth.ts";
import { blobChannels } from "./header.ts";
import { LARGE_BYTES, type Repeats } from "./repeats.ts";
import { splice } from "./splice.ts";

/** A smaller change is sent as it is. */
const MIN_SPLICE_BYTES = 1024;

/**
 * A subgraph's input, a task's, and a DeltaChannel's whole value repeat the thread in a channel that did not hold
 * it. From this size on they go as splices even if there is nothing to refer to, or a long thread would pass the
 * limit of a blob.
 */
const MIN_REPEAT_BYTES = 256 * 1024;

/** What is known of the parent checkpoint. */
export interface ParentState {
  channels: Baseline["channels"] | undefined;
  /** A channel's value as the server holds it, if it is in memory. */
  recall(channel: string): StoredValue | undefined;
  /** The same from the server, parsed. Undefined if the parent has none. */
  readBack(channel: string): Promise<unknown>;
}

export interface StateChanges {
  blobs: Blob[];
  inline: Record<string, unknown>;
  /** Has every channel that lives in blobs, changed or not. */
  channels: Baseline["channels"];
  /** What the server will hold of the channels that were looked at, where that is known. */
  stored: Map<string, StoredValue>;
}

async function toBlob(
  channel: string,
  version: ChannelBaseline["version"],
  action: Blob["step_action"],
  text: Buffer | string,
): Promise<Blob> {
  const data = await pack(text);
  return { channel, version: String(version ?? ""), write_type: "json", step_action: action, data };
}

/**
 * Serializes the channels that may have changed. Call it before waiting for anything: the graph runs on
 * while a checkpoint is saved, and may change its values in place.
 */
export async function captureChanged(
  serde: SerializerProtocol,
  { channel_values: values, channel_versions: versions }: Checkpoint,
  isNew: (channel: string) => boolean,
): Promise<ReadonlyMap<string, Buffer>> {
  const changed = Object.keys(values).filter((name) => isNew(name) || !Object.hasOwn(versions, name));
  return new Map(
    await Promise.all(changed.map(async (name) => [name, await encode(serde, values[name])] as const)),
  );
}

/** Without a `parent` or `repeats`, every channel is sent whole. `mayRepeat` says that any of them may repeat the thread. */
export async function stateChanges(
  serde: SerializerProtocol,
  { channel_values: values, channel_versions: versions }: Checkpoint,
  captured: ReadonlyMap<string, Buffer>,
  { parent, repeats, mayRepeat }: { parent?: ParentState; repeats?: Repeats; mayRepeat: boolean },
): Promise<StateChanges> {
  const textOf = (name: string) => captured.get(name) ?? encode(serde, values[name]);
  const names = Object.keys(values);
  const blobs: Blob[] = [];
  const channels = new Map<string, ChannelBaseline>();
  const stored = new Map<string, StoredValue>();
  for (const name of blobChannels(names)) {
    const version = versions[name];
    const before = parent?.channels?.get(name);
    if (before && before.version === version && !captured.has(name)) {
      channels.set(name, before);
      continue;
    }
    const text = await textOf(name);
    const after = fingerprint(text);
    channels.set(name, { version, spellings: [after] });
    const change = changeSince(before?.spellings ?? [], after, text);
    const earlier = parent?.recall(name);
    if (!change) {
      if (earlier) stored.set(name, earlier);
      continue;
    }
    const appends = change.action === "conversation" && after.isList;
    let parts = parent && !appends && (await spliceOf(parent, name, text, change.text.length));
    const extendsItems = appends && change.text.length < text.length;
    const repeat = extendsItems
      ? undefined
      : await repeats?.of(text, parts ? parts.length : change.text.length);
    if (repeat) parts = repeat.parts;
    const isMostlyNew = change.text.length >= Math.max(MIN_REPEAT_BYTES, text.length / 2);
    if (isMostlyNew && (mayRepeat || name === TASKS || isDeltaSnapshot(values[name])))
      parts ||= JSON.stringify([text.toString()]);
    if (parts) {
      const blob = await toBlob(name, version, "compaction", parts);
      blobs.push({ ...blob, write_type: "splice", base: repeat?.base, sha256: repeat?.sha256 });
    } else blobs.push(await toBlob(name, version, change.action, change.text));

    if (parts || change.action === "compaction") stored.set(name, { texts: [text.toString()] });
    else if (earlier) stored.set(name, { texts: [...earlier.texts, change.text.toString()] });
  }
  const inline: [string, unknown][] = [];
  for (const name of names) {
    if (!channels.has(name)) inline.push([name, JSON.parse((await textOf(name)).toString())]);
  }
  return { blobs, inline: Object.fromEntries(inline), channels, stored };
}

/** A splice's text, if it is clearly shorter than the `plainBytes` that would be sent otherwise. */
async function spliceOf(
  parent: ParentState,
  channel: string,
  text: Buffer,
  plainBytes: number,
): Promise<string | undefined> {
  const isNewChannel = parent.channels !== undefined && !parent.channels.has(channel);
  if (isNewChannel || plainBytes < MIN_SPLICE_BYTES) return undefined;
  const recalled = parent.recall(channel);
  if (!recalled && plainBytes < LARGE_BYTES) return undefined;
  const before = recalled ? parsed(recalled) : await parent.readBack(channel);
  if (before === undefined) return undefined;
  const parts = JSON.stringify(splice(before, JSON.parse(text.toString())));
  return Buffer.byteLength(parts) < plainBytes * 0.9 ? parts : undefined;
}

/** The baselines of channels that were just read back, keeping the spelling of a run that is writing them. */
export async function loadedChannels(
  serde: SerializerProtocol,
  { channel_values: values, channel_versions: versions }: Checkpoint,
  inBlobs: string[],
  known: Baseline | undefined,
): Promise<Baseline["channels"]> {
  const channels = new Map<string, ChannelBaseline>();
  for (const name of inBlobs) {
    const loaded = fingerprint(await encode(serde, values[name]));
    const others = known?.channels.get(name)?.spellings.filter(({ digest }) => digest !== loaded.digest);
    channels.set(name, { version: versions[name], spellings: [loaded, ...(others?.slice(-1) ?? [])] });
  }
  return channels;
}
