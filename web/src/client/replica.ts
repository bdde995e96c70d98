import type { ChatKey } from "./database.ts";
import type { RunUpdate } from "./drafts.ts";
import type { Folding } from "./folding.ts";
import { sharedSteps } from "./history.ts";
import { equalJSON, parseExact } from "./json.ts";
import type { Publisher } from "./publisher.ts";
import { StoredChat } from "./stored-chat.ts";
import {
  begin,
  EMPTY_SYNC,
  extend,
  finish,
  foldedSteps,
  type PartialUpdate,
  type SyncState,
  type UpdatePart,
} from "./sync.ts";
import { finishesWithin, nextTask } from "./time.ts";
import type { Cursor, Message } from "./types.ts";

/** IndexedDB can hang, as behind a frozen tab. After this long the chat goes on without it. */
const FIND_TIMEOUT_MS = 5000;
/** An update is stored before it is shown, so that a reload never fetches what was seen. This bounds the wait. */
const STORE_WAIT_MS = 1000;
/** A socket message of this length gets a task of its own. */
const LONG_TEXT = 32 * 1024;

/** The browser's history of one chat: read from the stored copy, changed by updates, and stored again. */
export class Replica {
  readonly channels: readonly string[];
  readonly folding: Folding;
  /** Resolves when `cursor` is known, which is well before a long copy has been read. */
  readonly found: Promise<void>;
  /** Where to subscribe from. */
  cursor: Cursor | null = null;
  readonly #publisher: Publisher;
  readonly #stored: StoredChat | undefined;
  #sync = EMPTY_SYNC;
  #loaded: Promise<void> = Promise.resolve();
  /** What has been read of the stored copy, while it waits for a token that may see it. */
  #unshown: SyncState | undefined;
  #mayShowStored = false;

  /** Without a key, nothing is stored. */
  constructor(key: ChatKey | undefined, channels: readonly string[], folding: Folding, publisher: Publisher) {
    this.channels = channels;
    this.folding = folding;
    this.#publisher = publisher;
    this.#stored = key && new StoredChat(key);
    this.found = this.#stored ? this.#load(this.#stored) : Promise.resolve();
  }

  /** Takes the token that is about to go to the server, once `found` has resolved. */
  async presentToken(token: string): Promise<void> {
    const admitted = await this.#stored?.presentToken(token);
    if (!admitted) return;
    this.#mayShowStored = true;
    if (this.#unshown) this.#showStored(this.#unshown);
  }

  /** Returns a function that takes one socket's messages, a batch at a time. If it throws, subscribe anew. */
  receiver(): (texts: readonly string[]) => Promise<void> {
    let update: PartialUpdate | undefined;
    const receive = async (text: string) => {
      this.#publisher.received(text);
      const message = parseExact<UpdatePart | (RunUpdate & { type: "run" })>(text);
      if (message.type === "run") return this.#publisher.noteRun(message);
      if (message.type !== "update") return;
      await this.#loaded;
      update ??= this.#begin(message.keep ?? Number.NaN);
      const steps = foldedSteps(message) ?? (await this.folding.fold(update.steps, text));
      update = extend(update, message, steps);
      if (message.more) return;
      const sync = finish(update, message);
      update = undefined;
      await this.#commit(sync);
    };
    return async (texts) => {
      for (const text of texts) {
        if (text.length > LONG_TEXT) await nextTask();
        if (this.#publisher.signal.aborted) return;
        await receive(text);
      }
      this.#publisher.showRun();
    };
  }

  /** Polling cannot update the stored copy. So a copy with text that the poll lacks, as after a redaction, goes. */
  eraseCopyUnlessIn(polled: readonly Message[]): void {
    void this.#loaded.then(() => {
      const { steps, channelValues, feedback } = this.#sync;
      const uncounted = (message: Message | undefined) => ({ ...message, alternative_count: 0 });
      const confirmed =
        steps.edits === 0 &&
        !feedback?.some(({ comment }) => comment) &&
        Object.keys(channelValues).every((name) => name === "status") &&
        steps
          .slice()
          .flatMap((step) => step.item.entries)
          .every((entry, index) => equalJSON(uncounted(entry), uncounted(polled[index])));
      if (!confirmed) void this.#stored?.save(EMPTY_SYNC);
    });
  }

  #begin(keep: number): PartialUpdate {
    const update = begin(this.#sync, keep);
    if (update) return update;
    this.#publisher.count("resets");
    this.#sync = EMPTY_SYNC;
    this.cursor = null;
    throw new Error("the update continues from steps that this client does not have");
  }

  async #commit(sync: SyncState): Promise<void> {
    const before = this.#sync.steps;
    const kept = sharedSteps(before, sync.steps);
    if (kept < before.length) this.#publisher.count(kept === 0 ? "resets" : "rewinds");
    this.#sync = sync;
    this.cursor = sync.cursor;
    this.#unshown = undefined;

    if (this.#stored) {
      const lagging = this.#stored.busy;
      const saved = this.#stored.save(sync);
      if (!lagging) await finishesWithin(STORE_WAIT_MS, saved);
    }
    this.#publisher.showLive(sync);
    // Not earlier: the module is twice the size of a long history, and would slow its download.
    this.folding.start(() => this.#sync.steps);
  }

  async #load(stored: StoredChat): Promise<void> {
    this.#publisher.signal.addEventListener("abort", () => stored.close());
    const { cursor, whole } = stored.load((newest) => this.#showStored(newest));
    if (!(await finishesWithin(FIND_TIMEOUT_MS, cursor))) return stored.close();

    this.cursor = await cursor;
    this.#loaded = whole.then((sync) => {
      this.#sync = sync;
      this.cursor = sync.cursor;
      if (sync.cursor) this.#showStored(sync);
    });
  }

  #showStored(sync: SyncState): void {
    this.#unshown = this.#mayShowStored ? undefined : sync;
    if (!this.#mayShowStored) return;
    // Another page may have followed other channels.
    const asked = Object.entries(sync.channelValues).filter(([name]) => this.channels.includes(name));
    this.#publisher.showStored({ ...sync, channelValues: Object.fromEntries(asked) });
  }
}
