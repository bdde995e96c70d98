// What an application does with chatfold, whatever kind of agent it has.
import { Drain } from "./drain.ts";
import { forBrowser, logError } from "./error.ts";
import { type Fields, fieldsOf } from "./fields.ts";
import { Http, type Transport } from "./http.ts";
import { type Begun, type EndState, Turns } from "./turns.ts";

export interface ClientOptions {
  /** The server's address, such as `http://127.0.0.1:8080`. */
  url: string;
  /** The server's service token. */
  token: string;
  /** Goes before each thread id to make its workflow's key. None by default. */
  prefix?: string;
  /** How often a request is repeated while the server is busy or unreachable: 6 times by default. */
  retries?: number;
  /** Makes every request, as for a proxy. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

/** What `<chatfold-panel>` needs to show one thread. */
export interface ReaderAccess {
  workflow: number;
  /** Reads this chat and nothing else, so it may go to a browser. */
  token: string;
  expiresAt: Date;
}

/** What `<chatfold-list>` needs to show an owner's chats. */
export interface OwnerAccess {
  /** Lists and reads this owner's chats and nothing else, so it may go to that user's browser. */
  token: string;
  expiresAt: Date;
}

export interface OwnerAccessOptions {
  ttlSeconds?: number;
  /** Lets the token also post actions, to a server that has `--agent`. */
  act?: boolean;
}

/** A field that is left out stays as it is, and null removes one. */
export interface ThreadDescription {
  owner?: string | null;
  /** It never replaces a title that the user gave, though null removes that too. */
  title?: string | null;
  /** For the application: no reader sees it. */
  metadata?: Record<string, unknown> | null;
}

export interface FailureOptions {
  /** What readers are told of an exception. By default they learn only that the run failed. */
  errorText?: (error: unknown) => string | undefined;
  /** Gets what a run threw. By default its type and its stack go to the console, and not its text. */
  onError?: (error: unknown) => void;
}

export interface Outcome<Result = unknown> {
  state: EndState;
  result?: Result;
  /** What the run threw, if it failed. */
  error?: unknown;
}

/** Fit to be the reply to the browser. */
export interface Accepted {
  workflow: number;
  /** The id of the action's run, if it has one. */
  run?: string;
  /** What a `share` action made. */
  share?: Begun["share"];
  /** The thread that the action was for. Like `done`, it is left out of the JSON. */
  readonly threadId: string;
  /** Resolves at the end of the run that this call began, or with nothing if it began none. It never rejects. */
  readonly done: Promise<Outcome | undefined>;
}

interface Token {
  token: string;
  expires_at: string;
}

export class Client {
  readonly http: Http;
  readonly turns: Turns;
  readonly drain = new Drain();
  readonly prefix: string;

  /** `transport` makes the requests unless the application gives a `fetch`. */
  constructor({ url, token, prefix = "", retries = 6, fetch }: ClientOptions, transport?: Transport) {
    this.http = new Http(url, token, retries, fetch, transport);
    this.turns = new Turns(this.http);
    this.prefix = prefix;
  }

  keyOf(threadId: unknown): string {
    if (typeof threadId !== "number" && (typeof threadId !== "string" || threadId === "")) {
      throw new TypeError(
        "chatfold: thread_id must be a string that is not empty; a graph takes it in configurable",
      );
    }
    return this.prefix + threadId;
  }

  /** The fields by which the server finds whichever of an owner's chats an action names. */
  chatsOf(owner: unknown): Fields {
    if (typeof owner !== "string" || owner === "")
      throw new TypeError("chatfold: owner must be a string that is not empty");
    return { owner, prefix: this.prefix };
  }

  /** Does the work of an action, and words its failure for the browser. */
  async act(action: unknown, work: () => Promise<Accepted>): Promise<Accepted> {
    try {
      // A run that is under way can still be stopped while its process drains.
      return await (fieldsOf(action).type === "stop" ? work() : this.drain.admit(work));
    } catch (error) {
      throw forBrowser(error);
    }
  }

  accepted(
    { workflow, key, run, share }: Begun,
    done: Accepted["done"] = Promise.resolve(undefined),
  ): Accepted {
    const hidden = { done: { value: done }, threadId: { value: key.slice(this.prefix.length) } };
    return Object.defineProperties({ workflow, run, ...(share && { share }) }, hidden) as Accepted;
  }

  /** Creates the thread's workflow, with these `fields`, if there is none. */
  async ensure(threadId: string, fields: object = {}): Promise<number> {
    const body = { ...fields, key: this.keyOf(threadId) };
    return (await this.http.request<{ id: number }>("POST", "", { body })).id;
  }

  async readerAccess(workflow: number, { ttlSeconds }: { ttlSeconds?: number }): Promise<ReaderAccess> {
    return { workflow, ...(await this.#token(`/${workflow}/tokens`, { ttl_seconds: ttlSeconds })) };
  }

  ownerAccess(owner: string, { ttlSeconds, act }: OwnerAccessOptions): Promise<OwnerAccess> {
    return this.#token("/tokens", { owner, act, ttl_seconds: ttlSeconds });
  }

  async describe(threadId: string, { owner, title, metadata }: ThreadDescription): Promise<void> {
    const body = { owner, title, metadata };
    await this.http.request("PATCH", `/${await this.ensure(threadId, body)}`, { body });
  }

  async #token(path: string, body: object): Promise<OwnerAccess> {
    const { token, expires_at } = await this.http.request<Token>("POST", path, { body });
    return { token, expiresAt: new Date(expires_at) };
  }
}

export function report(error: unknown, { onError = logError }: FailureOptions): void {
  Promise.resolve(error).then(onError).catch(logError);
}

export function textForReaders(error: unknown, { errorText }: FailureOptions): string | undefined {
  const MAX_LENGTH = 1000;
  try {
    return errorText?.(error)?.slice(0, MAX_LENGTH);
  } catch {
    return undefined; // The run has failed either way.
  }
}
