// A checkpoint's channel values, as changes against its parent's baseline.
import { promisify } from "node:util";
import { deflate, deflateSync } from "node:zlib";
import type { Checkpoint, SerializerProtocol } from "@langchain/langgraph-checkpoint";
import type { Blob } from "./api.ts";
import type { Baseline, ChannelBaseline } from "./baselines.ts";
import { encode } from "./codec.ts";
import { changeSince, fingerprint } from "./growth.ts";
import { blobChannels } from "./header.ts";

/** Up to this size, compressing is quicker than a trip to the thread pool and blocks for about a millisecond. */
const COMPRESS_IN_PLACE_BYTES = 32 * 1024;

const deflateAsync = promisify(deflate);

interface StateChanges {
  blobs: Blob[];
  inline: Record<string, unknown>;
  /** Has every channel that lives in blobs, changed or not. */
  channels: Baseline["channels"];
}

export async function toBlob(
  channel: string,
  version: ChannelBaseline["version"],
  action: Blob["step_action"],
  text: Buffer | string,
): Promise<Blob> {
  const compressed = text.length <= COMPRESS_IN_PLACE_BYTES ? deflateSync(text) : await deflateAsync(text);
  const data = compressed.toString("base64");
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

export async function stateChanges(
  serde: SerializerProtocol,
  { channel_values: values, channel_versions: versions }: Checkpoint,
  captured: ReadonlyMap<string, Buffer>,
  parent: Baseline | undefined,
): Promise<StateChanges> {
  const textOf = (name: string) => captured.get(name) ?? encode(serde, values[name]);
  const names = Object.keys(values);
  const blobs: Blob[] = [];
  const channels = new Map<string, ChannelBaseline>();
  for (const name of blobChannels(names)) {
    const version = versions[name];
    const before = parent?.channels.get(name);
    if (before && before.version === version && !captured.has(name)) {
      channels.set(name, before);
      continue;
    }
    const text = await textOf(name);
    const after = fingerprint(text);
    channels.set(name, { version, spellings: [after] });
    const change = changeSince(before?.spellings ?? [], after, text);
    if (change) blobs.push(await toBlob(name, version, change.action, change.text));
  }
  const inline: [string, unknown][] = [];
  for (const name of names) {
    if (!channels.has(name)) inline.push([name, JSON.parse((await textOf(name)).toString())]);
  }
  return { blobs, inline: Object.fromEntries(inline), channels };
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
