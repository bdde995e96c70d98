import type { RunnableConfig } from "@langchain/core/runnables";
import {
  BaseCheckpointSaver,
  type ChannelVersions,
  type Checkpoint,
  type CheckpointListOptions,
  type CheckpointMetadata,
  type CheckpointPendingWrite,
  type CheckpointTuple,
  type DeltaChannelHistory,
  getCheckpointId,
  type PendingWrite,
  type SerializerProtocol,
} from "@langchain/langgraph-checkpoint";
import {
  type Accepted,
  Client,
  type ClientOptions,
  type OwnerAccess,
  type ReaderAccess,
  type ThreadDescription,
} from "../agent/client.ts";
import type { DrainOptions } from "../agent/drain.ts";
import { Api } from "./api.ts";
import { Baselines } from "./baselines.ts";
import { Chat, type ChatOptions } from "./chat.ts";
import { isDefault } from "./codec.ts";
import type { Graph } from "./graph.ts";
import { Importer, type ImportOptions, type ImportProgress } from "./import.ts";
import { listThread } from "./list.ts";
import { sendByNode } from "./node-http.ts";
import { type Pin, Pins, tallyOf } from "./pins.ts";
import { type Found, Reader } from "./reader.ts";
import { ActiveRun } from "./run/active-run.ts";
import { closeTurn, type Services } from "./run/closing.ts";
import { type Agent, type HandleOptions, Handler } from "./run/handler.ts";
import { type RunOptions, Runs } from "./run/runs.ts";
import { nextNodes } from "./steps.ts";
import { type Thread, Threads } from "./threads.ts";
import { configOf, deltaHistories, type Source } from "./tuples.ts";
import { Writer } from "./writer.ts";

export interface ChatfoldSaverOptions extends ClientOptions, ChatOptions {
  /** About how much memory may go to remembering what the server holds: 64 MiB by default. */
  baselineBytes?: number;
  /** LangGraph's own by default. Only values that it writes as JSON can be sent as deltas. */
  serde?: SerializerProtocol;
}

/** Stores a graph's checkpoints in a chatfold server, and keeps a chat there from its messages. */
export class ChatfoldSaver extends BaseCheckpointSaver {
  readonly #api: Api;
  readonly #threads: Threads;
  readonly #client: Client;
  readonly #services: Services;
  readonly #baselines: Baselines;
  readonly #reader: Reader;
  readonly #writer: Writer;
  readonly #runs: Runs;
  readonly #handler: Handler;
  readonly #pins = new Pins();

  constructor(options: ChatfoldSaverOptions) {
    super(options.serde);
    this.#client = new Client(options, sendByNode);
    const { http, turns } = this.#client;
    this.#api = new Api(http);
    // A serializer may be there to encrypt, and the chat does not pass through it.
    if (options.chat === undefined && !isDefault(this.serde)) {
      throw new TypeError(
        "chatfold: with a serde of your own, give chat: true to store the chat, its files and its title in clear, or chat: false to store the state alone",
      );
    }
    this.#threads = new Threads(this.#api, this.#client);
    this.#baselines = new Baselines(options.baselineBytes ?? 64 * 2 ** 20);
    const chat = new Chat(options);
    this.#services = { saver: this, api: this.#api, turns, chat };
    this.#reader = new Reader(this.#api, this.#baselines, chat);
    this.#writer = new Writer(this.#api, this.#threads, this.#baselines, chat, turns);
    this.#runs = new Runs(this.#services, this.#threads, this.#client.drain);
    this.#handler = new Handler(chat, this.#runs, this.#client);
  }

  /**
   * Does what `<chatfold-panel>` posted, once you have checked that the thread is the user's. It resolves when the
   * action is accepted, and the run goes on. It rejects with a `status` and a `message` for the browser.
   */
  handle(agent: Agent, threadId: string, action: unknown, options: HandleOptions = {}): Promise<Accepted> {
    return this.#handler.handle(agent, () => ({ key: this.#threads.keyOf(threadId) }), action, options);
  }

  /** Like `handle`, for whichever of this owner's chats the action names. It does the list's actions too. */
  handleFor(owner: string, agent: Agent, action: unknown, options: HandleOptions = {}): Promise<Accepted> {
    return this.#handler.handle(agent, () => this.#client.chatsOf(owner), action, options);
  }

