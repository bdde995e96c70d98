import type { Api } from "./api.ts";
import { parseExact } from "./json.ts";
import type { Output } from "./output.ts";
import { pause } from "./time.ts";
import type { Message } from "./types.ts";

const POLL_INTERVAL_MS = 2000;
/** A screenful. The socket sends these again, so more would only slow the first visit. */
const PREVIEW_MESSAGES = 20;

interface Messages {
  readonly messages: readonly Message[];
  readonly incomplete: boolean;
}

/** Shows the newest messages while the socket brings the whole history. */
export async function preview(api: Api, output: Output): Promise<void> {
  const { text = "" } = await api.get(`/messages?last=${PREVIEW_MESSAGES}`);
  output.received(text);
  const { messages, incomplete } = parseExact<Messages>(text);
  output.showPreview(messages, incomplete);
}

/** Follows a chat without a socket. Of the channels, HTTP gives a reader only `status`. */
export class Poller {
  readonly #api: Api;
  readonly #output: Output;
  readonly #wantsStatus: boolean;
  /** The ETag of the messages on show, if they came from here. */
  #etag: string | undefined;

  constructor(api: Api, output: Output, channels: readonly string[]) {
    this.#api = api;
    this.#output = output;
    this.#wantsStatus = channels.includes("status");
  }

  /** Polls until `signal` aborts, and rejects when a request fails. */
  async run(signal: AbortSignal): Promise<void> {
    // A socket has changed the messages since the last poll.
    if (this.#output.state.cursor) this.#etag = undefined;
    while (!signal.aborted) {
      const [{ text, etag }, channelValues] = await Promise.all([
        this.#api.get("/messages", { etag: this.#etag }),
        this.#channelValues(),
      ]);
      if (signal.aborted) return;
      if (text !== undefined) {
        const historyBytes = this.#output.received(text);
        const { messages, incomplete } = parseExact<Messages>(text);
        this.#output.showPolled({ messages, incomplete, channelValues }, historyBytes);
      } else {
        this.#output.showPolled(
          { ...this.#output.state, channelValues },
          this.#output.state.stats.historyBytes,
        );
      }
      this.#etag = etag;
      await pause(POLL_INTERVAL_MS, signal);
    }
  }

  async #channelValues(): Promise<Record<string, unknown>> {
    if (!this.#wantsStatus) return {};
    const { text = "" } = await this.#api.get("");
    const { status = null } = parseExact<{ status?: unknown }>(text);
    return status === null ? {} : { status };
  }
}
