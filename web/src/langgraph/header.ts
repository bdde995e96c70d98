// What the saver keeps in a checkpoint's header, and which channels go there instead of into blobs.
import type { Checkpoint } from "@langchain/langgraph-checkpoint";
import { type CheckpointRow, type CheckpointWrite, isChannelName, NO_CHANNEL } from "./api.ts";

const MAX_BLOB_CHANNELS = 100;

export interface Header extends Omit<Checkpoint, "channel_values"> {
  chatfold: {
    /** The workflow's key when this was written. */
    key: string;
    /** The channels whose values are in blobs. */
    blobs: string[];
    /** The values of the other channels. */
    inline?: Record<string, unknown>;
    /** It was stored before its parent, and its chat has not been put in order since. */
    orphan?: true;
    /** The server made its chat, and so has a record of what that holds back. */
    turn?: true;
    /** Random, if it was put again with its values. */
    resaved?: string;
    reader_channels?: string[];
  };
}

/** Undefined if another kind of writer made the checkpoint. */
export function headerOf(row: CheckpointRow): Header | undefined {
  return "chatfold" in row.checkpoint ? (row.checkpoint as unknown as Header) : undefined;
}

export function parentOf({ checkpoint, parent_ts }: CheckpointRow): string | undefined {
  return (checkpoint.chatfold_parent === undefined ? parent_ts : checkpoint.chatfold_parent) ?? undefined;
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
    isChannelName(name) && !/^(ui_chat_log$|branch:|join:|chatfold:)/.test(name);
  return channels.filter(admitted).slice(0, MAX_BLOB_CHANNELS);
}

/** The chat is not among a checkpoint's `channel_keys`, which keeps it out of every read of the state. */
export function channelKeys(inBlobs: string[]): string[] {
  return inBlobs.length > 0 ? inBlobs : [NO_CHANNEL];
}

/** A write that leaves a stored checkpoint as it is. */
export function resendOf(row: CheckpointRow): CheckpointWrite {
  const { channel_values: _, ...checkpoint } = row.checkpoint;
  return {
    epoch: row.epoch,
    thread_ts: row.thread_ts,
    parent_ts: row.parent_ts ?? undefined,
    checkpoint_ns: row.checkpoint_ns ?? "",
    current_thread: row.current_thread,
    checkpoint,
    metadata: row.metadata,
    channel_keys: channelKeys(headerOf(row)?.chatfold.blobs ?? []),
    channel_blobs: [],
  };
}
