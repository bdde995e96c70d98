import type { BaseMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { type CheckpointTuple, INTERRUPT, type PendingWrite } from "@langchain/langgraph-checkpoint";
import type { ChatLog, Witness } from "../chat-log.ts";
import { ChatfoldError, hasCode } from "../error.ts";
import { invocationOf } from "../pins.ts";
import type { Entry } from "../transcript/entry.ts";
import { fieldsOf } from "../transcript/fields.ts";
import { speakerOf, toolCallsOf } from "../transcript/message.ts";
import { bodyOf } from "../transcript/parts.ts";
import type { Shown } from "../transcript/shown.ts";
import { nextNodes, START } from "../transcript/steps.ts";
import { cancellation } from "./closing.ts";
import type { Lease } from "./draft-sender.ts";
import { Drafts } from "./drafts.ts";
import { forReaders } from "./interrupts.ts";
import { type Graph, KnownNodes } from "./lookahead.ts";
import { Recorder } from "./recorder.ts";
import type { DraftReply, Interrupt } from "./routes.ts";
import { Watcher } from "./watcher.ts";

/** A run rides in `configurable`, which LangGraph hands to every call of the saver, in subgraphs too. */
const RUN_KEY = "__chatfold_run";
/** Beside it on the run's own writes, which go on after its graph's are refused. */
const OWN_WRITE_KEY = "__chatfold_own_write";

export interface RunSetup {
  id: string;
  threadId: string;
  /** The workflow's. */
  key: string;
  workflow: number;
  chat: ChatLog;
  agent: Graph | undefined;
  drafts: boolean;
  /** It goes on where a process died, so what that one's subgraphs said is unknown. */
  followsLostRun: boolean;
}

/** Why a run was cut off: a reader asked, the server ended it, or a write failed. */
export type Halt = { kind: "stop" } | { kind: "gone" | "failure"; error: unknown };

/** A run that this process holds: what it has written, and what it knows beyond its checkpoints. */
export class ActiveRun implements Lease, Witness {
  readonly id: string;
  readonly threadId: string;
  readonly workflow: number;
  readonly drafts = new Drafts();
  readonly nodes: KnownNodes;
  readonly recorder: Recorder;
  readonly watcher: Watcher;
  readonly unchecked = new Set<string>();
  /** Messages for the chat alone, which the checkpoint that closes its turn adds. */
  readonly forChatOnly: BaseMessage[] = [];
  readonly showsDrafts: boolean;
  halt: Halt | undefined;
  /** The messages that its last checkpoint held back. */
  held: BaseMessage[] = [];
  /** The top-level checkpoint that it last wrote or, before that, read. */
  head: { id: string; next: string[] } | undefined;
  /** Its graph is about to get a message of the user's, in whatever form the application gives its input. */
  sendsMessage = false;
  /** Called for each stored checkpoint that has applied the graph's input. */
  onInputStored = () => {};
  readonly #key: string;
  readonly #followsLostRun: boolean;
  readonly #aborter = new AbortController();
  readonly #writes = new Set<Promise<unknown>>();
  readonly #interrupts = new Map<string, { checkpointId: string; interrupts: Interrupt[] }>();
  #isSealed = false;

  constructor({ id, threadId, key, workflow, chat, agent, drafts, followsLostRun }: RunSetup) {
    this.id = id;
    this.threadId = String(threadId);
    this.#key = key;
    this.workflow = workflow;
    this.nodes = new KnownNodes(chat.guardrails, agent);
    this.#followsLostRun = followsLostRun;
    this.showsDrafts = drafts;
    const { channel, reasoning, guardrails, isKept: keepsChat } = chat;
    this.recorder = new Recorder(channel, guardrails, this.nodes);
    const { nodes, recorder, signal } = this;
    const options = { threadId: this.threadId, reasoning, drafts, keepsChat, nodes, recorder, signal };
    this.watcher = new Watcher(this.drafts, { ...options, warn: (message) => chat.warnOnce(message) });
  }

  /** The run that a call of the saver belongs to. A tool may use the same config for another thread. */
  static of(config: RunnableConfig, key: string): ActiveRun | undefined {
    const run: ActiveRun | undefined = config.configurable?.[RUN_KEY];
    return run instanceof ActiveRun && run.#key === key ? run : undefined;
  }

  get signal(): AbortSignal {
    return this.#aborter.signal;
  }

  get injected(): ReadonlySet<string> {
    return this.recorder.injected;
  }

  get sawAll(): boolean {
    return this.recorder.sawAll && !this.#followsLostRun;
  }

  get interrupts(): Interrupt[] {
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
      configurable: { thread_id: this.threadId, [RUN_KEY]: this },
      callbacks: [this.watcher],
      signal: this.signal,
    };
  }

  ownConfig(checkpointId: string | undefined): RunnableConfig {
    return {
      configurable: {
        thread_id: this.threadId,
        checkpoint_id: checkpointId,
        [RUN_KEY]: this,
        [OWN_WRITE_KEY]: true,
      },
    };
  }

  hear({ stop, ended }: DraftReply): void {
    if (this.#isSealed) return;
    if (ended) this.#cutOff({ kind: "gone", error: runEnded() });
    else if (stop) this.#cutOff({ kind: "stop" });
  }

  /** A graph would go on after a failed write, and run tools whose results it cannot save. */
  async write(config: RunnableConfig, write: () => Promise<void>): Promise<void> {
    const isRefused = this.halt?.kind === "gone" || (this.#isSealed && !config.configurable?.[OWN_WRITE_KEY]);
    if (isRefused) throw runEnded();
    const writing = write();
    this.#writes.add(writing);
    try {
      await writing;
    } catch (error) {
      const isGone = hasCode(error, "run_ended", "redacted", "workflow_not_found");
      this.#cutOff({ kind: isGone ? "gone" : "failure", error });
      throw error;
    } finally {
      this.#writes.delete(writing);
    }
  }

  /** Waits for the graph's writes, and refuses any more. */
  async seal(): Promise<void> {
    while (this.#writes.size > 0) {
      await Promise.allSettled(this.#writes);
      // LangGraph begins a checkpoint's write only when the last has ended.
      await new Promise(setImmediate);
    }
    this.#isSealed = true;
  }

  /** Whether a graph makes this read to put a user's message after the latest checkpoint. Ask once for each read. */
  readsForNewTurn(config: RunnableConfig): boolean {
    if (!invocationOf(config) || config.configurable?.checkpoint_ns) return false;
    const beginsTurn = this.sendsMessage || this.watcher.beginsTurn;
    this.sendsMessage = this.watcher.beginsTurn = false;
    return beginsTurn && !config.configurable?.checkpoint_id;
  }

  noteRead(tuple: CheckpointTuple): void {
    const { config, checkpoint } = tuple;
    const namespace: string = config.configurable?.checkpoint_ns ?? "";
    this.nodes.noteCheckpoint(namespace, tuple);
    this.recorder.noteLoaded(namespace, checkpoint.channel_values);
    if (!namespace) this.head ??= { id: checkpoint.id, next: nextNodes(checkpoint.channel_values) };
  }

  /** For the pending writes of a top-level task, which has its subgraphs' interrupts too. */
  noteWrites(checkpointId: string, taskId: string, writes: PendingWrite[]): void {
    const raised = writes.flatMap(([channel, value]) => (channel === INTERRUPT ? [value].flat() : []));
    if (raised.length === 0) return;
    this.#interrupts.set(taskId, {
      checkpointId,
      interrupts: raised.map((one) => forReaders(fieldsOf(one))),
    });
  }

  noteStored(head: { id: string; next: string[] }, shown: Shown, entries: Entry[]): void {
    this.head = head;
    this.held = shown.held.map(({ message }) => message);
    this.recorder.journal.settle(entries.map((entry) => entry.message_id));
    const replaced = new Set(entries.flatMap((entry) => entry.chatfold?.draft ?? []));
    this.watcher.stepStored(shown.step ?? -1, replaced, { holdsBack: shown.held.length > 0 });
    if (!head.next.includes(START)) this.onInputStored();
  }

  restore(
    messages: BaseMessage[],
    before: Shown,
    options: { skippedSteps: boolean; closesTurn: boolean },
  ): BaseMessage[] {
    const { journal } = this.recorder;
    journal.settle(before.digests.keys());
    const all = journal.restore(messages, options);
    if (!options.closesTurn) return all;
    // The chat may show calls of a subgraph that never ended, which the top-level state knows nothing of.
    const inState = new Set(all.flatMap(toolCallsOf).map(({ id }) => id));
    const onlyInChat = [...before.openCalls.values()].filter(({ id }) => !inState.has(id));
    return [...all, ...onlyInChat.flatMap(cancellation), ...this.forChatOnly];
  }

  /** A node may wrap the model's answer in a message of its own, which is then known by its text. */
  draftOf(message: BaseMessage): string | undefined {
    const finished = [...this.watcher.speeches.values()].filter((speech) => speech.message);
    if (!this.showsDrafts || finished.length === 0 || speakerOf(message)?.message_type !== "agent")
      return undefined;
    const sameId = finished.find((speech) => speech.message?.id === message.id);
    const text = sameId ? "" : bodyOf(message, { reasoning: false }).text;
    return (sameId ?? finished.find((speech) => text !== "" && speech.text === text))?.key;
  }

  #cutOff(halt: Halt): void {
    if (this.halt && halt.kind !== "gone") return;
    this.halt = halt;
    this.#aborter.abort(halt.kind === "stop" ? undefined : halt.error);
  }
}

function runEnded(): ChatfoldError {
  return new ChatfoldError(
    "chatfold: the run has ended: its thread was deleted, redacted or taken over",
    409,
    { code: "run_ended" },
  );
}
