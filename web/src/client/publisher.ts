import { Drafts, NO_DRAFTS, type RunUpdate } from "./drafts.ts";
import { NO_FEEDBACK } from "./feedback.ts";
import { byteLength, equalJSON } from "./json.ts";
import { Listeners } from "./listeners.ts";
import { MessageList } from "./message-list.ts";
import { reuseEqual } from "./reuse.ts";
import type { SyncState } from "./sync.ts";
import type { ChatError, ChatState, ChatStats, Message } from "./types.ts";

type PolledContent = Pick<ChatState, "messages" | "incomplete" | "channelValues" | "epoch" | "feedback">;

const BLANK = {
  messages: [],
  source: "none",
  incomplete: false,
  channelValues: {},
  feedback: NO_FEEDBACK,
  cursor: null,
  epoch: 0,
  run: null,
  drafts: NO_DRAFTS,
} as const;

/** Turns what the stored copy, the socket and HTTP bring into one ChatState, and tells the listeners. */
export class Publisher {
  state: ChatState = {
    ...BLANK,
    fold: "server",
    connection: "connecting",
    error: null,
    stats: { bytesReceived: 0, historyBytes: 0, rewinds: 0, resets: 0 },
  };
  /** Ahead of `state.stats`: a count alone is not worth waking the listeners for. */
  #stats: ChatStats = this.state.stats;
  readonly #listeners = new Listeners<ChatState>();
  readonly #messageList = new MessageList();
  readonly #drafts = new Drafts();
  readonly #lifetime = new AbortController();
  /** Aborts on closing, after which the state never changes. */
  readonly signal = this.#lifetime.signal;

  subscribe(listener: (state: ChatState) => void): () => void {
    return this.#listeners.add(listener);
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

  showStored(sync: SyncState): void {
    if (this.state.source !== "live") this.#showSync(sync, { source: "stored" });
  }

  showLive(sync: SyncState): void {
    this.#showSync(sync, { source: "live", connection: "live" });
  }

  /** A change of the run shows at once. Text only gathers, until `showRun` or the next change. */
  noteRun(runUpdate: RunUpdate): void {
    this.#drafts.apply(runUpdate);
    if (this.#drafts.run !== this.state.run) this.showRun();
  }

  showRun(): void {
    this.#change(this.#present());
  }

  showPolled(content: PolledContent, historyBytes: number, runUpdate: RunUpdate): void {
    const { messages, incomplete, channelValues, epoch, feedback } = content;
    this.#stats = { ...this.#stats, historyBytes };
    this.#drafts.apply(runUpdate);
    if (messages !== this.state.messages) this.#drafts.hideReplacedBy(messages);
    this.#change({
      ...this.#present(),
      source: "live",
      connection: "polling",
      cursor: null,
      messages: reuseEqual(messages, this.state.messages),
      incomplete,
      epoch,
      feedback: equalJSON(feedback, this.state.feedback) ? this.state.feedback : feedback,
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
    this.#listeners.notify(this.state);
    this.#listeners.clear();
  }

  #showSync(sync: SyncState, changes: Partial<ChatState>): void {
    const { cursor, incomplete, channelValues, epoch = 0, feedback = NO_FEEDBACK } = sync;
    this.#stats = { ...this.#stats, historyBytes: sync.steps.bytes };
    const messages = this.#messageList.update(sync, this.state.messages);
    this.#drafts.hideReplacedBy(this.#messageList.arrived);
    this.#change({
      messages,
      cursor,
      epoch,
      incomplete,
      channelValues,
      feedback,
      ...this.#present(),
      ...changes,
    });
  }

  #present(): Pick<ChatState, "run" | "drafts"> {
    return { run: this.#drafts.run, drafts: this.#drafts.list() };
  }

  #change(changes: Partial<ChatState>): void {
    const keys = Object.keys(changes) as (keyof ChatState)[];
    if (this.signal.aborted || keys.every((key) => changes[key] === this.state[key])) return;
    this.state = { ...this.state, ...changes, stats: this.#stats };
    this.#listeners.notify(this.state);
  }
}
