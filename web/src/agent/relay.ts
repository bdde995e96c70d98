// Carries one run of a stateless agent to the server, which alone knows what its events mean.
import { type FailureOptions, type Outcome, report, textForReaders } from "./client.ts";
import type { DraftSender, Lease } from "./draft-sender.ts";
import { Drafts } from "./drafts.ts";
import { shuttingDown } from "./drain.ts";
import { ChatfoldError, hasCode, runEnded } from "./error.ts";
import { type AgentReply, readEvents, StreamError } from "./events.ts";
import { type Fields, fieldsOf } from "./fields.ts";
import { LONGEST_DELAY_MS } from "./time.ts";
import type { Begun, EndState, RunReply, Saved, Turns } from "./turns.ts";

export interface RelayOptions extends FailureOptions {
  /** The run fails if its agent is silent for this long: 10 minutes by default. */
  idleTimeoutMs?: number;
  /** The run fails if it lasts this long: 2 hours by default. */
  timeoutMs?: number;
}

export interface RelayServices {
  turns: Turns;
  sender: DraftSender;
  /** How the server is to read the events. */
  settings: Fields;
}

/** How a run ends. One that is over was ended by the server. */
type End =
  | { end: "closed" | "stopped" | "lost" | "failed"; error?: unknown; text?: string }
  | { end: "over"; outcome: Outcome };

/** The one draft that has all events. */
const EVENTS = "events";
/** A larger event would hold up other runs' drafts, so it shows only once it is saved. */
const MAX_DRAFTED_SIZE = 256 * 1024;
const GONE = ["run_ended", "redacted", "workflow_not_found"];

export class Relay implements Lease {
  readonly id: string;
  readonly workflow: number;
  readonly drafts: Drafts;
  readonly #services: RelayServices;
  readonly #options: RelayOptions;
  readonly #aborter = new AbortController();
  /** The events after the first `#saved`. */
  readonly #unsaved: { event: unknown; size: number }[] = [];
  #saved = 0;
  #saving: Promise<void> | undefined;
  #end: End | undefined;
  #onEnd = () => {};

