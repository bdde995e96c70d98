import type { Api } from "./api.ts";
import { isShare } from "./credentials.ts";
import type { RunUpdate } from "./drafts.ts";
import { parseExact } from "./json.ts";
import type { Publisher } from "./publisher.ts";
import type { Replica } from "./replica.ts";
import { pause } from "./time.ts";
import type { ChatState, Message } from "./types.ts";

const POLL_INTERVAL_MS = 2000;
/** While a run works, so that its answer grows before the reader's eyes. */
const BUSY_INTERVAL_MS = 500;
/** A screenful. The socket sends these again, so more would only slow the first visit. */
const PREVIEW_MESSAGES = 20;

interface Messages {
  readonly messages: readonly Message[];
  readonly incomplete: boolean;
}

/** Shows the newest messages while the socket brings the whole history. */
export async function preview(api: Api, publisher: Publisher): Promise<void> {
  const { text = "" } = await api.get(`/messages?last=${PREVIEW_MESSAGES}`);
  publisher.received(text);
  const { messages, incomplete } = parseExact<Messages>(text);
  publisher.showPreview(messages, incomplete);
}

/** Follows a chat without a socket. Of the channels, HTTP gives a reader only `status`. */
export class Poller {
  readonly #api: Api;
  readonly #publisher: Publisher;
  readonly #replica: Replica;
  /** The ETag of the messages on show, if they came from here. */
  #etag: string | undefined;

  constructor(api: Api, publisher: Publisher, replica: Replica) {
    this.#api = api;
    this.#publisher = publisher;
    this.#replica = replica;
  }

  /** Polls until `signal` aborts, and rejects when a request fails. */
  async run(signal: AbortSignal): Promise<void> {
    // A socket has changed the messages since the last poll.
    if (this.#publisher.state.cursor) this.#etag = undefined;
    while (!signal.aborted) {
      // The run comes first: a draft that it no longer has is then sure to be among the messages.
      const runUpdate = await this.#fetchRun();
      const [{ text, etag }, details] = await Promise.all([
        this.#api.get("/messages", { etag: this.#etag }),
        this.#details(),
      ]);
      if (signal.aborted) return;
      if (text !== undefined) {
        const historyBytes = this.#publisher.received(text);
        const { messages, incomplete } = parseExact<Messages>(text);
        this.#publisher.showPolled({ messages, incomplete, ...details }, historyBytes, runUpdate);
        this.#replica.eraseCopyUnlessIn(messages);
      } else {
        this.#publisher.showPolled(
          { ...this.#publisher.state, ...details },
          this.#publisher.state.stats.historyBytes,
          runUpdate,
        );
      }
      this.#etag = etag;
      await pause(runUpdate.run?.state === "running" ? BUSY_INTERVAL_MS : POLL_INTERVAL_MS, signal);
    }
  }

  async #fetchRun(): Promise<RunUpdate> {
    if (isShare(await this.#api.credentials.current())) return { run: null, whole: true, changes: [] };
    const { text = "" } = await this.#api.get("/run");
    const { run, drafts } = parseExact<{ run: RunUpdate["run"]; drafts: RunUpdate["changes"] }>(text);
    return { run, whole: true, changes: drafts };
  }

  async #details(): Promise<Pick<ChatState, "channelValues" | "epoch" | "feedback">> {
    const { text = "" } = await this.#api.get("");
    const {
      status = null,
      epoch = 0,
      feedback = [],
    } = parseExact<{ status?: unknown } & Partial<ChatState>>(text);
    const showsStatus = status !== null && this.#replica.channels.includes("status");
    return { channelValues: showsStatus ? { status } : {}, epoch, feedback };
  }
}
