// Does what the panel or the list posted.
import { createHash, randomUUID } from "node:crypto";
import type { BaseMessage } from "@langchain/core/messages";
import { mergeConfigs, type RunnableConfig } from "@langchain/core/runnables";
import type { Api } from "../api.ts";
import { ChatfoldError, hasCode } from "../error.ts";
import type { Thread, Threads } from "../threads.ts";
import type { Entry } from "../transcript/entry.ts";
import { messagesIn } from "../transcript/message.ts";
import { type Action, isWidelyRead, parseAction, type TurnAction } from "./actions.ts";
import type { ActiveRun } from "./active-run.ts";
import { type Conversation, itemsAt } from "./closing.ts";
import type { Graph } from "./lookahead.ts";
import { messageIdOf, outOfDate, type Plan, planFor, stillWorking } from "./plans.ts";
import type { Run } from "./routes.ts";
import type { Outcome, RunOptions, Runs } from "./runs.ts";

/** A compiled graph, or what `createAgent` returns. Its checkpointer must be a ChatfoldSaver. */
export interface Agent {
  invoke(input: never, config: never): Promise<unknown>;
}

export interface HandleOptions extends RunOptions {
  /** Added to the graph's config: `context`, `recursionLimit`, `callbacks`, more of `configurable`… */
  config?: RunnableConfig & Record<string, unknown>;
  /** Makes the graph's input from the user's message. By default that goes into the messages channel alone. */
  input?: (message: BaseMessage) => unknown;
  /** Gets what a run threw. By default its stack goes to the console. */
  onError?: (error: unknown) => void;
}

/** Fit to be the reply to the browser. */
export interface Accepted {
  workflow: number;
  /** The id of the action's run, if it has one. */
  run?: string;
  /** Resolves at the end of the run that this call began, or with nothing if it began none. It never rejects. */
  readonly done: Promise<Outcome | undefined>;
}

/** No run has this id, so a start that must come after it only finds out whether its own id has been used. */
const NO_RUN = "no run";

export class Handler {
  readonly #conversation: Conversation;
  readonly #api: Api;
  readonly #threads: Threads;
  readonly #runs: Runs;

  constructor(conversation: Conversation, api: Api, threads: Threads, runs: Runs) {
    this.#conversation = conversation;
    this.#api = api;
    this.#threads = threads;
    this.#runs = runs;
  }

