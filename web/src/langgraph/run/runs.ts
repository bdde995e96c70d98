// Takes a thread's lease, runs a call under it, and tells the server how that ended.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { BaseMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import type { BaseCheckpointSaver } from "@langchain/langgraph-checkpoint";
import type { Api } from "../api.ts";
import { chatBlobs, sendAgain } from "../chat-blobs.ts";
import type { ChatLog } from "../chat-log.ts";
import { hasCode } from "../error.ts";
import type { Http } from "../http.ts";
import type { Thread, Threads } from "../threads.ts";
import { isApproval } from "../transcript/guardrails.ts";
import { toolCallsOf } from "../transcript/message.ts";
import { ActiveRun } from "./active-run.ts";
import { closeTurn } from "./closing.ts";
import { DraftSender } from "./draft-sender.ts";
import { breakpointBefore } from "./interrupts.ts";
import type { Graph } from "./lookahead.ts";
import { type Ending, RunRoutes } from "./routes.ts";

export interface RunOptions {
  /** Whether readers see answers as they are generated: true, unless the saver has `mapEntry`. */
  drafts?: boolean;
  /** What readers are told of an exception. By default they learn only that the run failed. */
  errorText?: (error: unknown) => string | undefined;
}

export interface Outcome<Result = unknown> {
  state: Ending["state"];
  result?: Result;
  /** What the run threw, if it failed. */
  error?: unknown;
}

/** How long a graph that was aborted gets to make its last writes. */
const WIND_DOWN_MS = 500;
const MAX_ERROR_LENGTH = 1000;

export class Runs {
  readonly routes: RunRoutes;
  readonly #saver: BaseCheckpointSaver;
  readonly #api: Api;
  readonly #threads: Threads;
  readonly #chat: ChatLog;
  readonly #sender: DraftSender;

  constructor(saver: BaseCheckpointSaver, http: Http, api: Api, threads: Threads, chat: ChatLog) {
    this.routes = new RunRoutes(http);
    this.#saver = saver;
    this.#api = api;
    this.#threads = threads;
    this.#chat = chat;
    this.#sender = new DraftSender(this.routes);
  }

  /** Undefined if the thread has had a run with this id. Otherwise `execute` must follow. */
  async begin(
    thread: Thread,
    start: { id: string; after?: string | null; agent?: Graph; followsLostRun?: boolean },
    options: RunOptions,
  ): Promise<ActiveRun | undefined> {
    const { id, after, agent, followsLostRun = false } = start;
    const { isNew } = await this.routes.start(thread.workflow, { id, after, holder: randomUUID() });
    if (!isNew) return undefined;
    const chat = this.#chat;
    const drafts = chat.isKept && (options.drafts ?? !chat.mapEntry);
    return new ActiveRun({
      ...thread,
      key: this.#threads.keyOf(thread.threadId),
      id,
      chat,
      agent,
      drafts,
      followsLostRun,
    });
  }

  /** A run around the application's own call of its graph. */
  async around<Result>(
    threadId: string,
    call: (config: RunnableConfig) => Result | Promise<Result>,
    options: RunOptions & { agent?: Graph },
  ): Promise<Result | undefined> {
    const workflow = await this.#threads.ensure(threadId);
    const lastState = (await this.routes.latest(workflow))?.state;
    const start = { id: randomUUID(), agent: options.agent, followsLostRun: lastState === "lost" };
    const run = (await this.begin({ threadId, workflow }, start, options)) as ActiveRun;
    const outcome = await this.execute(run, call, options);
    if (outcome.state === "failed") throw outcome.error;
    return outcome.result;
  }

  async #close(run: ActiveRun, checkpointId: string, said: BaseMessage[]): Promise<void> {
    const tuple = await this.#saver.getTuple(run.ownConfig(checkpointId));
    if (tuple) await closeTurn({ saver: this.#saver, channel: this.#chat.channel }, run, tuple, said);
  }

  /** Never rejects. */
  async execute<Result>(
    run: ActiveRun,
    call: (config: RunnableConfig) => Result | Promise<Result>,
    options: RunOptions,
  ): Promise<Outcome<Result>> {
    this.#sender.add(run);
    let outcome = await this.#call(run, call);
    try {
      if (run.halt?.kind !== "gone") await this.#keepWhatWasSaid(run, outcome);
    } catch (error) {
      if (outcome.state !== "failed") outcome = { state: "failed", error };
    }
    await this.#end(run, endingOf(run, outcome, options));
    this.#sender.remove(run);
    return outcome;
  }

  async #end(run: ActiveRun, ending: Ending): Promise<void> {
    try {
      await this.routes.end(run.workflow, run.id, ending);
    } catch (error) {
      if (hasCode(error, "run_ended", "workflow_not_found")) return;
      process.emitWarning(`a run could not be ended as ${ending.state}: ${error}`, "ChatfoldWarning");
      // Its interrupts may be too large, or no JSON. Failing that too, its lease runs out.
      if (ending.state === "waiting") await this.#end(run, { state: "failed", thread_ts: ending.thread_ts });
    }
  }

