import type { Api } from "./api.ts";
import { Poller } from "./polling.ts";
import type { Publisher } from "./publisher.ts";
import { Refusal, refusalOf } from "./refusal.ts";
import type { Replica } from "./replica.ts";
import { subscribe } from "./subscription.ts";
import { backOff } from "./time.ts";

/** A socket that lasted this long was a success, so the back-off starts over. */
const STEADY_MS = 5000;
const PROBE_TIMEOUT_MS = 10_000;
const SERVER_WILL_RETURN = [1012, 1013];

/** Keeps a chat connected: by socket whenever one opens, and else by polling. */
export class Connection {
  readonly #api: Api;
  readonly #replica: Replica;
  readonly #publisher: Publisher;
  readonly #poller: Poller;
  #polling: AbortController | undefined;
  /** Whether HTTP worked since the last socket failed. */
  #reachable = false;
  #failures = 0;
  /** Whether the last socket was refused for its token, so that the next one's refusal is final. */
  #secondToken = false;

  constructor(api: Api, replica: Replica, publisher: Publisher) {
    this.#api = api;
    this.#replica = replica;
    this.#publisher = publisher;
    this.#poller = new Poller(api, publisher, replica);
  }

  /** Runs until the publisher closes. */
  async run(): Promise<void> {
    const { signal } = this.#publisher;
    this.#publisher.subscribe(({ connection }) => {
      if (connection === "live" || connection === "closed") this.#stopPolling();
    });
    while (!signal.aborted) {
      await this.#connect().catch((error) => this.#fail(error));
      await backOff(this.#failures++, signal);
    }
  }

  async #connect(): Promise<void> {
    const started = performance.now();
    const {
      code = 0,
      reason,
      hasReceived,
      drained,
    } = await subscribe(this.#api, this.#replica, this.#publisher.signal);
    if (hasReceived) {
      this.#reachable = false;
      if (performance.now() - started >= STEADY_MS) this.#failures = 0;
    }

    const refusal = refusalOf(code - 4000, reason || "the server refused the subscription");
    if (hasReceived || !refusal) this.#secondToken = false;
    if (refusal) this.#renewOrThrow(refusal);
    await drained;
    if (this.#publisher.signal.aborted) return;

    if (hasReceived || refusal) this.#publisher.setConnection(this.#polling ? "polling" : "connecting");
    else if (SERVER_WILL_RETURN.includes(code)) throw new Error("the server is unavailable");
    else await this.#doWithoutSocket();
  }

  #renewOrThrow(refusal: Refusal): void {
    const { credentials } = this.#api;
    if (refusal.kind !== "unauthorized" || !credentials.renewable || this.#secondToken) throw refusal;
    credentials.discard();
    this.#secondToken = true;
    this.#failures = 0;
  }

  /**
   * Polling downloads the whole history, which would be a waste for a server that is only restarting. So it
   * starts when a socket fails although HTTP worked just before.
   */
  async #doWithoutSocket(): Promise<void> {
    if (this.#polling) return;
    if (!this.#reachable) {
      await this.#api.get("", { timeoutMs: PROBE_TIMEOUT_MS });
      this.#reachable = true;
      this.#failures = 0;
      return;
    }
    this.#polling = new AbortController();
    const { signal } = this.#polling;
    this.#poller.run(signal).catch((error) => signal.aborted || this.#fail(error));
  }

  #stopPolling(): void {
    this.#polling?.abort();
    this.#polling = undefined;
  }

  #fail(error: unknown): void {
    this.#stopPolling();
    this.#reachable = false;
    if (error instanceof Refusal) this.#publisher.close({ kind: error.kind, message: error.message });
    else this.#publisher.setConnection("offline");
  }
}
