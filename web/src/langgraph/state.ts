// A checkpoint's channel values, as changes against its parent's baseline.
import { promisify } from "node:util";
import { deflate } from "node:zlib";
import type { Checkpoint, SerializerProtocol } from "@langchain/langgraph-checkpoint";
import type { Blob } from "./api.ts";
import type { Baseline, ChannelBaseline } from "./baselines.ts";
import { encode } from "./codec.ts";
import { changeSince, fingerprint } from "./growth.ts";
import { blobChannels } from "./header.ts";

const compress = promisify(deflate);

export interface StateChanges {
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
  const data = (await compress(text)).toString("base64");
  return { channel, version: String(version ?? ""), write_type: "json", step_action: action, data };
}

/** `mayDiffer` says which channels to look at even though their version is the parent's. */
export async function stateChanges(
  serde: SerializerProtocol,
  { channel_values: values, channel_versions: versions }: Checkpoint,
  parent: Baseline | undefined,
  mayDiffer: (channel: string) => boolean,
): Promise<StateChanges> {
  const names = Object.keys(values);
  const inBlobs = blobChannels(names);
  const inHeader = names.filter((name) => !inBlobs.includes(name));
  const [changes, inline] = await Promise.all([
    Promise.all(
      inBlobs.map((name) => {
        const before = parent?.channels.get(name);
        const version = versions[name];
        const untouched = before && version !== undefined && version === before.version && !mayDiffer(name);
        return untouched
          ? { name, baseline: before }
          : channelChange(serde, name, values[name], version, before);
      }),
    ),
    Promise.all(inHeader.map(async (name) => [name, JSON.parse(`${await encode(serde, values[name])}`)])),
  ]);
  return {
    blobs: changes.flatMap((change) => ("blob" in change && change.blob ? [change.blob] : [])),
    inline: Object.fromEntries(inline),
    channels: new Map(changes.map(({ name, baseline }) => [name, baseline])),
  };
}

async function channelChange(
  serde: SerializerProtocol,
  name: string,
  value: unknown,
  version: ChannelBaseline["version"],
  before: ChannelBaseline | undefined,
): Promise<{ name: string; baseline: ChannelBaseline; blob?: Blob }> {
  const text = await encode(serde, value);
  const after = fingerprint(text);
  const baseline = { version, spellings: [after] };
  for (const spelling of before?.spellings ?? []) {
    const change = changeSince(spelling, after, text);
    if (change.kind === "none") return { name, baseline };
    if (change.kind === "delta") {
      return { name, baseline, blob: await toBlob(name, version, "conversation", change.text) };
    }
  }
  return { name, baseline, blob: await toBlob(name, version, "compaction", text) };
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
