// Sends the drafts of all of a process's runs together, one request at a time.
import type { Drafts, Update } from "./drafts.ts";
import { ChatfoldError } from "./error.ts";
import type { Fields } from "./fields.ts";
import type { RunReply, Turns } from "./turns.ts";

const INTERVAL_MS = 50;
/** A run without news is sent this often, which renews its lease and fetches a request to stop. */
const HEARTBEAT_MS = 400;
const RETRY_MS = 200;
const MAX_RUNS = 1000;
/** Under the megabyte that proxies take by default, also if most characters need three bytes. */
const MAX_BYTES = 300_000;
/** A proxy may cut off a larger request in place of refusing it. */
const SAFE_BYTES = 32_000;

export interface Lease {
  readonly workflow: number;
  readonly id: string;
  readonly drafts: Drafts;
  hear(reply: RunReply): void;
}

type Batch = [Lease, Update][];

export class DraftSender {
  readonly #turns: Turns;
  readonly #settings: Fields;
  readonly #warn: (message: string) => void;
  readonly #leases = new Set<Lease>();
  #isSending = false;
  /** Falls when a request is refused, until the run whose drafts are the cause is alone in one. */
  #mostBytes = MAX_BYTES;

  /** `settings` say how the server is to read the runs' events. */
  constructor(turns: Turns, settings: Fields, warn: (message: string) => void) {
    this.#turns = turns;
    this.#settings = settings;
    this.#warn = warn;
  }

  add(lease: Lease): void {
    this.#leases.add(lease);
    if (!this.#isSending) void this.#sendWhileNeeded();
  }

  remove(lease: Lease): void {
    this.#leases.delete(lease);
  }

  async #sendWhileNeeded(): Promise<void> {
    this.#isSending = true;
    let nextRound = performance.now() + INTERVAL_MS;
    let nextHeartbeat = performance.now() + HEARTBEAT_MS;
    while (this.#leases.size > 0) {
      await new Promise((resolve) => setTimeout(resolve, Math.max(0, nextRound - performance.now())));
      const now = performance.now();
      nextRound = now + INTERVAL_MS;
      // Quiet runs beat together, so that the number of requests does not grow with theirs.
      const isHeartbeat = now >= nextHeartbeat;
      const due = [...this.#leases].filter((lease) => isHeartbeat || lease.drafts.hasNews);
      // No run fails for a draft's sake, and none loses its lease or its Stop for another's.
      let isHeard = await this.#send(due, ({ drafts }) => drafts.nextUpdate(this.#mostBytes));
      if (!isHeard && due.some(({ drafts }) => drafts.hasNews))
        isHeard = await this.#send([...this.#leases], ({ drafts }) => drafts.heartbeat());
      if (!isHeard) nextRound = performance.now() + RETRY_MS;
      else if (isHeartbeat) nextHeartbeat = now + HEARTBEAT_MS;
    }
    this.#isSending = false;
  }

  /** Whether all got through. */
  async #send(leases: Lease[], updateOf: (lease: Lease) => Update): Promise<boolean> {
    const batches: Batch[] = [];
    let bytes = Number.POSITIVE_INFINITY;
    for (const lease of leases) {
      const update = updateOf(lease);
      bytes += update.bytes;
      if (bytes > this.#mostBytes || batches.at(-1)?.length === MAX_RUNS) {
        batches.push([]);
        bytes = update.bytes;
      }
      batches.at(-1)?.push([lease, update]);
    }
    let isHeard = true;
    for (const batch of batches) {
      try {
        await this.#post(batch);
      } catch (error) {
        isHeard = false;
        if (!this.#noteFailure(batch, error)) break;
      }
    }
    return isHeard;
  }

  async #post(batch: Batch): Promise<void> {
    const runs = batch.map(([{ workflow, id }, { from, to, memo, updates }]) => {
      return { workflow, run: id, from, to, ...(updates && { ...this.#settings, memo, updates }) };
    });
    for (const [index, reply] of (await this.#turns.sendDrafts(runs)).entries()) {
      const [lease, update] = batch[index] ?? [];
      update?.answered(reply);
      lease?.hear(reply);
    }
    this.#mostBytes = Math.min(MAX_BYTES, this.#mostBytes * 1.01);
  }

  /** Whether the request was refused for what it held, so that others may pass. */
  #noteFailure(batch: Batch, error: unknown): boolean {
    const status = error instanceof ChatfoldError ? error.status : undefined;
    const isRefused = status !== undefined && status < 500 && ![401, 404, 408, 429].includes(status);
    const bytes = batch.reduce((sum, [, update]) => sum + update.bytes, 0);
    const [lease, update] = batch[0] ?? [];
    if (isRefused && batch.length === 1 && update?.updates && update.isSmallest) {
      this.#warn(
        `a run sends no more drafts: they were refused with status ${status}; is there a proxy's limit?`,
      );
      lease?.drafts.hide();
      this.#mostBytes = MAX_BYTES;
    } else if (isRefused || bytes > SAFE_BYTES) {
      if (isRefused)
        this.#warn(
          `drafts were refused with status ${status}, and go in smaller requests; is there a proxy's limit?`,
        );
      this.#mostBytes = Math.min(this.#mostBytes, bytes / 2);
    }
    return isRefused;
  }
}
