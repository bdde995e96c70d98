import type { ChatKey } from "./database.ts";
import { NO_RUN, type RunNews } from "./drafts.ts";
import type { Folding } from "./folding.ts";
import { sharedSteps } from "./history.ts";
import { equalJSON, parseExact } from "./json.ts";
import type { Publisher } from "./publisher.ts";
import { StoredChat } from "./stored-chat.ts";
import {
  begin,
  extend,
  finish,
  foldedSteps,
  NOTHING,
  type Part,
  type PartialUpdate,
  type Sync,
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
  #sync = NOTHING;
  #loaded: Promise<void> = Promise.resolve();
  /** What has been read of the stored copy, while it waits for a token that may see it. */
  #unshown: Sync | undefined;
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
    let features: readonly string[] = [];
    const receive = async (text: string) => {
      this.#publisher.received(text);
      const message = parseExact<Part | (RunNews & { type: "run" })>(text);
      if (message.type === "run") return this.#publisher.noteRun(message);
      if (message.type !== "update") return;
      features = message.features ?? features;
      await this.#loaded;
      update ??= this.#begin(message.keep ?? Number.NaN);
      const steps = foldedSteps(message) ?? (await this.folding.fold(update.steps, text));
      update = extend(update, message, steps);
      if (message.more) return;
      const sync = finish(update, message);
      update = undefined;
      await this.#commit(sync);
      // An older node would never say that the run which a newer one showed has ended.
      if (!features.includes("runs")) this.#publisher.noteRun(NO_RUN);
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
      const { steps, channelValues } = this.#sync;
      const uncounted = (message: Message | undefined) => ({ ...message, alternative_count: 0 });
      const confirmed =
        steps.edits === 0 &&
        Object.keys(channelValues).every((name) => name === "status") &&
        steps
          .slice()
          .flatMap((step) => step.item.entries)
          .every((entry, index) => equalJSON(uncounted(entry), uncounted(polled[index])));
      if (!confirmed) void this.#stored?.save(NOTHING);
    });
  }

  #begin(keep: number): PartialUpdate {
    const update = begin(this.#sync, keep);
    if (update) return update;
    this.#publisher.count("resets");
    this.#sync = NOTHING;
    this.cursor = null;
    throw new Error("the update continues from steps that this client does not have");
  }

  async #commit(sync: Sync): Promise<void> {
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

  #showStored(sync: Sync): void {
    this.#unshown = this.#mayShowStored ? undefined : sync;
    if (!this.#mayShowStored) return;
    // Another page may have followed other channels.
    const asked = Object.entries(sync.channelValues).filter(([name]) => this.channels.includes(name));
    this.#publisher.showStored({ ...sync, channelValues: Object.fromEntries(asked) });
  }
}
