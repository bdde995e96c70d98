import { byteLength, equalJSON } from "./json.ts";
import { keepIdentity, show } from "./show.ts";
import { totalBytes } from "./steps.ts";
import type { Sync } from "./sync.ts";
import type { ChatError, ChatState, ChatStats, Message } from "./types.ts";

type Content = Pick<ChatState, "messages" | "incomplete" | "channelValues">;

const BLANK = { messages: [], source: "none", incomplete: false, channelValues: {}, cursor: null } as const;

/** Turns what the stored copy, the socket and HTTP bring into one ChatState, and tells the listeners. */
export class Output {
  state: ChatState = {
    ...BLANK,
    fold: "server",
    connection: "connecting",
    error: null,
    stats: { bytesReceived: 0, historyBytes: 0, rewinds: 0, resets: 0 },
  };
  /** Ahead of `state.stats`: a count alone is not worth waking the listeners for. */
  #stats: ChatStats = this.state.stats;
  readonly #listeners = new Set<(state: ChatState) => void>();
  readonly #lifetime = new AbortController();
  /** Aborts on closing, after which the state never changes. */
  readonly signal = this.#lifetime.signal;

  subscribe(listener: (state: ChatState) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Counts text from the server, and returns its size. */
  received(text: string): number {
    const bytes = byteLength(text);
    this.count("bytesReceived", bytes);
    return bytes;
  }

  count(stat: keyof ChatStats, amount = 1): void {
    this.#stats = { ...this.#stats, [stat]: this.#stats[stat] + amount };
  }

  showPreview(messages: readonly Message[], incomplete: boolean): void {
    if (this.state.source === "none") this.#change({ source: "preview", messages, incomplete });
  }

  showStored(sync: Sync): void {
    if (this.state.source !== "live") this.#showSync(sync, { source: "stored" });
  }

  showLive(sync: Sync): void {
    this.#showSync(sync, { source: "live", connection: "live" });
  }

  showPolled({ messages, incomplete, channelValues }: Content, historyBytes: number): void {
    this.#stats = { ...this.#stats, historyBytes };
    this.#change({
      source: "live",
      connection: "polling",
      cursor: null,
      messages: keepIdentity(messages, this.state.messages),
      incomplete,
      channelValues: equalJSON(channelValues, this.state.channelValues)
        ? this.state.channelValues
        : channelValues,
    });
  }

  setConnection(connection: ChatState["connection"]): void {
    this.#change({ connection });
  }

  setFold(fold: ChatState["fold"]): void {
    this.#change({ fold });
  }

  /** With an error, whoever is looking may not be entitled to the messages, so they go. */
  close(error?: ChatError): void {
    if (this.signal.aborted) return;
    this.#stats = error ? { ...this.#stats, historyBytes: 0 } : this.#stats;
    this.state = {
      ...this.state,
      ...(error && { ...BLANK, error }),
      connection: "closed",
      stats: this.#stats,
    };
    this.#lifetime.abort();
    this.#notify();
    this.#listeners.clear();
  }

  #showSync(sync: Sync, changes: Partial<ChatState>): void {
    const { cursor, incomplete, channelValues } = sync;
    this.#stats = { ...this.#stats, historyBytes: totalBytes(sync.steps) };
    this.#change({
      messages: show(sync, this.state.messages),
      cursor,
      incomplete,
      channelValues,
      ...changes,
    });
  }

  #change(changes: Partial<ChatState>): void {
    const keys = Object.keys(changes) as (keyof ChatState)[];
    if (this.signal.aborted || keys.every((key) => changes[key] === this.state[key])) return;
    this.state = { ...this.state, ...changes, stats: this.#stats };
    this.#notify();
  }

  #notify(): void {
    for (const listener of this.#listeners) {
      try {
        listener(this.state);
      } catch (error) {
        reportError(error); // A listener's bug must not pass for a broken link.
      }
    }
  }
}
