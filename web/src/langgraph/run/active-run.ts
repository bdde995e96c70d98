import { ToolMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { type CheckpointTuple, INTERRUPT, type PendingWrite } from "@langchain/langgraph-checkpoint";
import type { Lease } from "../../agent/draft-sender.ts";
import { Drafts } from "../../agent/drafts.ts";
import { hasCode, runEnded } from "../../agent/error.ts";
import { type Fields, fieldsOf } from "../../agent/fields.ts";
import type { Begun, Plan, RunReply, Voice } from "../../agent/turns.ts";
import type { CheckpointRow } from "../api.ts";
import type { Chat } from "../chat.ts";
import { type Description, describe, type Graph } from "../graph.ts";
import { interruptsIn, itemsIn, messagesIn, type Outgoing } from "../messages.ts";
import { GATHER_MS, type Outbox } from "../outbox.ts";
import { type Head, invocationOf, type PinnedRun } from "../pins.ts";
import { MODEL_NODE, nextNodes, START } from "../steps.ts";
import { Meter } from "../usage.ts";
import { tellTasks } from "./tasks.ts";
import { Watcher } from "./watcher.ts";

/** A run rides in `configurable`, which LangGraph hands to every call of the saver, in subgraphs too. */
const RUN_KEY = "__chatfold_run";
/** Beside it on the run's own writes, which go on after its graph's are refused. */
const OWN_WRITE_KEY = "__chatfold_own_write";

export interface RunSetup {
  threadId: string;
  chat: Chat;
  agent: Graph | undefined;
  /** The agent as the server was told of it. */
  graph: Description | undefined;
  drafts: boolean;
  outbox: Outbox;
}

/** Why a run was cut off: a reader asked, the server ended it, something failed, or the process is about to exit. */
export type Halt = { kind: "stop" } | { kind: "gone" | "failure" | "drain"; error: unknown };

/** A run that this process holds: what it has written, and what it knows beyond its checkpoints. */
export class ActiveRun implements Lease, PinnedRun {
  readonly id: string;
  readonly workflow: number;
  readonly plan: Plan;
  readonly drafts: Drafts;
  readonly watcher: Watcher;
  readonly outbox: Outbox;
  /** The steps that have kept an answer from streaming, and that may well be harmless. */
  readonly suspects = new Set<string>();
  /** A model has spoken in a graph that the server was not told of. */
  spokeUnknown = false;
  halt: Halt | undefined;
  /** The top-level checkpoint that it last wrote or, before that, read. */
  head: (Head & { isInterrupted?: boolean }) | undefined;
  /** Called for each stored checkpoint that has applied the graph's input. */
  onInputStored = () => {};
  readonly #setup: RunSetup;
  readonly #key: string;
  readonly #meter = new Meter((calls) =>
    this.outbox.addUsage({ format: this.#setup.chat.settings.format, calls }),
  );
  readonly #aborter = new AbortController();
  readonly #writes = new Set<Promise<unknown>>();
  readonly #interrupts = new Map<string, { checkpointId: string; interrupts: Fields[] }>();
  #voices: Record<string, Voice>;
  #graph: Description | undefined;
  #mustClose: boolean;
  /** The top-level checkpoint that it last sent, which may still be on its way. */
  #sent: Head | undefined;
  #header: Plan["header"];
  #isSealed = false;
  #isSync = false;

  constructor({ run, workflow, key, plan, voices }: Begun, setup: RunSetup) {
    [this.id, this.workflow, this.#key, this.plan] = [run as string, workflow, key, plan as Plan];
    [this.#setup, this.#graph, this.#voices, this.#mustClose] = [
      setup,
      setup.graph,
      voices ?? {},
      this.plan.closes ?? false,
    ];
    const { threadId, chat, drafts } = setup;
    [this.outbox, this.#header] = [setup.outbox, this.plan.header];
    this.drafts = new Drafts({ isShown: drafts });
    this.watcher = new Watcher({
      threadId: String(threadId),
      channel: chat.channel,
      keepsChat: chat.isKept,
      drafts: this.drafts,
      signal: this.signal,
      mayKeep: (nodes) => this.#mayKeep(nodes),
      showsProgress: (nodes) => chat.showsProgress && drafts && this.#voiceOf(nodes)?.progress === true,
      heldBack: (nodes) => this.#noteHeldBack(nodes),
      stored: () => this.#stored(),
      fail: (error) => this.cutOff({ kind: "failure", error }),
    });
  }

  /** The run that a call of the saver belongs to. A tool may use the same config for another thread. */
  static of(config: RunnableConfig, key: string): ActiveRun | undefined {
    const run: ActiveRun | undefined = config.configurable?.[RUN_KEY];
    return run instanceof ActiveRun && run.#key === key ? run : undefined;
  }

  get threadId(): string {
    return this.#setup.threadId;
  }

  get signal(): AbortSignal {
    return this.#aborter.signal;
  }

  /** The latest checkpoint as its graph must take it, until it has written one. By that LangGraph knows a fork. */
  get latestId(): string | undefined {
    return (!this.#sent && this.plan.from && this.plan.newest) || undefined;
  }

  get interrupts(): Fields[] {
    const waiting = [...this.#interrupts.values()].filter(
      ({ checkpointId }) => checkpointId === this.head?.id,
    );
    return [...new Map(waiting.flatMap(({ interrupts }) => interrupts).map((one) => [one.id, one])).values()];
  }

  /** The nodes that were still due when its graph returned, as at `interruptBefore`. */
  get pausedBefore(): string[] {
    return this.watcher.sawGraph ? (this.head?.next ?? []) : [];
  }

  graphConfig(): RunnableConfig {
    return {
      configurable: { thread_id: this.#setup.threadId, [RUN_KEY]: this },
      callbacks: [this.watcher, this.#meter],
      signal: this.signal,
    };
  }

  /** What its graph gets as `config.writer`. LangChain knows which runnable is calling it. */
  readonly writer = (value: unknown): void => {
    const { callbacks } = AsyncLocalStorageProviderSingleton.getRunnableConfig() ?? {};
    if (!this.halt) this.watcher.progress.write(callbacks?.getParentRunId?.(), value);
  };

  ownConfig(checkpointId: string): RunnableConfig {
    return {
      configurable: {
        thread_id: this.#setup.threadId,
        checkpoint_id: checkpointId,
        [RUN_KEY]: this,
        [OWN_WRITE_KEY]: true,
      },
    };
  }

  /** What the server needs with any account of the work after `head`. */
  unfinished(): Fields {
    const { id = this.plan.from, seen, isInterrupted } = this.head ?? {};
    const drafts =
      this.halt?.kind === "stop" || this.#setup.drafts ? this.watcher.calls.unfinishedAnswers() : [];
    return {
      ...this.#setup.chat.settings,
      graph: this.#graph,
      run: this.id,
      at: id,
      seen,
      resumed: isInterrupted,
      drafts,
    };
  }

  hear({ stop, ended }: RunReply): void {
    if (ended) this.cutOff({ kind: "gone", error: runEnded() });
    else if (stop) this.cutOff({ kind: "stop" });
  }

  cutOff(halt: Halt): void {
    if (!this.#isSealed) this.#haltWith(halt);
  }

  #haltWith(halt: Halt): void {
    if (this.halt && halt.kind !== "gone") return;
    this.halt = halt;
    this.#aborter.abort(halt.kind === "stop" ? undefined : halt.error);
  }

  /** A graph would go on after a failed write, and run tools whose results it cannot save. */
  async write(config: RunnableConfig, write: () => Promise<void>): Promise<void> {
    if (this.halt?.kind === "gone" || (this.#isSealed && !config.configurable?.[OWN_WRITE_KEY]))
      throw runEnded();
    const writing = write();
    this.#header = undefined;
    this.#writes.add(writing);
    this.watch(writing);
    await writing.finally(() => this.#writes.delete(writing));
  }

  watch(write: Promise<unknown>): void {
    write.catch((error) => {
      const isGone = hasCode(error, "run_ended", "redacted", "workflow_not_found");
      this.#haltWith({ kind: isGone ? "gone" : "failure", error });
    });
  }

  /** How long a write may wait for others, if its graph need not wait for it. A tool's result leaves at once. */
  gathersMs(
    config: RunnableConfig & { durability?: string },
    pending: PendingWrite[] = [],
  ): number | undefined {
    this.#isSync ||= config.durability === "sync"; // a subgraph's config need not repeat it
    if (this.#isSync || !invocationOf(config)) return undefined;
    const mayBeResult = ([channel, value]: PendingWrite) =>
      this.watcher.sawTool ||
      (channel === this.#setup.chat.channel && ToolMessage.isInstance(itemsIn(value).at(-1)));
    return pending.some(mayBeResult) ? 0 : GATHER_MS;
  }

  /**
   * Waits for the graph's writes, and refuses any more. If the graph has returned with nothing left to do, the run's end
   * goes with them. Resolves to whether that has ended it.
   */
  async seal(hasReturned: boolean): Promise<boolean> {
    await this.#handedOver();
    this.#isSealed = true;
    this.#meter.end();
    const { id: at, next } = this.#sent ?? {};
    let end: Promise<unknown> | undefined;
    if (hasReturned && !this.halt && next?.length === 0 && this.#interrupts.size === 0) {
      const body = { run: this.id, at, state: "finished", ...this.#setup.chat.settings };
      end = this.outbox.add({ kind: "end", body, alone: async () => undefined }).catch(() => undefined);
    }
    await this.#stored();
    return (await end) !== undefined;
  }

  async #stored(): Promise<void> {
    // LangGraph hands its writes over in microtasks, some of which may still be to come.
    await new Promise(setImmediate);
    await this.#handedOver();
    await this.outbox.flush();
  }

  async #handedOver(): Promise<void> {
    while (this.#writes.size > 0) {
      await Promise.allSettled(this.#writes);
      // LangGraph begins a checkpoint's write only when the last has ended.
      await new Promise(setImmediate);
    }
  }

  /** The header that came with the plan, for the first read if that is of its checkpoint. Null says that there is none. */
  takeHeader(id = ""): CheckpointRow | null | undefined {
    const header = id === this.plan.from ? this.#header : undefined;
    this.#header = undefined;
    return header as CheckpointRow | null | undefined;
  }

  /** Whether a graph makes this read to put a user's message after it. Ask once for each read. */
  readsForNewTurn(config: RunnableConfig): boolean {
    if (!invocationOf(config) || config.configurable?.checkpoint_ns) return false;
    const isOwnCall =
      this.plan.do === "nothing" && this.watcher.beginsTurn && !config.configurable?.checkpoint_id;
    const beginsTurn = this.#mustClose || isOwnCall;
    this.#mustClose = this.watcher.beginsTurn = false;
    return beginsTurn;
  }

  /** A graph's context can switch a guardrail on, which the server did not know of when it said what may stream. */
  noteContext(context: unknown): void {
    const graph = context ? describe(this.#setup.agent, fieldsOf(context)) : undefined;
    const countOff = (described: unknown) => JSON.stringify(described ?? {}).split('"off":true').length;
    if (graph && countOff(graph) < countOff(this.#graph)) [this.#graph, this.#voices] = [graph, { "*": {} }];
  }

  noteRead({ config, checkpoint, pendingWrites = [] }: CheckpointTuple): void {
    const [namespace, value] = [
      config.configurable?.checkpoint_ns,
      checkpoint.channel_values[this.#setup.chat.channel],
    ];
    if (namespace && Array.isArray(value))
      this.watcher.loaded.set(
        namespace,
        messagesIn(value).map(({ id }) => id),
      );
    const isInterrupted = pendingWrites.some(([, channel]) => channel === INTERRUPT);
    if (!namespace)
      this.head ??= {
        id: checkpoint.id,
        next: nextNodes(checkpoint.channel_values),
        seen: Object.keys(checkpoint.versions_seen),
        isInterrupted,
      };
  }

  /** For the pending writes of a top-level task, which has its subgraphs' interrupts too. */
  noteWrites(checkpointId: string, taskId: string, writes: PendingWrite[]): void {
    const interrupts = interruptsIn(writes);
    if (interrupts.length > 0) this.#interrupts.set(taskId, { checkpointId, interrupts });
  }

  stepFields(step: number, outgoing: Outgoing): Fields {
    const tasks = this.watcher.tell(step);
    // What the subgraphs of a process that died had said is unknown.
    const watched = tasks.length > 0 && !(this.plan.follows_lost && this.plan.do === "continue");
    return { graph: this.#graph, watched, tasks: tellTasks(tasks, outgoing) };
  }

  draftOf(id: string): string | undefined {
    return this.#setup.drafts ? this.watcher.calls.draftOf(id) : undefined;
  }

  noteSent(head: Head, step: number): (held: string[]) => void {
    this.#sent = head;
    return (held) => {
      this.head = head;
      this.watcher.stepStored(step, held);
      if (!head.next.includes(START)) this.onInputStored();
    };
  }

  #voiceOf(nodes: string[]): Voice | undefined {
    const around = nodes.map((_, index) => [...nodes.slice(0, index), "*"].join("|")).reverse();
    return [nodes.join("|"), ...around].map((path) => this.#voices[path]).find(Boolean);
  }

  /** Drafts may be off because a node rewrites its model's answer, so a Stop must not keep that either. */
  #mayKeep(nodes: string[]): boolean {
    return this.#voiceOf(nodes)?.streams === true && (this.#setup.drafts || nodes.at(-1) === MODEL_NODE);
  }

  #noteHeldBack(nodes: string[]): void {
    if (!this.#setup.drafts) return;
    const voice = this.#voiceOf(nodes);
    this.spokeUnknown ||= !voice;
    for (const suspect of voice?.suspects ?? []) this.suspects.add(suspect);
  }
}