  constructor({ workflow, run, plan }: Begun, services: RelayServices, options: RelayOptions) {
    [this.id, this.workflow, this.#services, this.#options] = [run as string, workflow, services, options];
    this.drafts = new Drafts({ isShown: true, memo: plan?.memo });
  }

  hear({ stop, ended, save }: RunReply): void {
    if (ended) this.#finish({ end: "over", outcome: { state: "failed", error: runEnded() } });
    else if (stop) this.#finish({ end: "stopped" });
    else if (save && !this.#end) this.#saving ??= this.#save();
  }

  /** For a process that is about to exit. */
  cutOff(): void {
    this.#finish({ end: "lost", error: shuttingDown() });
  }

  /** Never rejects. */
  async run(call: (signal: AbortSignal) => AgentReply | Promise<AgentReply>): Promise<Outcome> {
    const { sender } = this.#services;
    sender.add(this);
    const { heard, stop } = this.#watchTime();
    await new Promise<void>((resolve) => {
      this.#onEnd = resolve;
      void this.#read(call, heard);
    });
    stop();
    await this.#saving;
    const end = this.#end as End;
    // A request for drafts would revive a run that is lost.
    if (end.end === "lost") sender.remove(this);
    const outcome = end.end === "over" ? end.outcome : await this.#tell(end);
    sender.remove(this);
    if (outcome.state === "failed" && !hasCode(outcome.error, ...GONE)) report(outcome.error, this.#options);
    return outcome;
  }

  #finish(end: End): void {
    if (this.#end) return;
    this.#end = end;
    if (end.end !== "closed") this.#aborter.abort();
    this.#onEnd();
  }

  #fail(error: unknown, otherwise?: string): void {
    const text = error instanceof StreamError ? error.message : textForReaders(error, this.#options);
    this.#finish({ end: "failed", error, text: text ?? otherwise });
  }

  async #read(call: (signal: AbortSignal) => AgentReply | Promise<AgentReply>, heard: () => void) {
    const { signal } = this.#aborter;
    let reply: AgentReply;
    try {
      reply = await call(signal);
    } catch (error) {
      return this.#fail(error);
    }
    const event = (event: unknown, size: number) => {
      this.#unsaved.push({ event, size });
      this.#draft(event, size);
      // It stands for an exception, so its text goes to `onError`, and to readers only through `errorText`.
      const { type, message } = fieldsOf(event);
      if (type === "RUN_ERROR" && this.#services.settings.format === "ag-ui")
        this.#fail(new Error(typeof message === "string" ? message : "The agent failed."));
    };
    await readEvents(reply, signal, { event, heard }).then(
      () => this.#finish({ end: "closed" }),
      (error) => this.#fail(error, "The agent's stream was cut off."),
    );
  }

  #draft(event: unknown, size: number): void {
    if (size > MAX_DRAFTED_SIZE || typeof event !== "object") this.drafts.add(EVENTS, null);
    else this.drafts.add(EVENTS, event, size);
  }

  /** One timer serves both limits, so a token costs only a look at the clock. */
  #watchTime(): { heard(): void; stop(): void } {
    const { idleTimeoutMs = 600_000, timeoutMs = 7_200_000 } = this.#options;
    const start = performance.now();
    let [lastHeard, timer] = [start, undefined as ReturnType<typeof setTimeout> | undefined];
    const check = () => {
      const now = performance.now();
      const [idleLeft, left] = [lastHeard + idleTimeoutMs - now, start + timeoutMs - now];
      if (left <= 0) this.#fail(new StreamError(`The agent's stream did not end in ${timeoutMs / 1000} s.`));
      else if (idleLeft <= 0)
        this.#fail(new StreamError(`The agent was silent for ${idleTimeoutMs / 1000} s.`));
      else timer = setTimeout(check, Math.min(left, idleLeft, LONGEST_DELAY_MS));
    };
    check();
    const heard = () => {
      lastHeard = performance.now();
    };
    return { heard, stop: () => clearTimeout(timer) };
  }

  #post(fields: Fields = {}): Promise<Saved> {
    const { turns, settings } = this.#services;
    const events = this.#unsaved.map(({ event }) => event);
    return turns.save(this.workflow, { ...settings, run: this.id, first: this.#saved, events, ...fields });
  }

  /** What this fails to save goes with the next step, or with the end. */
  async #save(): Promise<void> {
    try {
      const { saved, memo, state, error } = await this.#post();
      if (state !== "running") {
        this.#finish({ end: "over", outcome: outcomeOf(state, error) });
        this.#end = { end: "over", outcome: outcomeOf(state, error) };
      } else if (saved > this.#saved) {
        this.#unsaved.splice(0, saved - this.#saved);
        this.#saved = saved;
        this.drafts.beginAnew(memo);
        for (const { event, size } of this.#unsaved) this.#draft(event, size);
      }
    } catch (error) {
      if (hasCode(error, ...GONE)) this.#finish({ end: "over", outcome: { state: "failed", error } });
    }
    this.#saving = undefined;
  }

  async #tell({ end, error, text }: Exclude<End, { end: "over" }>): Promise<Outcome> {
    try {
      const saved = await this.#post({ end, error: text });
      return outcomeOf(saved.state as EndState, saved.error, error);
    } catch (refusal) {
      const status = refusal instanceof ChatfoldError ? refusal.status : undefined;
      // The server then keeps what the drafts show. If this fails too, the lease runs out.
      if (status && status < 500 && !hasCode(refusal, ...GONE)) {
        const cause =
          status === 413 ? "The answer is too large to be saved whole." : "The answer was not saved whole.";
        await this.#post({ events: undefined, end: "failed", error: text ?? cause }).catch(() => {});
      }
      return { state: "failed", error: refusal };
    }
  }
}

function outcomeOf(state: EndState, text: string | null, error?: unknown): Outcome {
  if (state === "lost") return { state, error };
  return state === "failed" ? { state, error: error ?? new Error(text ?? "The run failed.") } : { state };
}
