import { promisify } from "node:util";
import { deflate, deflateSync } from "node:zlib";
import { isNotFound } from "../agent/error.ts";
import { merged } from "../agent/fields.ts";
import type { Http } from "../agent/http.ts";
import { Outbox } from "./outbox.ts";

const PAGE_SIZE = 100;
const MAX_BATCH_WRITES = 10_000;

/** Fewer where they come with their values, as each can be a whole chat. */
const VALUES_PAGE_SIZE = 10;

/** A list of channels may not be empty, so this name, which holds no value, stands for none. */
export const NO_CHANNEL = "chatfold:none";

const MAX_NAME_LENGTH = 255;

/** Whether the server takes this as a channel's name. LangGraph's name for a join lists all of its nodes. */
export function isChannelName(name: string): boolean {
  return name.length <= MAX_NAME_LENGTH && /^[^\0\p{Surrogate}]+$/u.test(name) && name !== NO_CHANNEL;
}

/** Up to this size, compressing is quicker than a trip to the thread pool and blocks for about a millisecond. */
const COMPRESS_IN_PLACE_BYTES = 32 * 1024;

const deflateAsync = promisify(deflate);

/** Text as the server takes a blob's data or a splice. */
export async function pack(text: Buffer | string): Promise<string> {
  const compressed = text.length <= COMPRESS_IN_PLACE_BYTES ? deflateSync(text) : await deflateAsync(text);
  return compressed.toString("base64");
}

export interface Workflow {
  id: number;
  key: string | null;
  epoch?: number;
}

/** The server refuses a write unless these still hold. */
export interface Fence {
  /** The workflow's, which each redaction raises. */
  epoch?: number;
  /** The id of the workflow's latest run, which must not have ended. */
  run?: string;
}

export interface CheckpointSearch {
  namespace?: string;
  /** Only ids less than this one. */
  before?: string;
  /** Each key must have this JSON value. */
  metadata?: object;
  /** How many the caller expects to take. More follow if it goes on. */
  expected?: number;
}

export interface Blob {
  channel: string;
  version: string;
  write_type: "json" | "splice";
  step_action: "conversation" | "compaction";
  /** It has one of these two. */
  data?: string;
  text?: string;
  /** The checkpoint whose state a splice refers to, in place of this channel at the parent. */
  base?: string;
  sha256?: string;
}