  async #call<Result>(
    run: ActiveRun,
    call: (config: RunnableConfig) => Result | Promise<Result>,
  ): Promise<Outcome<Result>> {
    let outcome: Outcome<Result>;
    const aborted = new Promise<never>((_, reject) =>
      run.signal.addEventListener("abort", () => reject(run.signal.reason)),
    );
    try {
      outcome = {
        state: "finished",
        result: await Promise.race([(async () => call(run.graphConfig()))(), aborted]),
      };
    } catch (error) {
      outcome = { state: "failed", error };
      await Promise.race([run.watcher.graphsEnded(), sleep(WIND_DOWN_MS, undefined, { ref: false })]);
    }
    const { halt } = run;
    await run.seal();
    if (halt?.kind === "stop") return { state: "stopped" };
    if (run.halt && run.halt.kind !== "stop") return { state: "failed", error: run.halt.error };
    const waits = outcome.state === "finished" && (run.interrupts.length > 0 || run.pausedBefore.length > 0);
    return waits ? { ...outcome, state: "waiting" } : outcome;
  }

  /** The server drops a run's drafts at its end, so whatever they show must be in the chat by then. */
  async #keepWhatWasSaid(run: ActiveRun, { state }: Outcome): Promise<void> {
    if (state === "finished" || !run.head) return;
    const said = run.recorder.journal.unfinished();
    if (state === "waiting") said.push(...clearedForApproval(run));
    if (state === "failed" && run.showsDrafts) said.push(...brokenAnswers(run, said));
    if (state !== "stopped" && (said.length === 0 || !this.#chat.isKept)) return;
    // A retry that ends before its first write has only read a checkpoint of an earlier attempt.
    const row = await this.#api.latestHeader(run.workflow);
    if (row?.thread_ts !== run.head.id) return;
    if (state === "stopped") return this.#close(run, run.head.id, [...said, ...unsavedAnswers(run)]);
    const page = await this.#chat.beside(run.workflow, run.head.id, said, run);
    // A new version, as the server keeps the first blob of each.
    await sendAgain(this.#api, run.workflow, row, await chatBlobs(page, randomUUID()), run.id);
  }
}

/** What was held back at an approval for a guardrail that has turned out not to exist. */
function clearedForApproval({ head, held, nodes }: ActiveRun): BaseMessage[] {
  const isClear = !nodes.guards("", "agent") && !nodes.mayHideGuardrail("", "after_model");
  return isClear && head?.next.some(isApproval) ? held : [];
}

/**
 * These stay out of the state, so that Retry asks the model what it was asked before. A node that throws after
 * its model has finished may have refused the answer, so a whole one is kept only if a write failed.
 */
function brokenAnswers(run: ActiveRun, inSubgraphs: BaseMessage[]): BaseMessage[] {
  const whole = new Set(inSubgraphs.map(({ id }) => id));
  return [...run.watcher.speeches.values()]
    .filter(({ message }) => !message || (run.halt && !whole.has(message.id)))
    .flatMap((speech) => speech.brokenOff() ?? []);
}

/** Providers refuse a message with nothing in it, so one that is only reasoning stays out of the state. */
function unsavedAnswers(run: ActiveRun): BaseMessage[] {
  const answers = [...run.watcher.speeches.values()].flatMap(
    (speech) => speech.message ?? speech.cutShort() ?? [],
  );
  const isEmpty = (message: BaseMessage) => message.content.length === 0 && toolCallsOf(message).length === 0;
  run.forChatOnly.push(...answers.filter(isEmpty));
  return answers.filter((message) => !isEmpty(message));
}

function endingOf(run: ActiveRun, { state, error }: Outcome, { errorText }: RunOptions): Ending {
  const ending: Ending = { state, thread_ts: run.head?.id };
  if (state === "waiting")
    ending.interrupts = run.interrupts.length > 0 ? run.interrupts : [breakpointBefore(run.pausedBefore)];
  try {
    if (state === "failed") ending.error = errorText?.(error)?.slice(0, MAX_ERROR_LENGTH);
  } catch {
    // The run has failed either way.
  }
  return ending;
}
