import {
  type CheckpointPendingWrite,
  compareWritesSortKeys,
  JsonPlusSerializer,
  type PendingWrite,
  type SerializerProtocol,
  WRITES_IDX_MAP,
  writesSortKey,
} from "@langchain/langgraph-checkpoint";
import { isChannelName, NO_CHANNEL, type WriteRow } from "./api.ts";
import { isJson } from "./json.ts";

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

/** Of another serializer it is not known that it writes JSON as it is, and a list item by item. */
export function isDefault(serde: SerializerProtocol): boolean {
  return serde.constructor.name === JsonPlusSerializer.name;
}

/** A value as JSON text, which is all that the server stores. */
export function encode(serde: SerializerProtocol, value: unknown): Buffer | Promise<Buffer> {
  const isPlain = isDefault(serde) && !Object.hasOwn(serde, "dumpsTyped") && isJson(value);
  return isPlain ? Buffer.from(JSON.stringify(value)) : serialize(serde, value);
}

async function serialize(serde: SerializerProtocol, value: unknown): Promise<Buffer> {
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

/** A pending write's `data`. The server has no field for the task's path, by which writes are ordered. */
interface WriteData {
  path: string;
  /** Only if the server would refuse the name. */
  channel?: string;
  value: unknown;
}

export function encodeWrites(
  serde: SerializerProtocol,
  writes: PendingWrite[],
  task: string,
  path: string,
): Promise<WriteRow[]> {
  return Promise.all(
    writes.map(async ([channel, value], position) => {
      const named = isChannelName(channel);
      const fields = JSON.stringify(named ? { path } : { path, channel }).slice(1, -1);
      return {
        task,
        idx: Object.hasOwn(WRITES_IDX_MAP, channel) ? (WRITES_IDX_MAP[channel] as number) : position,
        channel: named ? channel : NO_CHANNEL,
        write_type: "json",
        data: `{${fields},"value":${await encode(serde, value)}}`,
      };
    }),
  );
}

/** The writes to every channel or to `only` one, in the order in which LangGraph applies them. */
export function decodeWrites(
  serde: SerializerProtocol,
  rows: WriteRow[],
  only?: string,
): Promise<CheckpointPendingWrite[]> {
  const writes = rows
    .map((row) => ({ ...row, ...(JSON.parse(row.data) as WriteData) }))
    .filter(({ channel }) => only === undefined || channel === only)
    .map((write) => ({ ...write, order: writesSortKey(write.path, write.task, write.idx) }))
    .sort((a, b) => compareWritesSortKeys(a.order, b.order));
  return Promise.all(
    writes.map(async ({ task, channel, value }): Promise<CheckpointPendingWrite> => {
      return [task, channel, await decode(serde, value)];
    }),
  );
}
