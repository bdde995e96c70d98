import {
  type ChatKey,
  type ChatRecord,
  type Database,
  emptyRecord,
  erase,
  evict,
  openDatabase,
  STORED_CHANNEL,
  type Transaction,
  transact,
} from "./database.ts";
import { History, sharedSteps } from "./history.ts";
import { parseExact } from "./json.ts";
import { standalone } from "./message-list.ts";
import { maySee, type Reader, readerOf } from "./reader.ts";
import { batches, type Step, toStep } from "./steps.ts";
import { EMPTY_SYNC, type SyncState } from "./sync.ts";
import { planSave, type Trail } from "./trail.ts";
import type { Cursor } from "./types.ts";

const MIB = 1024 * 1024;
const BUDGET_BYTES = 128 * MIB;
/** The first read is a screenful, and each later one is small enough for a short task. */
const FIRST_READ_STEPS = 24;
const READ_STEPS = 128;

function announceCopy(): void {
  const lists = new BroadcastChannel(STORED_CHANNEL);
  lists.postMessage(null);
  lists.close();
}

/** One chat's copy in IndexedDB. It never throws: after a failure it stores no more, and the chat goes on. */
export class StoredChat {
  readonly #key: ChatKey;
  #database: Database | undefined;
  #closed = false;
  /** What this tab last read or wrote. */
  #base = EMPTY_SYNC;
  #wanted = EMPTY_SYNC;
  #saving: Promise<void> | undefined;
  /** Who had stored the copy when it was read, and who stores it now. */
  #storedBy: Reader | undefined;
  #reader: Reader | undefined;

  constructor(key: ChatKey) {
    this.#key = key;
  }

  get busy(): boolean {
    return this.#saving !== undefined;
  }

