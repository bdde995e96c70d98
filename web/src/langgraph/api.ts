import { type Http, isNotFound } from "./http.ts";

const PAGE_SIZE = 100;

/** A list of channels may not be empty, so this name, which holds no value, stands for none. */
export const NO_CHANNEL = "chatfold:none";

const MAX_NAME_LENGTH = 255;

/** Whether the server takes this as a channel's name. LangGraph's name for a join lists all of its nodes. */
export function isChannelName(name: string): boolean {
  return name.length <= MAX_NAME_LENGTH && /^[^\0\p{Surrogate}]+$/u.test(name) && name !== NO_CHANNEL;
}

interface Workflow {
  id: number;
  key: string | null;
}

export interface Blob {
  channel: string;
  version: string;
  write_type: "json";
  step_action: "conversation" | "compaction";
  data: string;
}

export interface CheckpointWrite {
  thread_ts: string;
  parent_ts: string | undefined;
  checkpoint_ns: string;
  checkpoint: object;
  metadata: unknown;
  channel_keys: string[];
  channel_blobs: Blob[];
}

export interface WriteRow {
  task: string;
  idx: number;
  channel: string;
  write_type: string;
  data: string;
}

export interface CheckpointRow {
  thread_ts: string;
  parent_ts?: string | null;
  checkpoint_ns?: string | null;
  checkpoint: { channel_values?: Record<string, unknown> };
  metadata: unknown;
  checkpoint_writes: WriteRow[];
}

/** The routes that the saver uses. */
export class Api {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  async findWorkflow(key: string): Promise<number | undefined> {
    const found = await this.#http.request<Workflow[]>("GET", "", { query: { key } });
    return found.find((workflow) => workflow.key === key)?.id;
  }

  async ensureWorkflow(key: string): Promise<number> {
    return (await this.#http.request<Workflow>("POST", "", { body: { key } })).id;
  }

  /** Read whole, because activity reorders the list, and a slow caller would miss more of it. */
  async workflows(): Promise<Workflow[]> {
    const byId = new Map<number, Workflow>();
    for await (const { id, key } of this.#pages<Workflow>("", {})) byId.set(id, { id, key });
    return [...byId.values()];
  }

  async deleteWorkflow(workflow: number): Promise<void> {
    await orUndefined(this.#http.request("DELETE", `/${workflow}`));
  }

  readerToken(workflow: number, ttlSeconds?: number): Promise<{ token: string; expires_at: string }> {
    return this.#http.request("POST", `/${workflow}/tokens`, { body: { ttl_seconds: ttlSeconds } });
  }

  async putCheckpoint(workflow: number, body: CheckpointWrite): Promise<void> {
    await this.#http.request("POST", `/${workflow}/checkpoints`, { body });
  }

  async putWrites(workflow: number, threadTs: string, writes: WriteRow[]): Promise<void> {
    const body = { thread_ts: threadTs, checkpoint_writes: writes };
    await this.#http.request("POST", `/${workflow}/checkpoint_writes_batch`, { body });
  }

  async latestCheckpoint(workflow: number, namespace: string): Promise<CheckpointRow | undefined> {
    const query = { checkpoint_ns: namespace, per_page: "1" };
    const page = this.#http.request<CheckpointRow[]>("GET", `/${workflow}/checkpoints`, { query });
    return (await orUndefined(page))?.[0];
  }

  checkpoint(workflow: number, threadTs: string): Promise<CheckpointRow | undefined> {
    return this.#byThreadTs(workflow, { thread_ts: threadTs });
  }

  /** A checkpoint with its pending writes, but without the values of its blobs. */
  header(workflow: number, threadTs: string): Promise<CheckpointRow | undefined> {
    return this.#byThreadTs(workflow, { thread_ts: threadTs, channels: NO_CHANNEL });
  }

  /** The headers of one namespace or of all, newest first. */
  async *headers(workflow: number, namespace?: string): AsyncGenerator<CheckpointRow> {
    const query = { channels: NO_CHANNEL, ...(namespace !== undefined && { checkpoint_ns: namespace }) };
    // A write between two pages pushes rows of the first onto the second.
    const seen = new Set<string>();
    try {
      for await (const row of this.#pages<CheckpointRow>(`/${workflow}/checkpoints`, query)) {
        if (!seen.has(row.thread_ts)) yield row;
        seen.add(row.thread_ts);
      }
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }

  /** The chat as it stands at a checkpoint. */
  async messages<Entry>(workflow: number, threadTs: string): Promise<Entry[]> {
    const query = { thread_ts: threadTs };
    const reply = this.#http.request<{ messages: Entry[] }>("GET", `/${workflow}/messages`, { query });
    return (await orUndefined(reply))?.messages ?? [];
  }

  #byThreadTs(workflow: number, query: Record<string, string>): Promise<CheckpointRow | undefined> {
    return orUndefined(this.#http.request("GET", `/${workflow}/checkpoints/by_thread_ts`, { query }));
  }

  async *#pages<Row>(path: string, filter: Record<string, string>): AsyncGenerator<Row> {
    for (let page = 1; ; page++) {
      const query = { ...filter, page: String(page), per_page: String(PAGE_SIZE) };
      const rows = await this.#http.request<Row[]>("GET", path, { query });
      yield* rows;
      if (rows.length < PAGE_SIZE) return;
    }
  }
}

async function orUndefined<Reply>(reply: Promise<Reply>): Promise<Reply | undefined> {
  try {
    return await reply;
  } catch (error) {
    if (isNotFound(error)) return undefined;
    throw error;
  }
}