  handle(agent: Agent, threadId: string, body: unknown, options: HandleOptions): Promise<Accepted> {
    return forBrowser(async () => {
      const action = parseAction(body);
      // An action that names its chat comes from a page that has shown it. If it is gone, it stays gone.
      const beginsChat = action.type === "send" && action.workflow === undefined;
      const workflow = await (beginsChat ? this.#threads.ensure(threadId) : this.#threads.find(threadId));
      if (workflow === undefined || (action.workflow ?? workflow) !== workflow) throw noSuchChat();
      return this.#act(agent, { threadId, workflow }, action, options);
    });
  }

  handleFor(owner: string, agent: Agent, body: unknown, options: HandleOptions): Promise<Accepted> {
    return forBrowser(async () => {
      if (typeof owner !== "string" || owner === "")
        throw new TypeError("chatfold: owner must be a string that is not empty");
      const action = parseAction(body);
      if (action.type === "create") {
        const threadId = createHash("sha256")
          .update(JSON.stringify([owner, action.id]))
          .digest("hex")
          .slice(0, 32);
        return accepted(await this.#threads.ensure(threadId, { owner }));
      }
      const found = action.workflow === undefined ? undefined : await this.#api.workflow(action.workflow);
      const threadId = found?.owner === owner ? this.#threads.threadIdOf(found.key) : undefined;
      if (!found || threadId === undefined) throw noSuchChat();
      if (action.type === "rename") await this.#api.updateWorkflow(found.id, { title: action.title });
      else if (action.type === "delete") await this.#api.deleteWorkflow(found.id);
      else return this.#act(agent, { threadId, workflow: found.id }, action, options);
      return accepted(found.id);
    });
  }

  async #act(agent: Agent, thread: Thread, action: Action, options: HandleOptions): Promise<Accepted> {
    const { workflow } = thread;
    if (action.type === "create" || action.type === "rename" || action.type === "delete") {
      throw new ChatfoldError("This route takes no actions of the list.", 400);
    }
    if (action.type === "stop") {
      await this.#runs.routes.stop(workflow, action.run);
      return accepted(workflow, action.run);
    }
    if (action.type === "send" && !options.input && !action.attachments.every(isWidelyRead)) {
      throw new ChatfoldError("Only images, PDFs and text files can be attached.", 415);
    }
    const { graph = agent as Graph } = agent as Graph;
    if (graph.nodes && !graph.checkpointer)
      throw new TypeError("chatfold: the agent needs this saver as its checkpointer");
    const begun = await this.#begin(agent, thread, action, options);
    if (!begun) return accepted(workflow, action.id);
    return this.#carryOut(agent, begun.run, begun.plan, action, options);
  }

  /** Undefined if the action has been posted before. */
  async #begin(agent: Agent, thread: Thread, action: TurnAction, options: HandleOptions) {
    const { workflow } = thread;
    const lastRun = await this.#runs.routes.latest(workflow);
    const isRepeat = lastRun !== null && actionIdOf(lastRun) === action.id;
    if (isRepeat && !(await this.#lostItsMessage(thread, action, lastRun))) return undefined;
    const id = isRepeat ? `${action.id}~${randomUUID().slice(0, 8)}` : action.id;
    let plan: Plan;
    try {
      plan = await planFor(action, { ...this.#conversation, ...thread, api: this.#api, lastRun });
    } catch (error) {
      if (error instanceof ChatfoldError && error.status === 409 && (await this.#wasDone(workflow, id)))
        return undefined;
      throw error;
    }
    const start = {
      id,
      after: lastRun?.id ?? null,
      agent: agent as Graph,
      followsLostRun: action.type === "resume" && lastRun?.state === "lost",
    };
    const run = await this.#runs.begin(thread, start, options);
    return run && { run, plan };
  }

  async #wasDone(workflow: number, id: string): Promise<boolean> {
    try {
      return !(await this.#runs.routes.start(workflow, { id, holder: randomUUID(), after: NO_RUN })).isNew;
    } catch (error) {
      if (hasCode(error, "run_active", "out_of_date")) return false;
      throw error;
    }
  }

  /** A message whose run ended before it was saved has not been sent, so posting it again must send it. */
  async #lostItsMessage(
    { threadId, workflow }: Thread,
    action: TurnAction,
    { state }: Run,
  ): Promise<boolean> {
    if ((action.type !== "send" && action.type !== "edit") || !["failed", "lost", "stopped"].includes(state))
      return false;
    const tuple = await this.#conversation.saver.getTuple({ configurable: { thread_id: threadId } });
    if (!tuple) return true;
    const { messages } = messagesIn(await itemsAt(this.#conversation, tuple));
    const entries = await this.#api.messages<Entry>(workflow, tuple.checkpoint.id);
    const ids = [...entries.map((entry) => entry.message_id), ...messages.map((message) => message.id)];
    return !ids.includes(messageIdOf(action.id));
  }

  /** The browser lets go of the user's text when this resolves, so by then that is saved. */
  #carryOut(
    agent: Agent,
    run: ActiveRun,
    plan: Plan,
    action: TurnAction,
    options: HandleOptions,
  ): Promise<Accepted> {
    const {
      input: inputOf = (message) => ({ [this.#conversation.channel]: [message] }),
      onError = logError,
    } = options;
    const { graph = agent as Graph } = agent as Graph;
    const savesAtExit = (options.config?.durability ?? graph.config?.durability) === "exit";
    return new Promise((resolve, reject) => {
      const accept = () => resolve(accepted(run.workflow, run.id, done));
      const call = async (config: RunnableConfig) => {
        const invocation = await plan(run);
        if (!invocation) return undefined;
        const { message, input, checkpointId } = invocation;
        run.onInputStored = accept;
        if (!message || savesAtExit) accept();
        const merged = mergeConfigs(options.config, config, {
          configurable: { checkpoint_id: checkpointId },
        });
        return agent.invoke((message ? await inputOf(message) : input) as never, merged as never);
      };
      const done = this.#runs.execute(run, call, options).then((outcome) => {
        if (outcome.state === "failed" && run.halt?.kind !== "gone") report(onError, outcome.error);
        const isUnsaved = outcome.state === "failed" || outcome.state === "stopped";
        if (isUnsaved) reject(notSaved(action, outcome.error));
        else accept();
        return outcome;
      });
    });
  }
}

/** A run has its action's id, with a suffix if an earlier run of that action lost its message. */
function actionIdOf({ id }: Run): string {
  return id.replace(/~[0-9a-f]{8}$/, "");
}

function accepted(
  workflow: number,
  run?: string,
  done: Accepted["done"] = Promise.resolve(undefined),
): Accepted {
  return Object.defineProperty({ workflow, run }, "done", { value: done }) as Accepted;
}

function report(onError: (error: unknown) => void, error: unknown): void {
  Promise.resolve(error).then(onError).catch(logError);
}

/** Only the stack: an error's other fields may hold what was said. */
function logError(error: unknown): void {
  console.error("chatfold: a run failed:", error instanceof Error ? error.stack : error);
}

function noSuchChat(): ChatfoldError {
  return new ChatfoldError("There is no such chat.", 404, { code: "workflow_not_found" });
}

function notSaved(action: TurnAction, cause: unknown): ChatfoldError {
  if (hasCode(cause, "workflow_not_found")) return noSuchChat();
  if (cause instanceof ChatfoldError && cause.status === 413)
    return new ChatfoldError("The message is too large to be saved.", 413, { cause });
  const what =
    action.type === "send" || action.type === "edit" ? "The message was not saved." : "That did not work.";
  return new ChatfoldError(`${what} Try again.`, 500, { cause });
}

/** The saver's own errors name routes and addresses, which are not the browser's business. */
async function forBrowser(act: () => Promise<Accepted>): Promise<Accepted> {
  try {
    return await act();
  } catch (cause) {
    if (cause instanceof ChatfoldError && cause.status && !cause.message.startsWith("chatfold:")) throw cause;
    if (hasCode(cause, "run_active")) throw stillWorking();
    if (hasCode(cause, "out_of_date")) throw outOfDate();
    if (hasCode(cause, "workflow_not_found")) throw noSuchChat();
    const status = cause instanceof ChatfoldError ? (cause.status ?? 503) : 500;
    if (status === 400) throw new ChatfoldError("The chat's server refused this action.", 400, { cause });
    if (status === 429 || status > 500)
      throw new ChatfoldError("The chat's server cannot be reached. Try again.", 503, { cause });
    logError(cause);
    throw new ChatfoldError("Something went wrong on the server.", 500, { cause });
  }
}
