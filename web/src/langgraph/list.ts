import { isDeepStrictEqual } from "node:util";
import type { RunnableConfig } from "@langchain/core/runnables";
import {
  type CheckpointListOptions,
  type CheckpointTuple,
  getCheckpointId,
  type SerializerProtocol,
} from "@langchain/langgraph-checkpoint";
import { decode, encode } from "./codec.ts";
import { headerOf } from "./header.ts";
import { type Source, toTuple } from "./tuples.ts";

/** A longer filter might not pass a proxy in a URL. */
const MAX_FILTER_BYTES = 1024;

/** One thread's checkpoints, newest first. `limit` only sizes the requests: the caller stops. */
export async function* listThread(
  source: Source,
  config: RunnableConfig,
  { filter = {}, before: beforeConfig, limit }: CheckpointListOptions,
): AsyncGenerator<CheckpointTuple> {
  const { api, serde, workflow } = source;
  const namespace = config.configurable?.checkpoint_ns ?? undefined;
  const onlyId = getCheckpointId(config);
  const before = beforeConfig && getCheckpointId(beforeConfig);
  const rows = onlyId
    ? [await api.checkpoint(workflow, onlyId)]
    : api.checkpoints(workflow, {
        namespace,
        before,
        metadata: await serverFilter(serde, filter),
        expected: limit && Math.ceil(limit),
      });
  for await (const row of rows) {
    if (!row || !headerOf(row) || (before && row.thread_ts >= before)) continue;
    if (namespace !== undefined && (row.checkpoint_ns ?? "") !== namespace) continue;
    const metadata = await decode<Record<string, unknown>>(serde, row.metadata);
    if (Object.entries(filter).every(([key, value]) => isDeepStrictEqual(metadata[key], value))) {
      yield await toTuple(source, row);
    }
  }
}

/** The part of a filter that the server can apply: the values that the serializer stores as they are. */
async function serverFilter(serde: SerializerProtocol, filter: object): Promise<object | undefined> {
  const stored = JSON.parse((await encode(serde, filter)).toString());
  const plain = Object.entries(filter).filter(
    ([key, value]) =>
      value !== undefined &&
      isDeepStrictEqual(stored[key], value) &&
      JSON.stringify(value).length < MAX_FILTER_BYTES,
  );
  return plain.length > 0 ? Object.fromEntries(plain) : undefined;
}
