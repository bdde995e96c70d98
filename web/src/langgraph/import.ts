// Copies the threads of another saver.
import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import {
  type BaseCheckpointSaver,
  type CheckpointMetadata,
  type CheckpointTuple,
  type PendingWrite,
  type SerializerProtocol,
  WRITES_IDX_MAP,
} from "@langchain/langgraph-checkpoint";
import { ChatfoldError, hasCode } from "../agent/error.ts";
import type { Ending, Turns } from "../agent/turns.ts";
import type { Api } from "./api.ts";
import { catalogOf, type Listed } from "./catalog.ts";
import type { Chat } from "./chat.ts";
import { interruptsIn } from "./messages.ts";
import type { Pin } from "./pins.ts";
import type { Threads } from "./threads.ts";
import { configOf, toTuple } from "./tuples.ts";
import type { Writer } from "./writer.ts";

/** Starts the id of a run that stands for an imported interrupt. */
const IMPORTED_RUN = "imported-";

const MAX_FAILURES_NAMED = 5;

export interface ImportOptions {
  /** Only these threads. By default all. */
  threadIds?: string[];
  /** Called after each thread. */
  onProgress?: (progress: ImportProgress & { threadId: string }) => void;
}

export interface ImportProgress {
  /** How many threads are done, of `totalThreads`. */
  threads: number;
  totalThreads: number;
  /** How many checkpoints this call has copied and checked. */
  checkpoints: number;
}

interface Target {
  turns: Turns;
  chat: Chat;
  api: Api;
  threads: Threads;
  writer: Writer;
  serde: SerializerProtocol;
}

interface ThreadCopy extends Pin {
  threadId: string;
  workflow: number;
}

export class Importer {
  readonly #source: BaseCheckpointSaver;
  readonly #target: Target;
  readonly #options: ImportOptions;
  readonly #progress: ImportProgress = { threads: 0, totalThreads: 0, checkpoints: 0 };

  constructor(source: BaseCheckpointSaver, target: Target, options: ImportOptions) {
    if (typeof source?.list !== "function")
      throw new TypeError("chatfold: importFrom needs a checkpoint saver");
    this.#source = source;
    this.#target = target;
    this.#options = options;
  }

  /** A thread that cannot be copied does not hold up the others. A server that cannot be used does. */
  async run(): Promise<ImportProgress> {
    const catalog = await catalogOf(this.#source, this.#options.threadIds);
    this.#progress.totalThreads = catalog.size;
    const failures: string[] = [];
    for (const [threadId, listed] of catalog) {
      try {
        await this.#copyThread(threadId, listed);
      } catch (error) {
        // One that was deleted here stays deleted.
        if (!hasCode(error, "deleted")) {
          if (!(error instanceof ChatfoldError) || ![400, 409, 413].includes(error.status ?? 0)) throw error;
          failures.push(`${JSON.stringify(threadId)} (${error.message})`);
          continue;
        }
      }
      this.#progress.threads += 1;
      this.#options.onProgress?.({ ...this.#progress, threadId });
    }
    if (failures.length === 0) return this.#progress;
    const named = failures.slice(0, MAX_FAILURES_NAMED).join(", ");
    throw new ChatfoldError(
      `chatfold: ${failures.length} of ${catalog.size} threads were not imported: ${named}`,
    );
  }

  async #copyThread(threadId: string, listed: Listed[]): Promise<void> {
    const { api, threads } = this.#target;
    const times = listed.map(({ time }) => time).sort((a, b) => Date.parse(a) - Date.parse(b));
    const workflow = await threads.ensure(threadId, { created_at: times[0], unless_deleted: true });
    const copy = { threadId, workflow, epoch: 0 };

    const storedWrites = new Map<string, number>();
    let isRedacted = false;
    for await (const row of api.headers(workflow)) {
      storedWrites.set(row.thread_ts, row.checkpoint_writes.length);
      isRedacted ||= Boolean(row.epoch);
    }
    const lacks = ({ id, writeCount }: Listed) => (storedWrites.get(id) ?? -1) < writeCount;
    if (isRedacted && listed.some(lacks)) {
      throw new ChatfoldError("it has been redacted here, and newer turns would bring the text back", 409);
    }
    const ids = new Set(listed.map(({ id }) => id));
    const hasMovedOn = isRedacted || [...storedWrites.keys()].some((id) => !ids.has(id));
    const parents = new Set(listed.map(({ parentId }) => parentId));
    const storedParents = new Set(
      listed.flatMap(({ id, parentId }) => (storedWrites.has(id) ? [parentId] : [])),
    );

    let latest: CheckpointTuple | undefined;
    for (const checkpoint of listed) {
      // Where an earlier import ended, it may not have checked its copy, and an interrupt may have been replaced.
      const wasLast = !hasMovedOn && !storedParents.has(checkpoint.id);
      if (!lacks(checkpoint) && !wasLast) continue;
      const tuple = await this.#copyCheckpoint(copy, checkpoint, storedWrites.has(checkpoint.id));
      const isTopLevelLeaf = !checkpoint.namespace && !parents.has(checkpoint.id);
      if (tuple && isTopLevelLeaf && tuple.checkpoint.id > (latest?.checkpoint.id ?? "")) latest = tuple;
    }
    if (hasMovedOn) return;
    if (latest) await this.#showInterrupts(workflow, latest);
    await api.updateWorkflow(workflow, { created_at: times[0], updated_at: times.at(-1) });
  }

