import { LRUCache } from "lru-cache";
import type { Client } from "../agent/client.ts";
import { ChatfoldError, hasCode } from "../agent/error.ts";
import type { Api, CheckpointRow, Workflow } from "./api.ts";
import { headerOf } from "./header.ts";
import type { Pin } from "./pins.ts";

const MAX_REMEMBERED = 10_000;

export interface Thread {
  threadId: string;
  workflow: number;
}

/** Finds each thread's workflow. Ids are remembered, and looked up again when they prove stale. */
export class Threads {
  readonly #api: Api;
  readonly #client: Client;
  readonly #workflows = new LRUCache<string, number>({ max: MAX_REMEMBERED });

  constructor(api: Api, client: Client) {
    this.#api = api;
    this.#client = client;
  }

  keyOf(threadId: unknown): string {
    return this.#client.keyOf(threadId);
  }

  /** Undefined for a workflow that is not one of this saver's threads. */
  threadIdOf(key: string | null): string | undefined {
    return (key?.startsWith(this.#client.prefix) && key.slice(this.#client.prefix.length)) || undefined;
  }

  /** Gives the id of the thread with this key. */
  remember(key: string, workflow: number): string {
    this.#workflows.set(key, workflow);
    return key.slice(this.#client.prefix.length);
  }

  /** Asks the server, and creates nothing. */
  async find(threadId: string): Promise<number | undefined> {
    return (await this.#lookUp(threadId))?.id;
  }

  /** Asks the server, which creates the workflow, with these `fields`, if there is none. */
  async ensure(threadId: string, fields: object = {}): Promise<number> {
    const key = this.keyOf(threadId);
    const workflow = await this.#client.ensure(threadId, fields);
    this.#workflows.set(key, workflow);
    return workflow;
  }

  async all(): Promise<Thread[]> {
    return (await this.#api.workflows()).flatMap(({ id, key }) => {
      const threadId = this.threadIdOf(key);
      return threadId ? [{ threadId, workflow: id }] : [];
    });
  }

  /**
   * Reads a checkpoint. The remembered id is trusted only if it yields one written under this key:
   * the thread may have been deleted and begun again, or the database replaced.
   */
  async read(
    threadId: string,
    read: (workflow: number) => Promise<CheckpointRow | undefined>,
  ): Promise<Pin & { row?: CheckpointRow }> {
    const key = this.keyOf(threadId);
    const remembered = this.#workflows.get(key);
    let row = remembered === undefined ? undefined : await read(remembered);
    if (row && headerOf(row)?.chatfold.key === key) return { workflow: remembered, epoch: row.epoch, row };
    const found = await this.#lookUp(threadId);
    if (!found) return { workflow: undefined, epoch: 0 };
    if (found.id !== remembered) row = await read(found.id);
    return { workflow: found.id, epoch: row ? row.epoch : found.epoch, row };
  }

  /** Writes to a thread's workflow. If that was deleted, a graph's write fails, and any other makes a new one. */
  async write(threadId: string, pin: Pin | undefined, write: (workflow: number) => Promise<void>) {
    if (pin && pin.workflow === undefined) {
      pin.creating ??= this.ensure(threadId).finally(() => delete pin.creating);
      pin.workflow = await pin.creating;
    }
    const known = pin?.workflow ?? this.#workflows.get(this.keyOf(threadId));
    try {
      if (known !== undefined) return await write(known);
    } catch (error) {
      if (!hasCode(error, "workflow_not_found")) throw error;
      if (pin) {
        const options = { code: error.code, cause: error };
        throw new ChatfoldError("chatfold: the thread was deleted while its graph ran", 404, options);
      }
    }
    await write(await this.ensure(threadId));
  }

  async #lookUp(threadId: string): Promise<Workflow | undefined> {
    const key = this.keyOf(threadId);
    const before = this.#workflows.get(key);
    const found = await this.#api.findWorkflow(key);
    // A write may have made the workflow meanwhile.
    if (found || this.#workflows.get(key) === before) this.#workflows.set(key, found?.id);
    return found;
  }
}
