import { failure } from "./api.ts";
import { type Credentials, claimsOf } from "./credentials.ts";
import type { ListedChat, ListState, ListUpdate, TitlesUpdate, Wanted } from "./list-state.ts";
import { Refusal, refusalOf } from "./refusal.ts";
import { Socket } from "./socket.ts";
import { renew } from "./subscription.ts";
import { backOff } from "./time.ts";

/** A socket that lasted this long was a success, so the back-off starts over. */
const STEADY_MS = 5000;
const REQUEST_TIMEOUT_MS = 30_000;
const SERVER_WILL_RETURN = [1012, 1013];
const MAX_PAGE_ROWS = 100;

/** The list that a connection feeds. */
export interface ListReceiver {
  wanted(): Wanted;
  wantedTitles(): readonly number[];
  /** Comes before each attempt to connect, with the token that it will use. */
  presentToken(token: string): void;
  receive(update: ListUpdate, connection: "live" | "polling"): void;
  receiveTitles(update: TitlesUpdate, connection: "live" | "polling"): void;
  disconnected(connection: ListState["connection"]): void;
  refused(refusal: Refusal): void;
}

interface Options {
  readonly server: string;
  readonly owner: string | undefined;
  readonly titlesOnly: boolean | undefined;
  readonly credentials: Credentials;
  readonly signal: AbortSignal;
}

/** Keeps a list connected by a socket. Where none opens, each attempt fetches the list instead. */
export class ListConnection {
  readonly #options: Options;
  readonly #url: string;
  readonly #receiver: ListReceiver;
  #socket: Socket | undefined;
  #failures = 0;
  /** Whether the last attempt was refused for its token, so that the next refusal is final. */
  #secondToken = false;
  #waiting = new AbortController();
  /** The server finds words in one owner's chats. Of everyone's it searches the titles. */
  #searchField: "q" | "search" = "q";

