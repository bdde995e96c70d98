// A stored chat that is not open has no socket to tell it of a redaction or a deletion. So a list follows the
// titles of all that are stored, and erases those whose epoch has risen or that are gone.
import { claimsOf } from "./credentials.ts";
import { type ChatRecord, holdsChat, keysUnder, STORED_CHANNEL, transactOnce } from "./database.ts";
import { eraseCopies, eraseRedacted } from "./forget.ts";
import type { ChatTitle } from "./list-state.ts";
import { maySee, readerOf } from "./reader.ts";
import { rowsIn } from "./stored-list.ts";
import { erasePosted, eraseUnsent } from "./unsent.ts";

/** Checks one server's stored copies for one list. It never throws: without storage there is nothing to erase. */
export class CopyChecker {
  /** The ids of the stored chats, the most recently used first. */
  chats: readonly number[] = [];
  /** The ids in the stored lists. */
  listed: readonly number[] = [];
  readonly #server: string;
  readonly #changed: () => void;
  #records: readonly ChatRecord[] = [];
  /** The epochs of the chats that the server has let this list see. */
  readonly #epochs = new Map<number, number>();

  /** Calls `changed` whenever it has read what is stored, until `signal` aborts. */
  constructor(server: string, changed: () => void, signal: AbortSignal) {
    this.#server = server;
    this.#changed = changed;
    if (!globalThis.indexedDB) return;
    const tabs = new BroadcastChannel(STORED_CHANNEL);
    tabs.onmessage = () => void this.read();
    signal.addEventListener("abort", () => tabs.close());
    void this.read();
  }

  async read(): Promise<void> {
    const records = await transactOnce("readonly", (transaction) =>
      transaction.objectStore("chats").getAll(keysUnder([this.#server])),
    ).catch(() => []);
    this.#records = records.filter(holdsChat).sort((a, b) => b.usedAt - a.usedAt);
    this.chats = this.#records.map(({ key }) => Number(key[1]));
    this.listed = records.flatMap((record) => rowsIn(record) ?? []).map(({ id }) => id);
    // A tab that lags may have stored a chat as it was before a redaction that is already known here.
    for (const { key, epoch = 0 } of this.#records) {
      const known = this.#epochs.get(Number(key[1])) ?? 0;
      if (known > epoch) this.#eraseRedacted(key[1], known);
    }
    this.#changed();
  }

  /** Forgets which chats were the last user's. */
  changeUser(): void {
    this.#epochs.clear();
  }

  /** Takes the rows of this user's stored list. */
  noteOwn(rows: readonly ChatTitle[]): void {
    for (const { id } of rows) this.#epochs.set(id, this.#epochs.get(id) ?? 0);
  }

  /** Takes rows that the server has sent for this list's user. */
  check(rows: readonly ChatTitle[]): void {
    for (const { id, epoch = 0 } of rows) {
      if (epoch > (this.#epochs.get(id) ?? 0)) this.#eraseRedacted(String(id), epoch);
      this.#epochs.set(id, epoch);
    }
  }

  /** To a token, another user's chat is gone too. Its copy stays, as that user may have a tab of their own. */
  async eraseGone(ids: readonly number[], token: string): Promise<void> {
    const isService = claimsOf(token).exp === undefined;
    for (const id of ids) {
      const workflow = String(id);
      const storedBy = this.#records.find(({ key }) => key[1] === workflow)?.reader;
      const wasOwn = isService || this.#epochs.delete(id);
      if (!wasOwn && !maySee(token, workflow, await readerOf(token, workflow), storedBy)) continue;
      eraseUnsent([this.#server, workflow]);
      eraseCopies([this.#server, workflow]).catch(() => {});
    }
  }

  #eraseRedacted(workflow: string, epoch: number): void {
    eraseRedacted(this.#server, workflow, epoch).then(
      (hadCopy) => hadCopy && erasePosted([this.#server, workflow]),
      () => {},
    );
  }
}
