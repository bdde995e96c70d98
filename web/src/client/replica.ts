import { Copy } from "./copy.ts";
import type { ChatKey } from "./database.ts";
import type { Folding } from "./folding.ts";
import { parseExact } from "./json.ts";
import type { Output } from "./output.ts";
import { begin, type Draft, extend, finish, foldedSteps, NOTHING, type Part, type Sync } from "./sync.ts";
import { finishesWithin } from "./time.ts";
import type { Cursor } from "./types.ts";

/** IndexedDB can hang, as behind a frozen tab. After this long the chat goes on without it. */
const FIND_TIMEOUT_MS = 5000;
/** An update is stored before it is shown, so that a reload never fetches what was seen. This bounds the wait. */
const STORE_WAIT_MS = 1000;

/** The browser's history of one chat: read from the stored copy, changed by updates, and stored again. */
export class Replica {
  readonly channels: readonly string[];
  readonly folding: Folding;
  /** Resolves when `cursor` is known, which is well before a long copy has been read. */
  readonly found: Promise<void>;
  /** Where to subscribe from. */
  cursor: Cursor | null = null;
  readonly #output: Output;
  #copy: Copy | undefined;
  #sync = NOTHING;
  #loaded: Promise<void> = Promise.resolve();

  /** Without a key, nothing is stored. */
  constructor(key: ChatKey | undefined, channels: readonly string[], folding: Folding, output: Output) {
    this.channels = channels;
    this.folding = folding;
    this.#output = output;
    this.found = key ? this.#load(key) : Promise.resolve();
  }

  /** Returns a function that takes one socket's messages, one at a time. If it throws, subscribe anew. */
  receiver(): (text: string) => Promise<void> {
    let draft: Draft | undefined;
    return async (text) => {
      this.#output.received(text);
      const part = parseExact<Part>(text);
      if (part.type !== "update") return;
      await this.#loaded;
      draft ??= this.#begin(part.keep ?? Number.NaN);
      const steps = foldedSteps(part) ?? (await this.folding.fold(draft.steps, text));
      draft = extend(draft, part, steps);
      if (part.more) return;
      const sync = finish(draft, part);
      draft = undefined;
      await this.#commit(sync);
    };
  }

  #begin(keep: number): Draft {
    const draft = begin(this.#sync, keep);
    if (draft) return draft;
    this.#output.count("resets");
    this.#sync = NOTHING;
    this.cursor = null;
    throw new Error("the update continues from steps that this client does not have");
  }

  async #commit(sync: Sync): Promise<void> {
    const before = this.#sync.steps;
    if (before[0] && before[0] !== sync.steps[0]) this.#output.count("resets");
    else if (before.at(-1) !== sync.steps[before.length - 1]) this.#output.count("rewinds");
    this.#sync = sync;
    this.cursor = sync.cursor;

    if (this.#copy) {
      const lagging = this.#copy.busy;
      const saved = this.#copy.save(sync);
      if (!lagging) await finishesWithin(STORE_WAIT_MS, saved);
    }
    this.#output.showLive(sync);
    // Not earlier: the module is twice the size of a long history, and would share the link with it.
    this.folding.start(() => this.#sync.steps);
  }

  async #load(key: ChatKey): Promise<void> {
    const copy = new Copy(key);
    this.#output.signal.addEventListener("abort", () => copy.close());
    const showStored = (sync: Sync) => {
      // Another page may have followed other channels.
      const asked = Object.entries(sync.channelValues).filter(([name]) => this.channels.includes(name));
      this.#output.showStored({ ...sync, channelValues: Object.fromEntries(asked) });
    };
    const { cursor, whole } = copy.load(showStored);
    if (!(await finishesWithin(FIND_TIMEOUT_MS, cursor))) return copy.close();

    this.#copy = copy;
    this.cursor = await cursor;
    this.#loaded = whole.then((sync) => {
      this.#sync = sync;
      this.cursor = sync.cursor;
      if (sync.cursor) showStored(sync);
    });
  }
}
