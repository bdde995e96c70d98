// What the saver keeps in a checkpoint's header, and which channels go there instead of into blobs.
import type { Checkpoint } from "@langchain/langgraph-checkpoint";
import { type CheckpointRow, isChannelName } from "./api.ts";

export const CHAT_CHANNEL = "ui_chat_log";

/** A write takes 100 blobs, and one is kept for the chat. */
const MAX_BLOB_CHANNELS = 99;

export interface Header extends Omit<Checkpoint, "channel_values"> {
  chatfold: {
    /** The workflow's key when this was written. */
    key: string;
    /** The channels whose values are in blobs. */
    blobs: string[];
    /** The values of the other channels. */
    inline: Record<string, unknown>;
  };
}

/** Undefined if another kind of writer made the checkpoint. */
export function headerOf(row: CheckpointRow): Header | undefined {
  return "chatfold" in row.checkpoint ? (row.checkpoint as unknown as Header) : undefined;
}

/** A checkpoint's values as stored. Those in blobs are undefined if the row was read without them. */
export function storedValues(row: CheckpointRow): Map<string, unknown> {
  const { blobs = [], inline = {} } = headerOf(row)?.chatfold ?? {};
  const inBlobs = blobs.map((channel) => [channel, row.checkpoint.channel_values?.[channel]] as const);
  return new Map([...inBlobs, ...Object.entries(inline)]);
}

/**
 * The channels that go into blobs. Left for the header are those that the server's limits do not admit,
 * and LangGraph's edge triggers, which are a few bytes that last one step.
 */
export function blobChannels(channels: string[]): string[] {
  const admitted = (name: string) =>
    isChannelName(name) && name !== CHAT_CHANNEL && !/^(branch|join):/.test(name);
  return channels.filter(admitted).slice(0, MAX_BLOB_CHANNELS);
}
