// Passes on what the panel or the list posted, and runs the server's plan.
import type { BaseMessage } from "@langchain/core/messages";
import { mergeConfigs, type RunnableConfig } from "@langchain/core/runnables";
import { type Accepted, type Client, type FailureOptions, report } from "../../agent/client.ts";
import { ChatfoldError, hasCode } from "../../agent/error.ts";
import { type Fields, fieldsOf, merged } from "../../agent/fields.ts";
import type { Begun } from "../../agent/turns.ts";
import type { Chat } from "../chat.ts";
import type { Graph } from "../graph.ts";
import { fromServer } from "../messages.ts";
import type { ActiveRun } from "./active-run.ts";
import type { RunOptions, Runs } from "./runs.ts";
import { withhold } from "./withheld.ts";

/** A compiled graph, or what `createAgent` returns. Its checkpointer must be a ChatfoldSaver. */
export interface Agent {
  invoke(input: never, config: never): Promise<unknown>;
}

export interface HandleOptions extends RunOptions, FailureOptions {
  /** Added to the graph's config: `context`, `recursionLimit`, `callbacks`, more of `configurable`… */
  config?: RunnableConfig & Record<string, unknown>;
  /** Makes the graph's input from the user's message. By default that goes into the messages channel alone. */
  input?: (message: BaseMessage) => unknown;
}

/** LangGraph knows a Command by `lg_name`, so the saver need not depend on the application's copy of it. */
class Resume {
  readonly lg_name = "Command";
  readonly resume: Fields | undefined;

  constructor(answers: Fields | undefined) {
    this.resume = answers;
  }
}

export class Handler {
  readonly #chat: Chat;
  readonly #runs: Runs;
  readonly #client: Client;

  constructor(chat: Chat, runs: Runs, client: Client) {
    this.#client = client;
    this.#chat = chat;
    this.#runs = runs;
  }

  /** `thread` gives the fields by which the server finds the thread. */
  async handle(agent: Agent, thread: () => Fields, body: unknown, options: HandleOptions): Promise<Accepted> {
    const act = async () => {
      const { graph = agent as Graph } = agent as Graph;
      if (graph.nodes && !graph.checkpointer)
        throw new TypeError("chatfold: the agent needs this saver as its checkpointer");
      const { action = body ?? null, content } = this.#chat.isKept
        ? {}
        : withhold(body, { anyFile: Boolean(options.input) });
      // The application's `input` may change the thread before the graph reads it.
      const request = {
        action,
        own_input: Boolean(options.input),
        wants_header: !options.input,
        ...thread(),
      };
      const context = fieldsOf(options.config?.context);
      const { active, ...begun } = await this.#runs.begin(
        request,
        merged(options, { agent: agent as Graph, context }),
      );
      if (!active) return this.#client.accepted(begun);
      const messages = active.plan.messages?.map((message) => fromServer({ ...message, ...content })) ?? [];
      return this.#carryOut(agent, begun, active, messages, options);
    };
    return this.#client.act(body, act);
  }

  /** The browser lets go of the user's text when this resolves, so by then that is saved. */
  #carryOut(
    agent: Agent,
    begun: Begun,
    run: ActiveRun,
    messages: BaseMessage[],
    options: HandleOptions,
  ): Promise<Accepted> {
    const { plan } = run;
    const { graph = agent as Graph } = agent as Graph;
    const inputOf = async () => {
      if (plan.do !== "send") return plan.do === "resume" ? new Resume(plan.answers) : null;
      return options.input
        ? options.input(messages.at(-1) as BaseMessage)
        : { [this.#chat.channel]: messages };
    };
    const call = async (config: RunnableConfig) => {
      if (plan.do === "nothing") return plan.closes ? this.#runs.close(run) : undefined;
      const fork = { checkpoint_id: (plan.from !== plan.newest && plan.from) || undefined };
      const progress = this.#chat.showsProgress ? { writer: run.writer } : {};
      return agent.invoke(
        (await inputOf()) as never,
        mergeConfigs(progress as RunnableConfig, options.config, config, { configurable: fork }) as never,
      );
    };
    return new Promise((resolve, reject) => {
      const accept = () => resolve(this.#client.accepted(begun, done));
      const done = this.#runs.execute(run, call, options).then((outcome) => {
        if (outcome.state === "failed" && run.halt?.kind !== "gone") report(outcome.error, options);
        if (outcome.state === "finished" || outcome.state === "waiting") accept();
        else reject(notSaved(outcome.error));
        return outcome;
      });
      run.onInputStored = accept;
      if (plan.saved || (options.config?.durability ?? graph.config?.durability) === "exit") accept();
    });
  }
}

function notSaved(cause: unknown): unknown {
  if (hasCode(cause, "workflow_not_found"))
    return new ChatfoldError("There is no such chat.", 404, { code: cause.code });
  if (hasCode(cause, "draining") || (cause instanceof ChatfoldError && cause.status === 413)) return cause;
  return new ChatfoldError("The message was not saved. Try again.", 500, { cause });
}
