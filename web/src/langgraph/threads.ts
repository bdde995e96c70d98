import { LRUCache } from "lru-cache";
import type { Api, CheckpointRow } from "./api.ts";
import { headerOf } from "./header.ts";
import { isNotFound } from "./http.ts";

const MAX_REMEMBERED = 10_000;

export interface Thread {
  threadId: string;
  workflow: number;
}

/** Finds each thread's workflow. Ids are remembered, and looked up again when they prove stale. */
export class Threads {
  readonly #api: Api;
  readonly #prefix: string;
  readonly #workflows = new LRUCache<string, number>({ max: MAX_REMEMBERED });

  constructor(api: Api, prefix: string) {
    this.#api = api;
    this.#prefix = prefix;
  }

  keyOf(threadId: unknown): string {
    if (typeof threadId !== "number" && (typeof threadId !== "string" || threadId === "")) {
      throw new TypeError("chatfold: thread_id must be a string that is not empty; set it in configurable");
    }
    return this.#prefix + threadId;
  }

  /** Asks the server, and creates nothing. */
  async find(threadId: string): Promise<number | undefined> {
    const key = this.keyOf(threadId);
    const workflow = await this.#api.findWorkflow(key);
    this.#workflows.set(key, workflow);
    return workflow;
  }

  /** Asks the server, which creates the workflow if there is none. */
  async ensure(threadId: string): Promise<number> {
    const key = this.keyOf(threadId);
    const workflow = await this.#api.ensureWorkflow(key);
    this.#workflows.set(key, workflow);
    return workflow;
  }

  async all(): Promise<Thread[]> {
    return (await this.#api.workflows()).flatMap(({ id, key }) => {
      const threadId = key?.startsWith(this.#prefix) && key.slice(this.#prefix.length);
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
  ): Promise<{ workflow: number; row: CheckpointRow } | undefined> {
    const key = this.keyOf(threadId);
    const remembered = this.#workflows.get(key);
    let row = remembered === undefined ? undefined : await read(remembered);
    const trusted = row && headerOf(row)?.chatfold.key === key;
    const workflow = trusted ? remembered : await this.find(threadId);
    if (workflow === undefined) return undefined;
    if (workflow !== remembered) row = await read(workflow);
    return row && { workflow, row };
  }

  /** Writes to a thread's workflow, and to a new one if that was deleted meanwhile. */
  async write(threadId: string, write: (workflow: number) => Promise<void>): Promise<void> {
    const remembered = this.#workflows.get(this.keyOf(threadId));
    try {
      if (remembered !== undefined) return await write(remembered);
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
    await write(await this.ensure(threadId));
  }
}