  /**
   * Makes a run of your own call of a graph, which must be given `config`. It resolves to the call's result, or to
   * undefined if a reader stopped it. Without `agent` nothing streams, as a guardrail may follow.
   */
  run<Result>(
    threadId: string,
    call: (config: RunnableConfig) => Result | Promise<Result>,
    options: RunOptions & { agent?: Agent } = {},
  ): Promise<Result | undefined> {
    return this.#runs.around(threadId, call, { ...options, agent: options.agent as Graph | undefined });
  }

  /**
   * Call it before the process exits. It refuses new actions with 503, waits for the runs that are under way, and ends
   * those that are left as `lost`, with what they had said in their chats.
   */
  drain(options: DrainOptions = {}): Promise<void> {
    return this.#client.drain.drain(options);
  }

  /** A thread's workflow and a reader token for it. A thread that has not begun gets an empty chat. */
  async readerAccess(threadId: string, options: { ttlSeconds?: number } = {}): Promise<ReaderAccess> {
    return this.#client.readerAccess(await this.#threads.ensure(threadId), options);
  }

  /** A token for all the chats of one owner, which `describe` sets. */
  ownerAccess(owner: string, options: { ttlSeconds?: number } = {}): Promise<OwnerAccess> {
    return this.#client.ownerAccess(owner, options);
  }

  /** Sets a thread's owner, title or metadata. A thread that has not begun gets an empty chat. */
  describe(threadId: string, description: ThreadDescription): Promise<void> {
    return this.#client.describe(threadId, description);
  }

  /** Copies another saver's threads, and checks the copies. Run again, it copies only what is missing. */
  importFrom(source: BaseCheckpointSaver, options: ImportOptions = {}): Promise<ImportProgress> {
    const target = { ...this.#services, threads: this.#threads, writer: this.#writer, serde: this.serde };
    return new Importer(source, target, options).run();
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    const threadId = config.configurable?.thread_id;
    if (threadId === undefined) return undefined;
    const { pin, found } = await this.#find(config, "checkpoint");
    this.#pins.noteRead(config, this.#threads.keyOf(threadId), pin);
    const run = this.#runOf(config);
    run?.noteContext((config as { context?: unknown }).context);
    const beginsTurn = run?.readsForNewTurn(config);
    if (!found) return undefined;
    const tuple = await this.#reader.load(found.source, found.row);
    const { thread_ts, parent_ts, checkpoint_ns, epoch } = found.row;
    pin.read = { thread_ts, parent_ts, checkpoint_ns, epoch };
    run?.noteRead(tuple);
    this.#skipUsage(config, Object.entries(tuple.checkpoint.channel_values), tuple.pendingWrites);
    if (!run || !beginsTurn || nextNodes(tuple.checkpoint.channel_values).length === 0) return tuple;
    // A user's message cannot follow open tool calls.
    const closed = await closeTurn(this.#services, run, tuple.checkpoint.id);
    return closed
      ? this.getTuple({ ...config, configurable: { ...config.configurable, checkpoint_id: closed } })
      : tuple;
  }

  async *list(config: RunnableConfig, options: CheckpointListOptions = {}): AsyncGenerator<CheckpointTuple> {
    let remaining = options.limit ?? Number.POSITIVE_INFINITY;
    if (remaining <= 0) return;
    for (const thread of await this.#threadsToList(config.configurable?.thread_id)) {
      for await (const tuple of listThread(this.#sourceOf(thread), config, {
        ...options,
        limit: remaining,
      })) {
        yield tuple;
        remaining -= 1;
        if (remaining <= 0) return;
      }
    }
  }

  async put(
    config: RunnableConfig,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
    newVersions: ChannelVersions,
  ): Promise<RunnableConfig> {
    await this.#write(config, (pin) =>
      this.#writer.put(this.serde, config, pin, { checkpoint, metadata, newVersions }),
    );
    return configOf(config.configurable?.thread_id, config.configurable?.checkpoint_ns ?? "", checkpoint.id);
  }

  async putWrites(
    config: RunnableConfig,
    writes: PendingWrite[],
    taskId: string,
    taskPath = "",
  ): Promise<void> {
    if (!getCheckpointId(config)) {
      throw new TypeError("chatfold: pending writes need a checkpoint_id in configurable");
    }
    if (writes.length === 0) return;
    if (!config.configurable?.checkpoint_ns)
      this.#runOf(config)?.noteWrites(getCheckpointId(config), taskId, writes);
    const task = { id: taskId, path: taskPath, writes };
    await this.#write(config, (pin) => this.#writer.putWrites(this.serde, config, pin, task), writes);
  }

