// The layout of the stored copies in IndexedDB, and the ways to erase them.
import { type DBSchema, type IDBPDatabase, type IDBPTransaction, openDB } from "idb";
import type { Reader } from "./reader.ts";
import type { Trail } from "./trail.ts";
import type { Cursor } from "./types.ts";

export type ChatKey = [server: string, workflow: string];

/** All of a copy but its steps. It changes in the same transaction as they do. */
export interface ChatRecord {
  readonly key: ChatKey;
  readonly cursor: Cursor | null;
  /** JSON of `alternatives`, `channelValues` and `incomplete`. IndexedDB cannot clone an exact number. */
  readonly details: string;
  readonly stepCount: number;
  readonly bytes: number;
  readonly trail: Trail;
  readonly usedAt: number;
  /** Left out until the chat has been redacted. */
  readonly epoch?: number;
  /** Who stored the copy. Left out while it is empty. */
  readonly reader?: Reader;
}

export function emptyRecord(key: ChatKey): ChatRecord {
  return { key, cursor: null, details: "null", stepCount: 0, bytes: 0, trail: [], usedAt: Date.now() };
}

export function holdsChat({ cursor, stepCount }: ChatRecord): boolean {
  return cursor !== null || stepCount > 0;
}

/** The BroadcastChannel on which a tab says that it has stored a chat anew. */
export const STORED_CHANNEL = "chatfold-stored";

interface Schema extends DBSchema {
  chats: { key: ChatKey; value: ChatRecord };
  /** Each step as JSON. */
  steps: { key: [...ChatKey, index: number]; value: string };
}

export type Database = IDBPDatabase<Schema>;
export type Transaction<Mode extends IDBTransactionMode> = IDBPTransaction<Schema, ["chats", "steps"], Mode>;

export async function openDatabase(): Promise<Database> {
  const database = await openDB<Schema>("chatfold", 1, {
    upgrade(created) {
      created.createObjectStore("chats", { keyPath: "key" });
      created.createObjectStore("steps");
    },
    // Someone is deleting the database, and would wait for us.
    blocking: () => database.close(),
  });
  return database;
}

/** Runs `work` all or nothing. It may await only the transaction's own requests. */
export async function transact<Mode extends IDBTransactionMode, Result>(
  database: Database,
  mode: Mode,
  work: (transaction: Transaction<Mode>) => Promise<Result>,
): Promise<Result> {
  const transaction = database.transaction(["chats", "steps"] as ["chats", "steps"], mode, {
    durability: "relaxed",
  });
  const working = work(transaction).catch((error) => {
    // A failed request aborts by itself, but an exception would commit what came before it.
    try {
      transaction.abort();
    } catch {}
    throw transaction.error ?? error;
  });
  const [result, done] = await Promise.allSettled([working, transaction.done]);
  if (result.status === "rejected") throw result.reason;
  if (done.status === "rejected") throw done.reason;
  return result.value;
}

/** Like `transact`, on a connection of its own. */
export async function transactOnce<Mode extends IDBTransactionMode, Result>(
  mode: Mode,
  work: (transaction: Transaction<Mode>) => Promise<Result>,
): Promise<Result> {
  const database = await openDatabase();
  return transact(database, mode, work).finally(() => database.close());
}

/** The keys that start with `prefix`. An array sorts after every string and number. */
export function keysUnder(prefix: readonly string[]): IDBKeyRange {
  return IDBKeyRange.bound(prefix, [...prefix, []]);
}

/** Erases the copies whose key starts with `prefix`. */
export async function erase(transaction: Transaction<"readwrite">, prefix: readonly string[]): Promise<void> {
  const range = keysUnder(prefix);
  await Promise.all([
    transaction.objectStore("chats").delete(range),
    transaction.objectStore("steps").delete(range),
  ]);
}

/** Erases the least recently used copies, but never `spared`, until the rest fit in `budget` bytes. */
export async function evict(
  transaction: Transaction<"readwrite">,
  spared: ChatKey,
  budget: number,
): Promise<void> {
  const records = await transaction.objectStore("chats").getAll();
  let total = records.reduce((sum, record) => sum + record.bytes, 0);
  for (const { key, bytes } of records.sort((a, b) => a.usedAt - b.usedAt)) {
    if (total <= budget) return;
    if (indexedDB.cmp(key, spared) === 0) continue;
    await erase(transaction, key);
    total -= bytes;
  }
}
