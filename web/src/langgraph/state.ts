// A checkpoint's channel values, as changes against its parent's.
import {
  type Checkpoint,
  isDeltaSnapshot,
  type SerializerProtocol,
  TASKS,
} from "@langchain/langgraph-checkpoint";
import { merged } from "../agent/fields.ts";
import { type Blob, pack } from "./api.ts";
import { type Baseline, type ChannelBaseline, lengthOf, parsed, type StoredValue } from "./baselines.ts";
import { encode, isDefault } from "./codec.ts";
import { changeSince, fingerprint } from "./growth.ts";
import { blobChannels } from "./header.ts";
import { copyOf, loadedItems, startsWith } from "./lists.ts";
import { LARGE_BYTES, type Repeats } from "./repeats.ts";
import { splice } from "./splice.ts";

/** A smaller change is sent as it is. */
const MIN_SPLICE_BYTES = 1024;

/** A smaller text takes longer to compress than to send. */
const MIN_COMPRESSED_BYTES = 4096;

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

/** A channel's value as it was when its checkpoint was put. */
export interface Captured {
  /** With `after`, only of the items that the list has gained since that value. */
  text: Buffer;
  after?: StoredValue;
  /** Copies of all of a list's items. */
  items?: unknown[];
}

export interface StateChanges {
  blobs: Blob[];
  inline: Record<string, unknown>;
  /** Has every channel that lives in blobs, changed or not. */
  channels: Baseline["channels"];
  /** What the server will hold of the channels that were looked at, where that is known. */
  stored: Map<string, StoredValue>;
}

/** A string is a splice's parts, which the server takes only compressed. */
async function toBlob(
  channel: string,
  version: ChannelBaseline["version"],
  action: Blob["step_action"],
  text: Buffer | string,
): Promise<Blob> {
  const blob: Blob = { channel, version: String(version ?? ""), write_type: "json", step_action: action };
  if (typeof text === "string" || text.length >= MIN_COMPRESSED_BYTES) blob.data = await pack(text);
  else blob.text = text.toString();
  return blob;
}

/**
 * Serializes the channels that may have changed. Call it before waiting for anything: the graph runs on
 * while a checkpoint is saved, and may change its values in place.
 */
export async function captureChanged(
  serde: SerializerProtocol,
  { channel_values: values, channel_versions: versions }: Checkpoint,
  isNew: (channel: string) => boolean,
  recall: ParentState["recall"],
): Promise<ReadonlyMap<string, Captured>> {
  const capture = async (name: string): Promise<Captured> => {
    const value = values[name];
    if (!Array.isArray(value) || !isDefault(serde)) return { text: await encode(serde, value) };
    const earlier = recall(name);
    const start =
      earlier && [loadedItems(earlier), earlier.written].find((items) => items && startsWith(value, items));
    const added = value.slice(start?.length);
    const copies = copyOf(added);
    if (!start || !copies) return { text: await encode(serde, value), items: copies };
    return { text: await encode(serde, added), items: start.concat(copies), after: earlier };
  };
  const changed = Object.keys(values).filter((name) => isNew(name) || !Object.hasOwn(versions, name));
  return new Map(await Promise.all(changed.map(async (name) => [name, await capture(name)] as const)));
}

/** Without a `parent` or `repeats`, every channel is sent whole. `mayRepeat` says that any of them may repeat the thread. */
export async function stateChanges(
  serde: SerializerProtocol,
  { channel_values: values, channel_versions: versions }: Checkpoint,
  captured: ReadonlyMap<string, Captured>,
  { parent, repeats, mayRepeat }: { parent?: ParentState; repeats?: Repeats; mayRepeat: boolean },
): Promise<StateChanges> {
  const textOf = (name: string) => {
    const { text, after, items } = captured.get(name) ?? {};
    return after ? encode(serde, items) : (text ?? encode(serde, values[name]));
  };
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
    const [earlier, own] = [parent?.recall(name), captured.get(name)];
    const written = own?.items;
    // A list that was empty may now repeat the thread, which the other way finds.
    if (earlier && own?.after?.texts === earlier.texts && lengthOf(earlier) > "[]".length) {
      const hasGrown = own.text.length > "[]".length;
      if (hasGrown) blobs.push(await toBlob(name, version, "conversation", own.text));
      channels.set(name, { version, spellings: hasGrown ? [] : (before?.spellings ?? []) });
      stored.set(
        name,
        merged(earlier, { texts: earlier.texts.concat(hasGrown ? own.text.toString() : []), written }),
      );
      continue;
    }
    const text = await textOf(name);
    const after = fingerprint(text);
    channels.set(name, { version, spellings: [after] });
    const change = changeSince(before?.spellings ?? [], after, text);
    if (!change) {
      if (earlier) stored.set(name, merged(earlier, { written }));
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

    if (parts || change.action === "compaction") stored.set(name, { texts: [text.toString()], written });
    else if (earlier)
      stored.set(name, merged(earlier, { texts: [...earlier.texts, change.text.toString()], written }));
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