  async #copyCheckpoint(
    copy: ThreadCopy,
    listed: Listed,
    isStored: boolean,
  ): Promise<CheckpointTuple | undefined> {
    const { api, writer, serde } = this.#target;
    const config = configOf(copy.threadId, listed.namespace, listed.id);
    const tuple = await this.#source.getTuple(config);
    if (!tuple) return undefined;
    const { checkpoint } = tuple;
    if (!isStored) {
      const parent = { configurable: { ...config.configurable, checkpoint_id: listed.parentId } };
      const metadata = tuple.metadata ?? ({} as CheckpointMetadata);
      await writer.put(serde, parent, copy, {
        checkpoint,
        metadata,
        newVersions: checkpoint.channel_versions,
      });
      this.#progress.checkpoints += 1;
    }
    // A tuple has no task paths, by which writes are ordered, so each task's rank stands in for its path.
    for (const [rank, [id, writes]] of [...writesByTask(tuple)].entries()) {
      await writer.putWrites(serde, config, copy, { id, path: String(rank).padStart(6, "0"), writes });
    }

    const row = await api.checkpoint(copy.workflow, listed.id);
    const stored = row && (await toTuple({ ...copy, api, serde }, row));
    if (!stored || !isDeepStrictEqual(contentOf(stored), contentOf(tuple))) {
      throw new ChatfoldError(`checkpoint ${listed.id} reads back differently from its source`, 409);
    }
    return tuple;
  }

  /** The panel draws its cards from a waiting run, so an interrupt that waits gets one. */
  async #showInterrupts(workflow: number, latest: CheckpointTuple): Promise<void> {
    const { api, turns, chat } = this.#target;
    const interrupts = [...writesByTask(latest).values()]
      .filter((writes) => writes.every(([channel]) => Object.hasOwn(WRITES_IDX_MAP, channel)))
      .flatMap(interruptsIn)
      .filter(({ id }) => id);
    const last = await api.latestRun(workflow);
    if (last ? !last.id.startsWith(IMPORTED_RUN) : interrupts.length === 0) return;

    const threadTs = latest.checkpoint.id;
    const id =
      IMPORTED_RUN +
      createHash("sha256")
        .update(JSON.stringify([threadTs, interrupts]))
        .digest("hex")
        .slice(0, 32);
    const end = (ending: Ending) =>
      turns.end(workflow, { ...chat.settings, ...ending }, chat.answerer(chat.outgoing()));
    if (last?.state === "running" && last.id !== id) await end({ run: last.id, state: "finished" });
    await api.startRun(workflow, { id, holder: "import" });
    await end({ run: id, state: interrupts.length > 0 ? "waiting" : "finished", interrupts, at: threadTs });
  }
}

function writesByTask({ pendingWrites = [] }: CheckpointTuple): Map<string, PendingWrite[]> {
  const tasks = new Map<string, PendingWrite[]>();
  for (const [task, channel, value] of pendingWrites) {
    const writes = tasks.get(task) ?? [];
    tasks.set(task, writes);
    writes.push([channel, value]);
  }
  return tasks;
}

/** What a copy must share with its source. Savers differ in where they list a task's interrupts and errors. */
function contentOf(tuple: CheckpointTuple): unknown {
  const byChannel = ([a]: PendingWrite, [b]: PendingWrite) => Number(a > b) - Number(a < b);
  const tasks = [...writesByTask(tuple)].map(([task, writes]) => [task, writes.toSorted(byChannel)] as const);
  return [
    tuple.checkpoint,
    tuple.metadata ?? {},
    tuple.parentConfig?.configurable?.checkpoint_id,
    new Map(tasks),
  ];
}