export interface CheckpointWrite extends Fence {
  thread_ts: string;
  parent_ts: string | undefined;
  checkpoint_ns: string;
  current_thread: number;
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

export interface WriteBatch {
  checkpoint_writes: (WriteRow | (Omit<WriteRow, "data"> & { splice: string; sha256: string }))[];
  /** The checkpoint whose state the splices refer to. */
  base?: string;
}

type PendingBody = WriteBatch & Fence & { thread_ts: string };

export interface CheckpointRow {
  thread_ts: string;
  parent_ts?: string | null;
  checkpoint_ns?: string | null;
  current_thread: number;
  epoch?: number;
  /** An ancestor is missing, without which the values are wrong. */
  incomplete?: boolean;
  checkpoint: {
    channel_values?: Record<string, unknown>;
    /** The server wrote it, for the chat alone. It has the state of the checkpoint that it names, if any. */
    chatfold_turn?: { state: string };
    /** The parent that it was given, if the server has put it under one of those. */
    chatfold_parent?: string | null;
  };
  metadata: unknown;
  checkpoint_writes: WriteRow[];
}

export type Place = Pick<CheckpointRow, "thread_ts" | "parent_ts" | "checkpoint_ns" | "epoch">;

/** The routes that the saver uses. */
export class Api {
  /** By workflow, the outboxes of runs. Their puts return early, so a read first waits for them. */
  readonly gathering = new Map<number, Outbox>();
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  outbox(workflow: number): Outbox {
    return new Outbox(
      async (body) =>
        (await this.#http.request<{ replies: [] }>("POST", `/${workflow}/writes`, { body })).replies,
    );
  }

  async findWorkflow(key: string): Promise<Workflow | undefined> {
    const found = await this.#http.request<Workflow[]>("GET", "", { query: { key } });
    return found.find((workflow) => workflow.key === key);
  }

  async updateWorkflow(workflow: number, body: object): Promise<void> {
    await this.#http.request("PATCH", `/${workflow}`, { body });
  }

  /** Read whole, because activity reorders the list, and a slow caller would miss more of it. */
  async workflows(): Promise<Workflow[]> {
    const byId = new Map<number, Workflow>();
    for (let page = 1; ; page++) {
      const query = { page: String(page), per_page: String(PAGE_SIZE) };
      const rows = await this.#http.request<Workflow[]>("GET", "", { query });
      for (const { id, key } of rows) byId.set(id, { id, key });
      if (rows.length < PAGE_SIZE) return [...byId.values()];
    }
  }

  async deleteWorkflow(workflow: number): Promise<void> {
    await orUndefined(this.#http.request("DELETE", `/${workflow}`));
  }

  async latestRun(workflow: number): Promise<{ id: string; state: string } | null> {
    return (await this.#http.request<{ run: null }>("GET", `/${workflow}/run`)).run;
  }

  async startRun(workflow: number, body: { id: string; holder: string }): Promise<void> {
    await this.#http.request("POST", `/${workflow}/runs`, { body });
  }

  async putCheckpoint(workflow: number, body: CheckpointWrite): Promise<void> {
    await this.#http.request("POST", `/${workflow}/checkpoints`, { body });
  }

  async putWrites(workflow: number, body: PendingBody): Promise<void> {
    for (let start = 0; start < body.checkpoint_writes.length; start += MAX_BATCH_WRITES) {
      const batch = {
        ...body,
        checkpoint_writes: body.checkpoint_writes.slice(start, start + MAX_BATCH_WRITES),
      };
      await this.#http.request("POST", `/${workflow}/checkpoint_writes_batch`, { body: batch });
    }
  }

  async latest(
    part: "checkpoint" | "header",
    workflow: number,
    namespace = "",
  ): Promise<CheckpointRow | undefined> {
    const filter = {
      checkpoint_ns: namespace,
      per_page: "1",
      ...(part === "header" && { channels: NO_CHANNEL }),
    };
    return (await this.#page(workflow, filter))[0];
  }

  checkpoint(workflow: number, threadTs: string): Promise<CheckpointRow | undefined> {
    return this.#byThreadTs(workflow, { thread_ts: threadTs });
  }

  /** A checkpoint with its pending writes, but without the values of its blobs. */
  header(workflow: number, threadTs: string): Promise<CheckpointRow | undefined> {
    return this.#byThreadTs(workflow, { thread_ts: threadTs, channels: NO_CHANNEL });
  }

  /** Newest first, with their values. */
  checkpoints(workflow: number, search: CheckpointSearch): AsyncGenerator<CheckpointRow> {
    return this.#search(workflow, search, VALUES_PAGE_SIZE, {});
  }

  /** The headers of one namespace or of all, newest first. */
  headers(
    workflow: number,
    namespace?: string,
    before?: string,
    expected?: number,
  ): AsyncGenerator<CheckpointRow> {
    return this.#search(workflow, { namespace, before, expected }, PAGE_SIZE, { channels: NO_CHANNEL });
  }

  async #byThreadTs(workflow: number, query: Record<string, string>): Promise<CheckpointRow | undefined> {
    await this.gathering.get(workflow)?.flush();
    return orUndefined(this.#http.request("GET", `/${workflow}/checkpoints/by_thread_ts`, { query }));
  }

  async *#search(
    workflow: number,
    { namespace, before, metadata, expected }: CheckpointSearch,
    mostRows: number,
    more: Record<string, string>,
  ): AsyncGenerator<CheckpointRow> {
    const query: Record<string, string> = { ...more };
    if (namespace !== undefined) query.checkpoint_ns = namespace;
    if (metadata) query.metadata = JSON.stringify(metadata);
    if (before) query.before = before;
    for (let pageSize = Math.min(expected ?? mostRows, mostRows); ; pageSize = mostRows) {
      const rows = await this.#page(workflow, { ...query, per_page: String(pageSize) });
      const lastId = rows.at(-1)?.thread_ts;
      yield* rows;
      if (!lastId || rows.length < pageSize) return;
      query.before = lastId;
    }
  }

  async #page(workflow: number, filter: Record<string, string>): Promise<CheckpointRow[]> {
    await this.gathering.get(workflow)?.flush();
    const query = merged(filter, { count: "false" });
    const page = this.#http.request<CheckpointRow[]>("GET", `/${workflow}/checkpoints`, { query });
    return (await orUndefined(page)) ?? [];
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
