// Sends the drafts of all of a saver's runs together, one request at a time.
import { setTimeout as sleep } from "node:timers/promises";
import type { Drafts } from "./drafts.ts";
import type { DraftReply, DraftUpdate, RunRoutes } from "./routes.ts";

const INTERVAL_MS = 50;
/** A run without news is sent this often, which renews its lease and fetches a request to stop. */
const HEARTBEAT_MS = 400;
const RETRY_MS = 200;
const MAX_RUNS = 1000;
const MAX_BYTES = 4_000_000;

export interface Lease {
  readonly workflow: number;
  readonly id: string;
  readonly drafts: Drafts;
  hear(reply: DraftReply): void;
}

export class DraftSender {
  readonly #routes: RunRoutes;
  readonly #leases = new Set<Lease>();
  #isSending = false;

  constructor(routes: RunRoutes) {
    this.#routes = routes;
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
      await sleep(Math.max(0, nextRound - performance.now()));
      const now = performance.now();
      nextRound = now + INTERVAL_MS;
      // Quiet runs beat together, so that the number of requests does not grow with theirs.
      const isHeartbeat = now >= nextHeartbeat;
      try {
        await this.#send([...this.#leases].filter((lease) => isHeartbeat || lease.drafts.hasNews));
        if (isHeartbeat) nextHeartbeat = now + HEARTBEAT_MS;
      } catch {
        // No run fails for a draft's sake. Each keeps its update, and offers it again.
        nextRound = performance.now() + RETRY_MS;
      }
    }
    this.#isSending = false;
  }

  async #send(due: Lease[]): Promise<void> {
    for (let sent = 0; sent < due.length; ) {
      const replies = await this.#routes.sendDrafts(updatesThatFit(due.slice(sent, sent + MAX_RUNS)));
      if (replies.length === 0) return;
      for (const reply of replies) {
        const lease = due[sent++];
        lease?.drafts.answered(reply.version);
        lease?.hear(reply);
      }
    }
  }
}

function updatesThatFit(leases: Lease[]): DraftUpdate[] {
  const updates: DraftUpdate[] = [];
  let total = 0;
  for (const { workflow, id, drafts } of leases) {
    const { from, to, changes, bytes } = drafts.nextUpdate();
    total += bytes;
    if (total > MAX_BYTES && updates.length > 0) break;
    updates.push({ workflow, run: id, from, to, changes });
  }
  return updates;
}
