// Sends the writes of one invocation or run in order, and in one request as many as have gathered.
import { ChatfoldError } from "../agent/error.ts";
import { fieldsOf } from "../agent/fields.ts";

/** How long a write that nobody waits for may wait for others. */
export const GATHER_MS = 20;
/** Under the megabyte that proxies take by default, also if most characters need three bytes. */
const MAX_LENGTH = 300_000;
const MAX_WRITES = 100;

export interface Write<Reply = unknown> {
  kind: "checkpoint" | "pending" | "usage" | "end";
  body: object;
  /** Sends it by its own route, which tells why it is refused and asks what it needs. */
  alone(): Promise<Reply>;
  /** The graph has gone on without waiting for the writes before it, so it must not be stored if one that it needs has failed. */
  needsEarlier?: boolean;
}

interface Queued extends Write {
  json?: string;
  resolve(reply: unknown): void;
  reject(error: unknown): void;
}

export class Outbox {
  readonly #sendAll: (json: string) => Promise<unknown[]>;
  readonly #queue: Queued[] = [];
  #settled: Promise<unknown> = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;
  #isSending = false;
  readonly #failed: { write: Write; error: unknown }[] = [];

  /** `sendAll` gives the replies to as many of a list's writes as were done. */
  constructor(sendAll: (json: string) => Promise<unknown[]>) {
    this.#sendAll = sendAll;
  }

  /** Resolves when the write is durable. */
  add<Reply>(write: Write<Reply>, waitMs = 0): Promise<Reply> {
    const reply = new Promise((resolve, reject) => this.#queue.push({ resolve, reject, ...write }));
    this.#settled = reply.catch(() => {});
    if (waitMs === 0) void this.flush();
    else this.#timer ??= setTimeout(() => void this.flush(), waitMs);
    return reply as Promise<Reply>;
  }

  /** Usage has no route of its own, and is no reason to fail a run. */
  addUsage(usage: Write["body"]): void {
    const json = JSON.stringify({ writes: [{ usage }] });
    const alone = () => this.#sendAll(json).catch(() => {});
    this.add({ kind: "usage", body: usage, alone }, GATHER_MS).catch(() => {});
  }

  /** Resolves when the writes so far are durable, or have failed. */
  async flush(): Promise<void> {
    if (!this.#isSending && this.#queue.length > 0) void this.#sendQueue();
    await this.#settled;
  }

  async #sendQueue(): Promise<void> {
    this.#isSending = true;
    // LangGraph makes its next write a few microtasks after the last has returned.
    for (await new Promise(setImmediate); this.#queue.length > 0; await new Promise(setImmediate)) {
      try {
        await this.#sendNext();
      } catch (error) {
        const isAway = error instanceof ChatfoldError && !isRefusal(error);
        this.#fail(isAway ? this.#queue.length : 1, error);
      }
    }
    clearTimeout(this.#timer);
    [this.#timer, this.#isSending] = [undefined, false];
  }

  #fail(count: number, error: unknown): void {
    for (const write of this.#queue.splice(0, count)) {
      this.#failed.push({ write, error });
      write.reject(error);
    }
  }

  /** If it throws, the first of the queue has failed. */
  async #sendNext(): Promise<void> {
    const list = this.#failed.length > 0 || this.#queue.length === 1 ? [] : this.#list();
    if (list.length > 1) {
      const replies = await this.#sendAll(`{"writes":[${list.join()}]}`).catch((error) => {
        if (isRefusal(error)) return [];
        throw error;
      });
      for (const reply of replies) this.#queue.shift()?.resolve(reply);
      if (replies.length === list.length) return;
    }
    const [first] = this.#queue as [Queued];
    const failed = this.#failed.find(({ write }) => needs(first, write));
    if (failed) this.#fail(1, failed.error);
    else {
      first.resolve(await first.alone());
      this.#queue.shift();
    }
  }

  #list(): string[] {
    const list: string[] = [];
    let length = 0;
    for (const write of this.#queue.slice(0, MAX_WRITES)) {
      write.json ??= JSON.stringify({ [write.kind]: write.body });
      length += write.json.length;
      if (length > MAX_LENGTH) break;
      list.push(write.json);
    }
    return list;
  }
}

/** A quick node's pending writes may come before the checkpoints that led to it, which do not need them. */
function needs({ needsEarlier, body }: Write, earlier: Write): boolean {
  if (!needsEarlier) return false;
  return (
    earlier.kind !== "pending" || String(fieldsOf(body).thread_ts) > String(fieldsOf(earlier.body).thread_ts)
  );
}

/** As against a server that is away or busy, which would fail any other write too. */
function isRefusal({ status }: ChatfoldError): boolean {
  return status !== undefined && status <= 500 && status !== 429;
}
