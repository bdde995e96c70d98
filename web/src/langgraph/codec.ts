import {
  type CheckpointPendingWrite,
  compareWritesSortKeys,
  type PendingWrite,
  type SerializerProtocol,
  WRITES_IDX_MAP,
  writesSortKey,
} from "@langchain/langgraph-checkpoint";
import type { WriteRow } from "./api.ts";

/** Wraps what the serializer does not write as JSON, such as a Uint8Array, in the manner of its own records. */
interface Wrapped {
  lc: 2;
  type: "chatfold_bytes";
  encoding: string;
  base64: string;
}

function isWrapped(stored: unknown): stored is Wrapped {
  const record = stored as Partial<Wrapped> | null;
  return record?.lc === 2 && record.type === "chatfold_bytes";
}

/** A value as JSON text, which is all that the server stores. */
export async function encode(serde: SerializerProtocol, value: unknown): Promise<Buffer> {
  const [encoding, data] = await serde.dumpsTyped(value);
  const bytes = Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  if (encoding === "json") return bytes;
  const wrapped: Wrapped = { lc: 2, type: "chatfold_bytes", encoding, base64: bytes.toString("base64") };
  return Buffer.from(JSON.stringify(wrapped));
}

/** Takes what `encode` wrote, parsed. */
export function decode<Value = unknown>(serde: SerializerProtocol, stored: unknown): Promise<Value> {
  if (!isWrapped(stored)) return serde.loadsTyped("json", JSON.stringify(stored));
  return serde.loadsTyped(stored.encoding, new Uint8Array(Buffer.from(stored.base64, "base64")));
}

/** The server has no field for a task's path, by which writes are ordered, so it travels in `data`. */
export function encodeWrites(
  serde: SerializerProtocol,
  writes: PendingWrite[],
  task: string,
  taskPath: string,
): Promise<WriteRow[]> {
  return Promise.all(
    writes.map(async ([channel, value], position) => ({
      task,
      idx: Object.hasOwn(WRITES_IDX_MAP, channel) ? (WRITES_IDX_MAP[channel] as number) : position,
      channel,
      write_type: "json",
      data: `{"path":${JSON.stringify(taskPath)},"value":${await encode(serde, value)}}`,
    })),
  );
}

/** The writes in the order in which LangGraph applies them. */
export function decodeWrites(serde: SerializerProtocol, rows: WriteRow[]): Promise<CheckpointPendingWrite[]> {
  const writes = rows.map(({ task, idx, channel, data }) => {
    const { path, value } = JSON.parse(data) as { path: string; value: unknown };
    return { task, channel, value, order: writesSortKey(path, task, idx) };
  });
  writes.sort((a, b) => compareWritesSortKeys(a.order, b.order));
  return Promise.all(
    writes.map(async ({ task, channel, value }): Promise<CheckpointPendingWrite> => {
      return [task, channel, await decode(serde, value)];
    }),
  );
}

/** The pending writes of one channel, in order. */
export function decodeWritesTo(serde: SerializerProtocol, rows: WriteRow[], channel: string) {
  return decodeWrites(
    serde,
    rows.filter((row) => row.channel === channel),
  );
}