  async deleteThread(threadId: string): Promise<void> {
    const workflow = await this.#threads.find(threadId);
    if (workflow !== undefined) await this.#api.deleteWorkflow(workflow);
  }

  /** The inherited method gives the same answer, at one request for each ancestor. */
  override async getDeltaChannelHistory(options: {
    config: RunnableConfig;
    channels: string[];
  }): Promise<Record<string, DeltaChannelHistory>> {
    const { config, channels } = options;
    const asks = channels.length > 0 && config.configurable?.thread_id !== undefined;
    const threadId = config.configurable?.thread_id;
    const pin = asks ? this.#pins.get(config, this.#threads.keyOf(threadId)) : undefined;
    const { workflow, read } = pin ?? {};
    const isRead = workflow !== undefined && read?.thread_ts === getCheckpointId(config);
    const own = isRead && { source: this.#sourceOf({ threadId, workflow }), row: read };
    const found = own || (asks && (await this.#find(config, "header")).found);
    if (!found) return Object.fromEntries(channels.map((channel) => [channel, { writes: [] }]));
    // A copy that is made by hand may still add pending writes to any ancestor.
    const memory = pin && this.#baselines;
    const histories = await deltaHistories(found.source, found.row, channels, memory);
    for (const [channel, { seed, writes }] of histories) this.#skipUsage(config, [[channel, seed]], writes);
    return Object.fromEntries(histories);
  }

  /** What an invocation reads was counted when it was written. */
  #skipUsage(config: RunnableConfig, values: PendingWrite[], writes: CheckpointPendingWrite[] = []): void {
    if (this.#runOf(config)) return;
    const pin = this.#pins.get(config, this.#threads.keyOf(config.configurable?.thread_id));
    const written = writes.map(([, channel, value]) => [channel, value] as const);
    tallyOf(pin)?.skip(this.#services.chat.messageValues([...values, ...written]));
  }

  /** The checkpoint that a config names, or else its namespace's latest. */
  async #find(
    config: RunnableConfig,
    part: "checkpoint" | "header",
  ): Promise<{ pin: Pin; found?: { source: Source; row: Found } }> {
    const threadId = config.configurable?.thread_id;
    const namespace = config.configurable?.checkpoint_ns ?? "";
    const run = namespace ? undefined : this.#runOf(config);
    const id = getCheckpointId(config) || run?.latestId;
    const header = part === "checkpoint" ? run?.takeHeader(id) : undefined;
    if (run && header === null) return { pin: { workflow: run.workflow, epoch: run.plan.epoch ?? 0 } };
    const read = (workflow: number) =>
      this.#reader.find(workflow, {
        namespace,
        id,
        withValues: part === "checkpoint",
        header: (workflow === run?.workflow && header) || undefined,
      });
    // A subgraph mostly finds nothing, and that casts no doubt on the workflow which the graph around it has just read.
    const { workflow, epoch } = (namespace && this.#pins.get(config, this.#threads.keyOf(threadId))) || {};
    const { row, ...pin } = workflow
      ? { workflow, epoch, row: await read(workflow) }
      : await this.#threads.read(threadId, read);
    if (!row || pin.workflow === undefined || (row.checkpoint_ns ?? "") !== namespace) return { pin };
    return { pin, found: { source: this.#sourceOf({ threadId, workflow: pin.workflow }), row } };
  }

  #runOf(config: RunnableConfig): ActiveRun | undefined {
    const threadId = config.configurable?.thread_id;
    return ActiveRun.of(config, this.#threads.keyOf(threadId));
  }

  /** A run writes to its own workflow, whatever has become of the thread since. */
  #write(
    config: RunnableConfig,
    write: (pin: Pin | undefined) => Promise<void>,
    pending?: PendingWrite[],
  ): Promise<void> {
    const pin = this.#pins.get(config, this.#threads.keyOf(config.configurable?.thread_id));
    const run = this.#runOf(config);
    if (!run) return write(pin);
    const { workflow, outbox } = run;
    return run.write(config, () =>
      write({ workflow, epoch: pin?.epoch, run, outbox, gathersMs: run.gathersMs(config, pending) }),
    );
  }

  async #threadsToList(threadId: string | undefined): Promise<Thread[]> {
    if (threadId === undefined) return this.#threads.all();
    const workflow = await this.#threads.find(threadId);
    return workflow === undefined ? [] : [{ threadId, workflow }];
  }

  #sourceOf(thread: Thread): Source {
    return { api: this.#api, serde: this.serde, ...thread };
  }
}