  /** Reads the copy from its end, and hands the newest steps to `onNewest`. A damaged copy reads as none. */
  load(onNewest: (newest: SyncState) => void): { cursor: Promise<Cursor | null>; whole: Promise<SyncState> } {
    let onCursor: (cursor: Cursor | null) => void = () => {};
    const cursor = new Promise<Cursor | null>((resolve) => {
      onCursor = resolve;
    });
    const whole = this.#open()
      .then(async (database) => {
        const read = transact(database, "readonly", (tx) => this.#read(tx, onCursor, onNewest));
        transact(database, "readwrite", (tx) => this.#claim(tx)).catch(() => this.close());
        this.#base = await read;
        return this.#base;
      })
      .catch(() => EMPTY_SYNC)
      .finally(() => onCursor(null));
    return { cursor, whole };
  }

  /** Notes the token under which the next updates come, and tells whether it may see the copy meanwhile. */
  async presentToken(token: string): Promise<boolean> {
    const [, workflow] = this.#key;
    this.#reader = await readerOf(token, workflow);
    return maySee(token, workflow, this.#reader, this.#storedBy);
  }

  /** Stores `sync`. While a write is under way, only the latest call is kept for the next. */
  save(sync: SyncState): Promise<void> {
    this.#wanted = sync;
    this.#saving ??= this.#saveWanted()
      .catch(() => this.close())
      .finally(() => {
        this.#saving = undefined;
      });
    return this.#saving;
  }

  /** A write that has begun still completes. */
  close(): void {
    this.#closed = true;
    this.#database?.close();
    this.#database = undefined;
  }

  async #open(): Promise<Database> {
    const database = await openDatabase();
    this.#database = database;
    if (this.#closed) this.close(); // Which makes every transaction throw.
    return database;
  }

  async #read(
    transaction: Transaction<"readonly">,
    onCursor: (cursor: Cursor | null) => void,
    onNewest: (newest: SyncState) => void,
  ): Promise<SyncState> {
    const record = await transaction.objectStore("chats").get(this.#key);
    const cursor = record?.cursor ?? null;
    this.#storedBy = record?.reader;
    onCursor(cursor);
    if (!record || !cursor) return EMPTY_SYNC;
    const details = { ...parseExact<SyncState>(record.details), cursor };

    const newestFirst: Step[][] = [];
    const stepsSoFar = () => newestFirst.toReversed().flat();
    let painted = false;
    for (let end = record.stepCount; end > 0; ) {
      const start = Math.max(0, end - (newestFirst.length === 0 ? FIRST_READ_STEPS : READ_STEPS));
      const texts = await transaction.objectStore("steps").getAll(this.#range(start, end));
      if (this.#closed) return EMPTY_SYNC;
      if (texts.length !== end - start) throw new Error("the stored copy lacks steps");
      const steps = texts.map((text) => toStep(parseExact(text), text));
      newestFirst.push(steps);
      end = start;
      if (!painted && end > 0 && steps.some((step) => step.item.entries.length > 0)) {
        painted = true;
        onNewest({ ...details, steps: History.of([standalone(stepsSoFar())]) });
      }
    }
    return { ...details, steps: History.of(stepsSoFar()) };
  }

  /** Marks the copy as used, and makes an empty one if there is none. Only this ever creates a copy. */
  async #claim(transaction: Transaction<"readwrite">): Promise<void> {
    const chats = transaction.objectStore("chats");
    const record = (await chats.get(this.#key)) ?? emptyRecord(this.#key);
    await chats.put({ ...record, usedAt: Date.now() });
  }

  async #saveWanted(): Promise<void> {
    while (this.#database && this.#base !== this.#wanted) {
      const database = this.#database;
      const next = this.#wanted;
      const write = () => transact(database, "readwrite", (tx) => this.#write(tx, next));
      const evictAndWrite = async (error?: Error) => {
        if (error?.name !== "QuotaExceededError") throw error;
        await transact(database, "readwrite", (tx) => evict(tx, this.#key, 0));
        await write();
      };
      try {
        await write().catch(evictAndWrite);
      } catch (error) {
        // A copy that is merely behind is still of use. One that was to be replaced may hold redacted text.
        const replaced = sharedSteps(this.#base.steps, next.steps) === 0;
        if (replaced) await transact(database, "readwrite", (tx) => erase(tx, this.#key));
        throw error;
      }
      this.#base = next;
    }
  }

  async #write(transaction: Transaction<"readwrite">, next: SyncState): Promise<void> {
    const chats = transaction.objectStore("chats");
    const steps = transaction.objectStore("steps");
    const stored = await chats.get(this.#key);
    // Writing it again would undo a sign-out in another tab.
    if (!stored) throw new Error("the stored copy was erased");

    const { keep, trail } = planSave(stored.trail, this.#base, next);
    // A damaged copy may have more steps than it counts.
    if (keep === 0 || keep < stored.stepCount)
      await steps.delete(this.#range(keep, Number.POSITIVE_INFINITY));
    let index = keep;
    for (const batch of batches(next.steps.slice(keep))) {
      await Promise.all(batch.map((step) => steps.put(JSON.stringify(step.item), [...this.#key, index++])));
    }
    const record = this.#record(next, trail);
    await chats.put(record);
    // A list's read of the copies waits for this transaction.
    if (keep === 0) announceCopy();
    // Weighing every copy is too much for each message, so it happens once per MiB.
    if (Math.ceil(record.bytes / MIB) > Math.ceil(stored.bytes / MIB)) {
      await evict(transaction, this.#key, BUDGET_BYTES);
    }
  }

  #record({ steps, cursor, ...details }: SyncState, trail: Trail): ChatRecord {
    return {
      key: this.#key,
      cursor,
      trail,
      epoch: details.epoch,
      details: JSON.stringify(details),
      stepCount: steps.length,
      bytes: steps.bytes,
      reader: this.#reader,
      usedAt: Date.now(),
    };
  }

  #range(start: number, end: number): IDBKeyRange {
    return IDBKeyRange.bound([...this.#key, start], [...this.#key, end], false, true);
  }
}
