// Begins a run, makes a call under its lease, and tells the server how that ended.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { RunnableConfig } from "@langchain/core/runnables";
import { type FailureOptions, type Outcome, textForReaders } from "../../agent/client.ts";
import { DraftSender } from "../../agent/draft-sender.ts";
import { type Drain, shuttingDown } from "../../agent/drain.ts";
import { hasCode } from "../../agent/error.ts";
import type { Fields } from "../../agent/fields.ts";
import type { Ask, Begun, Ending } from "../../agent/turns.ts";
import { describe, type Graph } from "../graph.ts";
import { byId, messagesIn } from "../messages.ts";
import type { Threads } from "../threads.ts";
import { ActiveRun } from "./active-run.ts";
import { closeTurn, load, type Services, storedTasks } from "./closing.ts";
import { tellTasks } from "./tasks.ts";

export interface RunOptions extends Pick<FailureOptions, "errorText"> {
  /** Whether readers see answers as they are generated: true, unless the saver has `mapEntry`. */
  drafts?: boolean;
}

type Call<Result> = (config: RunnableConfig) => Result | Promise<Result>;

/** How long a graph that was aborted gets to make its last writes. */
const WIND_DOWN_MS = 500;

export class Runs {
  readonly #drain: Drain;
  readonly #services: Services;
  readonly #threads: Threads;
  readonly #sender: DraftSender;

  constructor(services: Services, threads: Threads, drain: Drain) {
    this.#drain = drain;
    const { format, reasoning } = services.chat.settings;
    this.#services = services;
    this.#threads = threads;
    this.#sender = new DraftSender(services.turns, { format, reasoning }, (message) =>
      services.chat.warnOnce(message),
    );
  }

  /** If that gives a run, `execute` must follow. */
  async begin(
    request: Fields,
    options: RunOptions & { agent?: Graph; context?: Fields },
  ): Promise<Begun & { active?: ActiveRun }> {
    const { api, chat, turns, saver } = this.#services;
    const [outgoing, graph] = [chat.outgoing(), describe(options.agent, options.context ?? {})];
    const answer = async (ask: Ask): Promise<Fields> => {
      if (ask.entries) return chat.answerer(outgoing)(ask);
      const { workflow = 0, state = "", message: id = "" } = ask;
      const source = { api, serde: saver.serde, threadId: "", workflow };
      const top = await load(source, state, chat);
      if (ask.tasks) return { tasks: tellTasks(top ? await storedTasks(source, top, chat) : [], outgoing) };
      const message = byId(messagesIn(top?.items)).get(id);
      return { messages: { [id]: message ? chat.outgoing().add({ id, message }).message : null } };
    };
    const begun = await turns.begin({ graph, holder: randomUUID(), ...chat.settings, ...request }, answer);
    if (!begun.plan) return begun;
    const threadId = this.#threads.remember(begun.key, begun.workflow);
    const drafts = chat.isKept && (options.drafts ?? !chat.settings.maps);
    const setup = { threadId, chat, agent: options.agent, graph, drafts, outbox: api.outbox(begun.workflow) };
    return { active: new ActiveRun(begun, setup), ...begun };
  }

  /** A run around the application's own call of its graph. */
  around<Result>(
    threadId: string,
    call: Call<Result>,
    options: RunOptions & { agent?: Graph },
  ): Promise<Result | undefined> {
    return this.#drain.admit(async () => {
      const { active } = await this.begin({ key: this.#threads.keyOf(threadId) }, options);
      const { state, result, error } = await this.execute(active as ActiveRun, call, options);
      if (state === "failed" || state === "lost") throw error;
      return result;
    });
  }

  /** Closes the turn at the run's last checkpoint. */
  async close(run: ActiveRun): Promise<void> {
    await closeTurn(this.#services, run, run.head?.id ?? run.plan.from);
  }

  /** Never rejects. */
  execute<Result>(run: ActiveRun, call: Call<Result>, options: RunOptions): Promise<Outcome<Result>> {
    const { gathering } = this.#services.api;
    const work = async () => {
      this.#sender.add(run);
      gathering.set(run.workflow, run.outbox);
      let { hasEnded, ...outcome } = await this.#call(run, call);
      if (gathering.get(run.workflow) === run.outbox) gathering.delete(run.workflow);
      try {
        if (outcome.state === "stopped") await this.close(run);
      } catch (error) {
        outcome = { state: "failed", error };
      }
      // A request for drafts would revive a run that is lost.
      if (outcome.state === "lost") this.#sender.remove(run);
      if (!hasEnded) await this.#end(run, outcome, options);
      this.#sender.remove(run);
      this.#advise(run);
      return outcome;
    };
    return this.#drain.track(work(), () => run.cutOff({ kind: "drain", error: shuttingDown() }));
  }

  async #call<Result>(run: ActiveRun, call: Call<Result>): Promise<Outcome<Result> & { hasEnded?: boolean }> {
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
    if (await run.seal(outcome.state === "finished")) return { hasEnded: true, ...outcome };
    if (halt?.kind === "stop") return { state: "stopped" };
    if (halt?.kind === "drain") return { state: "lost", error: halt.error };
    if (run.halt?.kind === "failure" || run.halt?.kind === "gone")
      return { state: "failed", error: run.halt.error };
    const waits = outcome.state === "finished" && (run.interrupts.length > 0 || run.pausedBefore.length > 0);
    return waits ? { ...outcome, state: "waiting" } : outcome;
  }

  /** The server drops a run's drafts at its end, and first puts whatever they show into the chat. */
  async #end(run: ActiveRun, { state, error }: Outcome, options: RunOptions): Promise<void> {
    const { turns, chat } = this.#services;
    const outgoing = chat.outgoing();
    const bare: Ending = { ...chat.settings, run: run.id, at: run.head?.id ?? run.plan.from, state };
    if (state === "failed") bare.error = textForReaders(error, options);
    const endings = [bare];
    if (state !== "finished" && state !== "stopped") {
      const waiting = state === "waiting" && { interrupts: run.interrupts, paused_before: run.pausedBefore };
      const whole = {
        ...bare,
        ...run.unfinished(),
        ...waiting,
        tasks: tellTasks(run.watcher.tasks(), outgoing),
      };
      // What it has to keep may be too large. If the bare end fails too, its lease runs out.
      endings.splice(0, 1, whole, { ...bare, state: waiting ? "failed" : state });
    }
    for (const ending of endings) {
      try {
        return await turns.end(run.workflow, ending, chat.answerer(outgoing));
      } catch (error) {
        if (hasCode(error, "run_ended", "workflow_not_found")) return;
        process.emitWarning(`a run could not be ended as ${ending.state}: ${error}`, "ChatfoldWarning");
        if (!(Number((error as Fields).status) < 500)) return;
      }
    }
  }

  #advise({ spokeUnknown, suspects }: ActiveRun): void {
    const { chat } = this.#services;
    if (spokeUnknown)
      chat.warnOnce(
        "answers do not stream: a guardrail may follow them; give saver.run the agent, as in { agent }",
      );
    if (suspects.size === 0) return;
    const names = [...suspects].sort().map((name) => JSON.stringify(name));
    const line = `guardrails: { ${names.map((name) => `${name}: false`).join(", ")} }`;
    chat.warnOnce(
      `answers do not stream: ${names.join(", ")} may rewrite them; if none does, give the saver ${line}`,
    );
  }
}
