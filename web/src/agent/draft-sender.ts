// Sends the drafts of all of a process's runs together, one request at a time.
import type { Drafts, Update } from "./drafts.ts";
import { ChatfoldError } from "./error.ts";
import type { Fields } from "./fields.ts";
import { nextTask, sleep } from "./time.ts";
import type { RunReply, Turns } from "./turns.ts";

/**
 * News leaves at once, unless a request is in flight or the last left less than an interval ago. A request costs as much
 * as thirty tokens, so the interval grows a little with the runs.
 */
const MIN_INTERVAL_MS = 5;
const INTERVAL_PER_RUN_MS = 0.1;
const MAX_INTERVAL_MS = 10;
/**
 * An update costs the same with one token as with several. So the more runs there are, the longer each gathers its
 * tokens, up to a limit. It is sent with its first token after that gap, as waiting past a token gains nothing, or else
 * when it is overdue.
 */
const GAP_PER_RUN_MS = 0.07;
const MAX_GAP_MS = 35;
const OVERDUE_GAPS = 1.5;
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
  /** With when each was last sent. */
  readonly #leases = new Map<Lease, number>();
  /** Those that may have news since the last round, and those whose earlier news waits. */
  readonly #changed = new Set<Lease>();
  readonly #gathering = new Set<Lease>();
  #wake = () => {};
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
    this.#leases.set(lease, Number.NEGATIVE_INFINITY);
    lease.drafts.onNews = () => {
      this.#changed.add(lease);
      this.#wake();
    };
    if (!this.#isSending) void this.#sendWhileNeeded();
  }

  remove(lease: Lease): void {
    lease.drafts.onNews = () => {};
    this.#leases.delete(lease);
    this.#changed.delete(lease);
    this.#gathering.delete(lease);
    if (this.#leases.size === 0) this.#wake();
  }

  async #sendWhileNeeded(): Promise<void> {
    this.#isSending = true;
    let [nextRound, nextHeartbeat] = [0, performance.now() + HEARTBEAT_MS];
    while (this.#leases.size > 0) {
      if (this.#changed.size + this.#gathering.size === 0) await this.#newsOrTime(nextHeartbeat);
      // Tokens that came in one packet go together.
      await (nextRound > performance.now() ? sleep(nextRound - performance.now()) : nextTask());
      const now = performance.now();
      // Quiet runs beat together, so that the number of requests does not grow with theirs.
      const isHeartbeat = now >= nextHeartbeat;
      const due = this.#takeDue(now, isHeartbeat);
      const interval = Math.min(MAX_INTERVAL_MS, MIN_INTERVAL_MS + this.#leases.size * INTERVAL_PER_RUN_MS);
      if (due.length > 0 || this.#gathering.size > 0) nextRound = now + interval;
      // No run fails for a draft's sake, and none loses its lease or its Stop for another's.
      let isHeard = await this.#send(due, ({ drafts }) => drafts.nextUpdate(this.#mostBytes));
      if (!isHeard && due.some(({ drafts }) => drafts.hasNews))
        isHeard = await this.#send([...this.#leases.keys()], ({ drafts }) => drafts.heartbeat());
      for (const lease of due) if (lease.drafts.hasNews) lease.drafts.onNews();
      if (!isHeard) nextRound = performance.now() + RETRY_MS;
      else if (isHeartbeat) nextHeartbeat = now + HEARTBEAT_MS;
    }
    this.#isSending = false;
  }

  #newsOrTime(time: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        this.#wake = () => {};
        resolve();
      };
      const timer = setTimeout(wake, time - performance.now());
      this.#wake = wake;
    });
  }

  #takeDue(now: number, isHeartbeat: boolean): Lease[] {
    const gap = Math.min(MAX_GAP_MS, this.#leases.size * GAP_PER_RUN_MS);
    for (const lease of this.#changed) this.#gathering.add(lease);
    const due: Lease[] = [];
    for (const lease of isHeartbeat ? this.#leases.keys() : this.#gathering) {
      const silence = now - (this.#leases.get(lease) ?? 0);
      if (silence < gap || (silence < gap * OVERDUE_GAPS && !this.#changed.has(lease))) continue;
      this.#gathering.delete(lease);
      if (!isHeartbeat && !lease.drafts.hasNews) continue;
      this.#leases.set(lease, now);
      due.push(lease);
    }
    this.#changed.clear();
    return due;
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
    const runs = batch.map(([{ workflow, id }, { from, to, memo, updates }]) =>
      updates
        ? { workflow, run: id, from, to, memo, updates, ...this.#settings }
        : { workflow, run: id, from, to },
    );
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