  constructor(options: Options, receiver: ListReceiver) {
    this.#options = options;
    this.#url = `${options.server}/api/v4/ai/duo_workflows/workflows`;
    this.#receiver = receiver;
    options.signal.addEventListener("abort", () => this.#socket?.close());
  }

  /** Runs until the signal aborts. */
  async run(): Promise<void> {
    const { signal } = this.#options;
    while (!signal.aborted) {
      this.#waiting = new AbortController();
      await this.#connect().catch((error) => this.#fail(error));
      await backOff(this.#failures++, AbortSignal.any([signal, this.#waiting.signal]));
    }
  }

  /** Asks for what the list now wants. */
  ask(): void {
    if (this.#socket) this.#socket.send({ type: "show", ...this.#wanted() });
    if (!this.#socket?.hasReceived) this.#waiting.abort();
  }

  /** Asks for the titles that the list now wants. Without a socket, the next attempt does. */
  askForTitles(): void {
    this.#socket?.send({ type: "titles", workflows: this.#receiver.wantedTitles() });
  }

  #wanted(): object {
    const { search, ...rest } = this.#receiver.wanted();
    return { [this.#searchField]: search, ...rest };
  }

  async #connect(): Promise<void> {
    const { credentials, owner, signal } = this.#options;
    const token = await credentials.current();
    signal.throwIfAborted();
    this.#searchField = owner || claimsOf(token).owner ? "q" : "search";
    this.#receiver.presentToken(token);

    const started = performance.now();
    const { code = 0, reason, hasReceived } = await this.#subscribe(token);
    signal.throwIfAborted();
    if (hasReceived) this.#secondToken = false;
    if (hasReceived && performance.now() - started >= STEADY_MS) this.#failures = 0;
    const refusal = refusalOf(code - 4000, reason || "the server refused the list");
    if (refusal) throw refusal;
    if (hasReceived) this.#receiver.disconnected("connecting");
    else if (SERVER_WILL_RETURN.includes(code)) throw new Error("the server is unavailable");
    else await this.#fetch(token);
  }

  #fail(error: unknown): void {
    const { credentials } = this.#options;
    if (!(error instanceof Refusal)) {
      this.#receiver.disconnected("offline");
    } else if (error.kind === "unauthorized" && credentials.renewable && !this.#secondToken) {
      credentials.discard();
      this.#secondToken = true;
      this.#failures = 0;
      this.#receiver.disconnected("connecting");
    } else {
      this.#receiver.refused(error);
    }
  }

  async #subscribe(token: string): Promise<{ code?: number; reason?: string; hasReceived: boolean }> {
    const { credentials, owner, titlesOnly } = this.#options;
    const lifetime = new AbortController();
    let parts: ListUpdate[] = [];
    const onOpen = () => {
      socket.send({ type: "subscribe", token, owner, titles_only: titlesOnly, ...this.#wanted() });
      if (this.#receiver.wantedTitles().length > 0) this.askForTitles();
      if (credentials.renewable) void renew(socket, credentials, token, lifetime.signal);
    };
    const onText = (text: string) => {
      const message = JSON.parse(text);
      if (message.type === "titles") this.#receiver.receiveTitles(message, "live");
      if (message.type !== "list") return;
      parts.push(message);
      if (message.more) return;
      const whole = {
        ...message,
        search: message.q ?? message.search,
        rows: parts.flatMap(({ rows }) => rows),
      };
      parts = [];
      this.#receiver.receive(whole, "live");
    };
    let socket: Socket;
    try {
      socket = new Socket(`${this.#url}/subscribe`, onOpen, onText);
    } catch {
      return { hasReceived: false }; // The browser has no sockets, or forbids this one.
    }
    this.#socket = socket;
    const end = await socket.ended;
    this.#socket = undefined;
    lifetime.abort();
    return { ...end, hasReceived: socket.hasReceived };
  }

  async #fetch(token: string): Promise<void> {
    if (!this.#options.titlesOnly) await this.#fetchRows(token);
    const workflows = this.#receiver.wantedTitles();
    if (workflows.length > 0) {
      const response = await this.#get(`/titles?workflows=${workflows}`, token);
      this.#receiver.receiveTitles(await response.json(), "polling");
    }
    this.#secondToken = false;
  }

  async #get(path: string, token: string): Promise<Response> {
    const response = await fetch(this.#url + path, {
      headers: { authorization: `Bearer ${token}` },
      // The HTTP cache would keep a copy that `forget` cannot erase.
      cache: "no-store",
      signal: AbortSignal.any([this.#options.signal, AbortSignal.timeout(REQUEST_TIMEOUT_MS)]),
    });
    if (!response.ok) throw await listFailure(response);
    return response;
  }

  async #fetchRows(token: string): Promise<void> {
    const { owner } = this.#options;
    const { search, count, only_archived } = this.#receiver.wanted();
    const rows: ListedChat[] = [];
    let cursor: string | null = "";
    while (cursor !== null && rows.length < count) {
      const perPage = String(Math.min(MAX_PAGE_ROWS, count - rows.length));
      const query: URLSearchParams = new URLSearchParams({
        brief: "true",
        [this.#searchField]: search,
        cursor,
        per_page: perPage,
      });
      if (only_archived) query.set("archived", "only");
      if (owner !== undefined) query.set("owner", owner);
      const response = await this.#get(`?${query}`, token);
      rows.push(...(await response.json()));
      cursor = response.headers.get("x-next-cursor");
    }
    this.#receiver.receive(
      { reset: true, rows, removed: [], has_more: cursor !== null, search, count, only_archived },
      "polling",
    );
  }
}

async function listFailure(response: Response): Promise<Error> {
  const { code, message } =
    (await response
      .clone()
      .json()
      .catch(() => null)) ?? {};
  return code === "not_an_owner" ? new Refusal("unauthorized", message) : failure(response);
}
