// A list's first rows in IndexedDB. They are a record among the chats' copies, so that `forget` erases them.
import { claimsOf } from "./credentials.ts";
import { type ChatKey, type ChatRecord, emptyRecord, type Transaction, transactOnce } from "./database.ts";
import type { ListedChat } from "./list-state.ts";
import { readerOf } from "./reader.ts";

/** No workflow's id starts so. */
const LIST_PREFIX = "list:";
/** A tall screenful. */
const STORED_ROWS = 40;

/** Names whose list a token opens. `asked` is the owner that the service token asks for, if any. */
export function listName(token: string, asked: string | undefined): string {
  const { owner } = claimsOf(token);
  return LIST_PREFIX + JSON.stringify(typeof owner === "string" ? [owner] : [null, asked ?? null]);
}

/** One list's copy. It never throws: without storage the list goes on from memory. */
export class StoredList {
  readonly #key: ChatKey;
  #wanted: { token: string; chats: readonly ListedChat[] } | undefined;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(server: string, name: string) {
    this.#key = [server, name];
  }

  /** Returns the rows, if the token is an unexpired one of their owner's, or the one that stored them. */
  async load(token: string): Promise<ListedChat[] | undefined> {
    const unexpired = Number(claimsOf(token).exp) * 1000 > Date.now();
    const record = await this.#enqueue(() =>
      change(async (store) => {
        // Only this ever creates the record, so that a list that is open cannot undo a sign-out.
        const found = (await store.get(this.#key)) ?? emptyRecord(this.#key);
        await store.put({ ...found, usedAt: Date.now() });
        return found;
      }),
    );
    const { owner, digest } = await readerOf(token, this.#key[1]);
    const maySee = (unexpired && typeof owner === "string") || (digest && digest === record?.reader?.digest);
    return record && maySee ? rowsIn(record) : undefined;
  }

  /** While a write is under way, only the latest call is kept for the next. */
  save(token: string, chats: readonly ListedChat[]): void {
    const alreadyQueued = this.#wanted !== undefined;
    this.#wanted = { token, chats };
    if (!alreadyQueued) void this.#enqueue(() => this.#saveWanted());
  }

  erase(): void {
    void this.#enqueue(() => change((store) => store.delete(this.#key)));
  }

  async #saveWanted(): Promise<void> {
    const { token = "", chats = [] } = this.#wanted ?? {};
    this.#wanted = undefined;
    const reader = await readerOf(token, this.#key[1]);
    const details = JSON.stringify(chats.slice(0, STORED_ROWS));
    const record = { ...emptyRecord(this.#key), details, bytes: details.length, reader };
    await change(async (store) => {
      if (await store.getKey(this.#key)) await store.put(record);
    });
  }

  #enqueue<Result>(work: () => Promise<Result>): Promise<Result | undefined> {
    const done = this.#queue.then(work).catch(() => undefined);
    this.#queue = done;
    return done;
  }
}

const recordsOf = (transaction: Transaction<"readwrite">) => transaction.objectStore("chats");

function change<Result>(work: (records: ReturnType<typeof recordsOf>) => Promise<Result>): Promise<Result> {
  return transactOnce("readwrite", (transaction) => work(recordsOf(transaction)));
}

/** Undefined for a chat's record, and for one that is still empty, or damaged. */
export function rowsIn({ details }: ChatRecord): ListedChat[] | undefined {
  try {
    const rows: ListedChat[] = JSON.parse(details);
    return rows.every(({ id, updated_at }) => id > 0 && Date.parse(updated_at) >= 0) ? rows : undefined;
  } catch {
    return undefined;
  }
}

/** Takes rows out of a server's stored lists. */
export async function eraseFromLists(
  transaction: Transaction<"readwrite">,
  server: string,
  isOutdated: (row: ListedChat) => boolean,
): Promise<void> {
  const store = recordsOf(transaction);
  for (const record of await store.getAll(IDBKeyRange.bound([server, LIST_PREFIX], [server, []]))) {
    const rows = rowsIn(record) ?? [];
    const kept = rows.filter((row) => !isOutdated(row));
    if (kept.length < rows.length) await store.put({ ...record, details: JSON.stringify(kept) });
  }
}
